"""A base's change feed: its webhook, its payloads, and the records that they name."""
