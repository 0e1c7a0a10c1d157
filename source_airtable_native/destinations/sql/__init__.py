"""The SQL destination: the same commits as Flow gets, stored in SQLite or PostgreSQL."""
