"""Airtable's Web API: requests, pacing, authentication, schemas and formulas."""
