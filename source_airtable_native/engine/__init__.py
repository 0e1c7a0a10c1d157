"""Reads Airtable and yields commits, without knowing who takes them."""
