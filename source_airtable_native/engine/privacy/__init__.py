"""Excluded and hashed fields, and the fields that are derived from them."""
