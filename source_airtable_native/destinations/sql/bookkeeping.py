"""The bookkeeping tables: the stored format's version, and each capture's state."""

from dataclasses import asdict, dataclass

import orjson

from ...airtable.responses import Json
from ...engine.state.changes import STATE_ROOT, STATE_VERSION, StateChange
from ...engine.state.state import State
from ...errors import SettingsError
from ...settings.resource_id import ResourceId
from .database import Database, NoDatabase, quote, stable_number
from .values import as_json

FORMAT = 1

_TABLES = {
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


@dataclass(frozen=True)
class Layout:
    """The options that shape the tables. Once given, they are remembered."""

    schema: str | None = None
    soft_deletes: bool = False
    history: bool = False
    child_tables: bool = False


def bookkeeping_table(database: Database, name: str) -> str:
    """The quoted name of one of the bookkeeping tables."""
    return quote(database.home, f"_airtable_{name}")


def has_bookkeeping(database: Database) -> bool:
    """Whether `sync` has written to the database."""
    return database.exists(database.home, "_airtable_format")


def create_bookkeeping(database: Database) -> None:
    """Creates the bookkeeping tables in a database that has none."""
    database.ensure_schema(database.home)
    for name, columns in _TABLES.items():
        database.execute(f"CREATE TABLE {bookkeeping_table(database, name)} ({columns})")
    database.execute(
        f"INSERT INTO {bookkeeping_table(database, 'format')} VALUES (?, ?)", FORMAT, STATE_VERSION
    )


def check_format(database: Database) -> None:
    """Raises SettingsError unless the database holds a format that this release reads."""
    if not has_bookkeeping(database):
        raise NoDatabase(f"`sync` has not written to {database.label}. Check the URL, or run it first.")
    versions = database.column(f"SELECT version FROM {bookkeeping_table(database, 'format')}")
    if versions != [FORMAT]:
        raise SettingsError(
            f"{database.label} has format {max(versions, default='none')}, and this release reads format "
            f"{FORMAT}. Upgrade source-airtable-native."
        )


def capture_names(database: Database) -> list[str]:
    """The captures that have written to the database."""
    return database.column(f"SELECT capture FROM {bookkeeping_table(database, 'captures')} ORDER BY 1")


def ledger_key(capture: str, resource_id: ResourceId) -> int:
    """The value of `binding` in a binding's ledger rows."""
    return stable_number(capture, str(resource_id))


class Bookkeeping:
    """One capture's rows in the bookkeeping tables. Every method needs an open transaction."""

    def __init__(self, database: Database, capture: str) -> None:
        self._database = database
        self._capture = capture
        self._captures = bookkeeping_table(database, "captures")
        self._bindings = bookkeeping_table(database, "bindings")
        self._ledger = bookkeeping_table(database, "ledger")
        self._common: Json = {}
        self._webhooks: Json = {}

    def remember(self, asked: Layout) -> Layout:
        """Stores the layout that is asked for now, together with all that was asked for before."""
        stored = self._database.column(
            f"SELECT layout FROM {self._captures} WHERE capture = ?", self._capture
        )
        if not stored:
            sql = f"INSERT INTO {self._captures} (capture, layout, common) VALUES (?, ?, '{{}}')"
            self._database.execute(sql, self._capture, as_json(asked))
            return asked
        before = orjson.loads(stored[0])
        schema = before["schema"] or self._database.home
        if asked.schema and asked.schema != schema:
            raise SettingsError(
                f"Capture {self._capture} has its tables in schema {schema}, and they do not move. Leave "
                "--schema out, or start a second copy with another --capture name."
            )
        layout = Layout(**{key: value or before[key] for key, value in asdict(asked).items()})
        self._database.execute(
            f"UPDATE {self._captures} SET layout = ? WHERE capture = ?", as_json(layout), self._capture
        )
        return layout

    def load(self, *, with_ledgers: bool) -> State:
        """The capture's state."""
        database = self._database
        (version,) = database.column(f"SELECT state_version FROM {bookkeeping_table(database, 'format')}")
        (common,) = database.column(f"SELECT common FROM {self._captures} WHERE capture = ?", self._capture)
        self._common = orjson.loads(common)
        self._webhooks = self._common.pop("feeds", {})
        rows = database.execute(
            f"SELECT resource_id, entry FROM {self._bindings} WHERE capture = ?", self._capture
        )
        bindings = {resource_id: orjson.loads(entry) for resource_id, entry in rows}
        if with_ledgers:
            for resource_id, entry in bindings.items():
                entry["ledger"] = self._load_ledger(ResourceId.parse(resource_id))
        return State({STATE_ROOT: {"version": version, "common": orjson.loads(common), "bindings": bindings}})

    def load_entry(self, resource_id: ResourceId) -> Json:
        """One binding's stored entry, with its `ledger`."""
        sql = f"SELECT entry FROM {self._bindings} WHERE capture = ? AND resource_id = ?"
        stored = self._database.column(sql, self._capture, str(resource_id))
        entry: Json = orjson.loads(stored[0]) if stored else {}
        return entry | {"ledger": self._load_ledger(resource_id)}

    def store(self, changes: list[StateChange]) -> None:
        """Stores changes to one binding, or to the common part. The cost follows them, and not the state."""
        resource_id = changes[0].resource_id
        if resource_id is None:
            for change in changes:
                self._common = change.common.after if change.common else self._common
                self._webhooks |= {base_id: revision.after for base_id, revision in change.webhooks.items()}
            self._store_common()
            return
        digests: dict[str, str | None] = {}
        for change in changes:
            digests.update(change.digests)
        self._store_digests(ledger_key(self._capture, resource_id), digests)
        if entries := [change.entry.after for change in changes if change.entry]:
            row = (self._capture, str(resource_id), as_json(entries[-1]))
            self._database.upsert(self._bindings, ["capture", "resource_id", "entry"], 2, [row])

    def store_problem(self, problem: str) -> None:
        """Stores why the run failed."""
        self._common = self._common | {"stopped": problem}
        self._store_common()

    def _store_common(self) -> None:
        common = as_json(self._common | {"feeds": self._webhooks})
        self._database.execute(
            f"UPDATE {self._captures} SET common = ? WHERE capture = ?", common, self._capture
        )

    def _load_ledger(self, resource_id: ResourceId) -> dict[str, str]:
        binding = ledger_key(self._capture, resource_id)
        return dict(self._database.stream(f"SELECT id, digest FROM {self._ledger} WHERE binding = {binding}"))

    def _store_digests(self, binding: int, digests: dict[str, str | None]) -> None:
        rows = [(binding, key, digest) for key, digest in digests.items() if digest is not None]
        self._database.upsert(self._ledger, ["binding", "id", "digest"], 2, rows)
        gone = [(binding, key) for key, digest in digests.items() if digest is None]
        self._database.execute_many(f"DELETE FROM {self._ledger} WHERE binding = ? AND id = ?", gone)
