"""The bookkeeping tables, and the version of their format."""

from ...engine.state.changes import STATE_VERSION
from ...errors import SettingsError
from ...settings.resource_id import ResourceId
from ..errors import NoDatabase
from .database import Database, quote, stable_number

FORMAT = 2

_FORMAT_1 = {
    "format": "version INTEGER NOT NULL, state_version INTEGER NOT NULL",
    "captures": "capture TEXT PRIMARY KEY, layout TEXT NOT NULL, common TEXT NOT NULL",
    "bindings": "capture TEXT, resource_id TEXT, entry TEXT NOT NULL, PRIMARY KEY (capture, resource_id)",
    # `binding` is a hash of the capture and the resource id, to keep the rows short.
    "ledger": "binding BIGINT, id TEXT, digest TEXT NOT NULL, PRIMARY KEY (binding, id)",
    "tables": "capture TEXT, resource_id TEXT, part TEXT, sql_schema TEXT NOT NULL, sql_table TEXT NOT NULL, "
    "key_name TEXT NOT NULL, losses INTEGER NOT NULL, generation INTEGER NOT NULL, "
    "PRIMARY KEY (capture, resource_id, part)",
    "catalog": "sql_schema TEXT, sql_table TEXT, sql_column TEXT, position INTEGER NOT NULL, "
    "kind TEXT NOT NULL, slot TEXT NOT NULL, base_id TEXT, base_name TEXT, table_id TEXT, table_name TEXT, "
    "field_id TEXT, field_name TEXT, field_type TEXT, PRIMARY KEY (sql_schema, sql_table, sql_column)",
}

FORMAT_2_CATALOG = (
    "description",
    "table_description",
    "linked_table_id",
    "linked_sql_table",
    "details",
)
"""The text columns that format 2 adds to the catalog."""

_FORMAT_2 = {
    "status": "capture TEXT, resource_id TEXT, sql_schema TEXT, sql_table TEXT, last_success {datetime}, "
    "problem TEXT, blocked_retype TEXT, foreign_rows BIGINT NOT NULL, PRIMARY KEY (capture, resource_id)",
    "files": "capture TEXT, base_id TEXT, id TEXT, location TEXT NOT NULL, file_name TEXT, size BIGINT, "
    "sha256 TEXT, stored_at {datetime}, problem TEXT, entry TEXT NOT NULL, "
    "PRIMARY KEY (capture, base_id, id)",
    "writers": "capture TEXT PRIMARY KEY, holder TEXT NOT NULL, renewed_at {datetime} NOT NULL, "
    "writes BIGINT NOT NULL",
}


def bookkeeping_table(database: Database, name: str) -> str:
    """The quoted name of one of the bookkeeping tables."""
    return quote(database.home, f"_airtable_{name}")


def ledger_key(capture: str, resource_id: ResourceId) -> int:
    """The value of `binding` in a binding's ledger rows."""
    return stable_number(capture, str(resource_id))


def stored_format(database: Database) -> int | None:
    """The database's format, or None if `sync` has not written to it.

    Raises SettingsError for a later one.
    """
    if not database.exists(database.home, "_airtable_format"):
        return None
    versions = database.column(f"SELECT version FROM {bookkeeping_table(database, 'format')}")
    if versions not in ([1], [FORMAT]):
        raise SettingsError(
            f"{database.label} has format {max(versions, default='none')}, and this release reads up to "
            f"format {FORMAT}. Upgrade source-airtable-native."
        )
    return int(versions[0])


def readable_format(database: Database) -> int:
    """The database's format, for a command that only reads."""
    version = stored_format(database)
    if version is None:
        raise NoDatabase(f"`sync` has not written to {database.label}. Check the URL, or run it first.")
    return version


def require_current_format(database: Database) -> None:
    """For a command that reads what an earlier format lacks."""
    if readable_format(database) != FORMAT:
        raise SettingsError(f"{database.label} has an earlier format. Run `sync --once` to upgrade it.")


def create_format_1(database: Database) -> None:
    """Creates the first bookkeeping tables. A new database is then extended as an old one is."""
    database.ensure_schema(database.home)
    for name, columns in _FORMAT_1.items():
        database.run(f"CREATE TABLE {bookkeeping_table(database, name)} ({columns})")
    database.run(f"INSERT INTO {bookkeeping_table(database, 'format')} VALUES (1, ?)", STATE_VERSION)


def extend_to_format_2(database: Database) -> None:
    """Adds the tables and columns of format 2."""
    for name, columns in _FORMAT_2.items():
        database.run(
            f"CREATE TABLE {bookkeeping_table(database, name)} ({columns.format_map(database.types)})"
        )
    for name in FORMAT_2_CATALOG:
        database.run(f"ALTER TABLE {bookkeeping_table(database, 'catalog')} ADD COLUMN {name} TEXT")
    # This is the time of the newest row, so that no version can end before it begins.
    captures = bookkeeping_table(database, "captures")
    database.run(f"ALTER TABLE {captures} ADD COLUMN last_time DOUBLE PRECISION NOT NULL DEFAULT 0")
    database.run(f"UPDATE {bookkeeping_table(database, 'format')} SET version = 2")
