"""Estuary Flow's JSON-lines protocol and its log format."""
