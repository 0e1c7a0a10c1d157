"""The adapter to dlt, which reaches DuckDB, MySQL and the warehouses. Importing it needs the `dlt` extra."""

from ...errors import missing_extra

try:
    import dlt  # noqa: F401
except ImportError:
    raise missing_extra("This destination", "dlt") from None
