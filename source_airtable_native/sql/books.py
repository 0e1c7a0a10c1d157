"""The bookkeeping tables: the stored format's version, and each capture's state."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import orjson

from ..airtable.responses import Json
from ..engine.changes import STATE_ROOT, STATE_VERSION, StateChange
from ..engine.state import State
from ..errors import SettingsError
from .database import Database, marks, number_for, quote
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


def book(database: Database, name: str) -> str:
    return quote(database.home, f"_airtable_{name}")


def check_format(database: Database, *, create: bool) -> None:
    if not database.exists(database.home, "_airtable_format"):
        if not create:
            raise SettingsError(
                f"`sync` has not written to {database.label}. Check the URL, or run it first."
            )
        database.ensure_schema(database.home)
        for name, columns in _TABLES.items():
            database.execute(f"CREATE TABLE {book(database, name)} ({columns})")
        database.execute(f"INSERT INTO {book(database, 'format')} VALUES (?, ?)", FORMAT, STATE_VERSION)
    versions = [row[0] for row in database.execute(f"SELECT version FROM {book(database, 'format')}")]
    if versions != [FORMAT]:
        raise SettingsError(
            f"{database.label} has format {max(versions, default='none')}, and this release reads format "
            f"{FORMAT}. Upgrade source-airtable-native."
        )


def captures(database: Database) -> list[str]:
    return [
        row[0] for row in database.execute(f"SELECT capture FROM {book(database, 'captures')} ORDER BY 1")
    ]


class Books:
    """One capture's. Every method needs an open transaction."""

    def __init__(self, database: Database, capture: str) -> None:
        self._db = database
        self._capture = capture

    def remember(self, asked: Layout) -> Layout:
        """What was asked for now, together with all that was asked for before."""
        table = book(self._db, "captures")
        rows = self._db.execute(f"SELECT layout, common FROM {table} WHERE capture = ?", self._capture)
        before, common = (orjson.loads(rows[0][0]), rows[0][1]) if rows else (asdict(asked), "{}")
        if asked.schema and asked.schema != (placed := before["schema"] or self._db.home):
            raise SettingsError(
                f"Capture {self._capture} has its tables in schema {placed}, and they do not move. Leave "
                "--schema out, or start a second copy with another --capture name."
            )
        layout = {key: value or before[key] for key, value in asdict(asked).items()}
        self._db.upsert(table, ["capture", "layout", "common"], 1, [(self._capture, as_json(layout), common)])
        return Layout(**layout)

    def load(self, *, ledgers: bool) -> State:
        db, capture = self._db, self._capture
        ((version,),) = db.execute(f"SELECT state_version FROM {book(db, 'format')}")
        rows = db.execute(f"SELECT resource_id, entry FROM {book(db, 'bindings')} WHERE capture = ?", capture)
        bindings = {resource_id: orjson.loads(entry) for resource_id, entry in rows}
        for resource_id, entry in bindings.items() if ledgers else ():
            binding = number_for(capture, resource_id)
            entry["ledger"] = dict(
                db.stream(f"SELECT id, digest FROM {book(db, 'ledger')} WHERE binding = {binding}")
            )
        return State({STATE_ROOT: {"version": version, "common": self._common(), "bindings": bindings}})

    def apply(self, change: StateChange) -> None:
        """Its cost follows the change, not the state."""
        if change.common or change.webhooks:
            common = self._common()
            webhooks = common.pop("feeds", {}) | {id: each.after for id, each in change.webhooks.items()}
            common = (change.common.after if change.common else common) | {"feeds": webhooks}
            sql = f"UPDATE {book(self._db, 'captures')} SET common = ? WHERE capture = ?"
            self._db.execute(sql, as_json(common), self._capture)
        if change.digests:
            self._apply_ledger(number_for(self._capture, str(change.resource_id)), change.digests)
        if change.entry:
            row = (self._capture, str(change.resource_id), as_json(change.entry.after))
            self._db.upsert(book(self._db, "bindings"), ["capture", "resource_id", "entry"], 2, [row])

    def _common(self) -> Json:
        sql = f"SELECT common FROM {book(self._db, 'captures')} WHERE capture = ?"
        common: Json = orjson.loads(self._db.execute(sql, self._capture)[0][0])
        return common

    def _apply_ledger(self, binding: int, changes: Mapping[str, str | None]) -> None:
        table = book(self._db, "ledger")
        self._db.upsert(
            table, ["binding", "id", "digest"], 2, [(binding, k, d) for k, d in changes.items() if d]
        )
        if gone := [key for key, digest in changes.items() if not digest]:
            self._db.execute(
                f"DELETE FROM {table} WHERE binding = ? AND id IN ({marks(gone)})", binding, *gone
            )
