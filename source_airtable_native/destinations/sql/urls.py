"""Opens the database that a URL names."""

import re
from pathlib import Path

from ...errors import SettingsError, missing_extra
from ..urls import scheme_of
from .database import Database
from .sqlite import Sqlite


def open_database(
    url: str, schema: str | None = None, capture: str | None = None, *, create: bool
) -> Database:
    """Connects to a database. No message quotes the URL, since it may hold a password."""
    if schema is not None and not re.fullmatch(r"(?:[\w-]|\{base\}){1,63}", schema):
        raise SettingsError(
            "--schema takes up to 63 letters, digits, _ and -, and may hold {base}. Change it."
        )
    rest = url.strip().partition("://")[2]
    kind = scheme_of(url)
    if kind == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        if schema:
            raise SettingsError("SQLite has no schemas. Leave --schema out, or use PostgreSQL.")
        return Sqlite(Path(rest[1:]).expanduser(), create=create)
    if kind in ("postgresql", "postgres"):
        return _open_postgres(f"postgresql://{rest}", schema, capture)
    raise SettingsError(
        "That is no database that `sync` knows. Write sqlite:///file.db, sqlite:////absolute/file.db, "
        "postgresql://user:password@host/database, duckdb:///file.duckdb, mysql://user:password@host, or "
        "dlt:NAME for a warehouse."
    )


def _open_postgres(url: str, schema: str | None, capture: str | None) -> Database:
    try:
        from .postgres import Postgres
    except ImportError:
        raise missing_extra("PostgreSQL", "sql") from None
    is_pattern = schema is not None and "{base}" in schema
    return Postgres(url, None if is_pattern else schema, capture)
