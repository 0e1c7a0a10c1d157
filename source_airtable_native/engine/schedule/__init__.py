"""Decides when each binding is read, runs it then, and says what the budget holds back."""
