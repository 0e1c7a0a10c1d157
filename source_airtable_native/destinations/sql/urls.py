"""Opens the database that a URL names."""

import os
import re
from pathlib import Path

from ...errors import SettingsError
from .database import Database
from .sqlite import Sqlite

DEFAULT_DATABASE = "sqlite:///airtable.db"


def database_url(given: str | None) -> str:
    """The URL that the user gave, or else `$SYNC_URL`, or else the default."""
    return given or os.environ.get("SYNC_URL") or DEFAULT_DATABASE


def open_database(
    url: str, schema: str | None = None, capture: str | None = None, *, create: bool
) -> Database:
    """Connects to a database. No message quotes the URL, since it may hold a password."""
    if schema is not None and not re.fullmatch(r"(?:[\w-]|\{base\}){1,63}", schema):
        raise SettingsError(
            "--schema takes up to 63 letters, digits, _ and -, and may hold {base}. Change it."
        )
    scheme, _, rest = url.strip().partition("://")
    kind = scheme.lower().partition("+")[0]
    if kind == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        if schema:
            raise SettingsError("SQLite has no schemas. Leave --schema out, or use PostgreSQL.")
        return Sqlite(Path(rest[1:]).expanduser(), create=create)
    if kind in ("postgresql", "postgres"):
        return _open_postgres(f"postgresql://{rest}", schema, capture)
    raise SettingsError(
        "The database must be SQLite or PostgreSQL. Write sqlite:///file.db, sqlite:////absolute/file.db or "
        "postgresql://user:password@host/database."
    )


def _open_postgres(url: str, schema: str | None, capture: str | None) -> Database:
    try:
        from .postgres import Postgres
    except ImportError:
        raise SettingsError(
            'PostgreSQL needs the `sql` extra. Install with it, or run: pip install "psycopg[binary]"'
        ) from None
    is_pattern = schema is not None and "{base}" in schema
    return Postgres(url, None if is_pattern else schema, capture)
