"""The adapter to dlt, which reaches DuckDB, MySQL and the warehouses. Importing it needs the `dlt` extra."""
