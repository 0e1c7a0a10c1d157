"""Keeps an exact copy of Airtable, for the fewest API calls."""

__version__ = "0.1.0"
