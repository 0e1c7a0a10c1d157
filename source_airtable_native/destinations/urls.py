"""Says which database a command means, and which kind it is."""

import os
from importlib.util import find_spec

from ..errors import missing_extra

DEFAULT_DATABASE = "sqlite:///airtable.db"

_WAREHOUSE_SCHEMES = ("duckdb", "mysql", "mariadb", "dlt")


def database_url(given: str | None) -> str:
    """The URL that the user gave, or else `$SYNC_URL`, or else the default."""
    return given or os.environ.get("SYNC_URL") or DEFAULT_DATABASE


def scheme_of(url: str) -> str:
    """The kind of database, without any driver that the URL names."""
    return url.strip().partition(":")[0].partition("+")[0].lower()


def is_warehouse(url: str) -> bool:
    """Whether the database is reached through dlt."""
    return scheme_of(url) in _WAREHOUSE_SCHEMES


def require_libraries(url: str) -> None:
    """Names the one extra that a warehouse needs, if that is not installed."""
    if scheme_of(url) == "duckdb" and not (find_spec("dlt") and find_spec("duckdb")):
        raise missing_extra("DuckDB", "all")
    if not find_spec("dlt"):
        raise missing_extra("This destination", "dlt")
