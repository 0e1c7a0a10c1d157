"""Reads one table's records, and turns them into documents."""
