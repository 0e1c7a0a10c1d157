"""Writes stored tables as files."""
