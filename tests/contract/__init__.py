"""What the connector assumes of Airtable, as tests that run against the sandbox or a real base."""
