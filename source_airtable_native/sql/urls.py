"""Opens the database that a URL names."""

import re
from pathlib import Path

from ..errors import SettingsError
from .database import Database
from .sqlite import Sqlite


def open_database(
    url: str, schema: str | None = None, capture: str | None = None, *, create: bool
) -> Database:
    """No message quotes the URL, since it may hold a password."""
    if schema is not None and not re.fullmatch(r"(?:[\w-]|\{base\}){1,63}", schema):
        raise SettingsError(
            "--schema takes up to 63 letters, digits, _ and -, and may hold {base}. Change it."
        )
    scheme, _, rest = url.strip().partition("://")
    match scheme.lower().partition("+")[0]:
        case "sqlite" if rest.startswith("/") and rest[1:] not in ("", ":memory:"):
            if schema:
                raise SettingsError("SQLite has no schemas. Leave --schema out, or use PostgreSQL.")
            return Sqlite(Path(rest[1:]).expanduser(), create=create)
        case "postgresql" | "postgres":
            try:
                from .postgres import Postgres
            except ImportError:
                raise SettingsError(
                    'PostgreSQL needs the `sql` extra. Install with it, or run: pip install "psycopg[binary]"'
                ) from None
            return Postgres(f"postgresql://{rest}", None if "{base}" in (schema or "") else schema, capture)
    raise SettingsError(
        "That is not a database URL. Write sqlite:///file.db, sqlite:////absolute/file.db "
        "or postgresql://user:password@host/database."
    )
