"""One capture's state, in the bookkeeping tables."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

import orjson

from ...airtable.responses import Json
from ...engine.state.changes import STATE_ROOT, StateChange
from ...engine.state.state import State
from ...errors import SettingsError
from ...settings.resource_id import ResourceId
from ..errors import NoDatabase
from ..tabular.layout import Layout
from ..tabular.values import as_ascii_json
from .database import Database, placeholders
from .file_rows import load_files
from .formats import bookkeeping_table, ledger_key

_IDS_PER_STATEMENT = 1000


def capture_names(database: Database) -> list[str]:
    """The captures that have written to the database."""
    return database.column(f"SELECT capture FROM {bookkeeping_table(database, 'captures')} ORDER BY 1")


def choose_capture(database: Database, asked: str | None) -> str:
    """The capture that a command means. If it names none, the database must hold only one."""
    names = capture_names(database)
    if asked is None and len(names) == 1:
        return names[0]
    if asked not in names:
        raise NoDatabase(f"Choose a capture of {database.label} with --capture: {', '.join(names)}.")
    return asked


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
            self._database.run(sql, self._capture, as_ascii_json(asked))
            return asked
        before = orjson.loads(stored[0])
        schema = before["schema"] or self._database.home
        if asked.schema and asked.schema != schema:
            raise SettingsError(
                f"Capture {self._capture} has its tables in schema {schema}, and they do not move. Leave "
                "--schema out, or start a second copy with another --capture name."
            )
        layout = Layout(**{key: value or before[key] for key, value in asdict(asked).items()})
        self._database.run(
            f"UPDATE {self._captures} SET layout = ? WHERE capture = ?", as_ascii_json(layout), self._capture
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
            ledgers = self._load_ledgers(map(ResourceId.parse, bindings))
            for resource_id, entry in bindings.items():
                entry["ledger"] = ledgers[ResourceId.parse(resource_id)]
        stored = {"version": version, "common": orjson.loads(common), "bindings": bindings}
        if with_ledgers:
            stored["files"] = load_files(database, self._capture)
        return State({STATE_ROOT: stored})

    def load_entry(self, resource_id: ResourceId) -> Json:
        """One binding's stored entry, with its `ledger`."""
        sql = f"SELECT entry FROM {self._bindings} WHERE capture = ? AND resource_id = ?"
        stored = self._database.column(sql, self._capture, str(resource_id))
        entry: Json = orjson.loads(stored[0]) if stored else {}
        return entry | {"ledger": self._load_ledgers([resource_id])[resource_id]}

    def layout(self) -> Layout:
        """The layout that has been asked for so far."""
        (stored,) = self._database.column(
            f"SELECT layout FROM {self._captures} WHERE capture = ?", self._capture
        )
        return Layout(**orjson.loads(stored))

    def digests(self, resource_id: ResourceId, keys: list[str]) -> dict[str, str]:
        """What the stored ledger holds for these keys now."""
        sql = f"SELECT id, digest FROM {self._ledger} WHERE binding = ? AND id IN ({placeholders(keys)})"
        return dict(self._database.execute(sql, ledger_key(self._capture, resource_id), *keys))

    def last_time(self) -> float:
        """The time of the newest row."""
        sql = f"SELECT last_time FROM {self._captures} WHERE capture = ?"
        return float(self._database.column(sql, self._capture)[0])

    def store_last_time(self, time: float) -> None:
        """Stores the time of the newest row."""
        self._database.run(
            f"UPDATE {self._captures} SET last_time = ? WHERE capture = ?", time, self._capture
        )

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
            row = (self._capture, str(resource_id), as_ascii_json(entries[-1]))
            self._database.upsert(
                self._bindings, dict.fromkeys(("capture", "resource_id", "entry"), "text"), 2, [row]
            )

    def store_problem(self, problem: str) -> None:
        """Stores why the run failed."""
        self._common = self._common | {"stopped": problem}
        self._store_common()

    def _store_common(self) -> None:
        common = as_ascii_json(self._common | {"feeds": self._webhooks})
        self._database.run(f"UPDATE {self._captures} SET common = ? WHERE capture = ?", common, self._capture)

    def _load_ledgers(self, resource_ids: Iterable[ResourceId]) -> dict[ResourceId, dict[str, str]]:
        keys = {resource_id: ledger_key(self._capture, resource_id) for resource_id in resource_ids}
        ledgers = defaultdict[int, dict[str, str]](dict)
        if keys:
            numbers = ", ".join(map(str, keys.values()))
            sql = f"SELECT binding, id, digest FROM {self._ledger} WHERE binding IN ({numbers})"
            for binding, record_id, digest in self._database.stream(sql):
                ledgers[binding][record_id] = digest
        return {resource_id: ledgers[key] for resource_id, key in keys.items()}

    def _store_digests(self, binding: int, digests: dict[str, str | None]) -> None:
        rows = [(binding, key, digest) for key, digest in digests.items() if digest is not None]
        self._database.upsert(self._ledger, {"binding": "integer", "id": "text", "digest": "text"}, 2, rows)
        gone = [key for key, digest in digests.items() if digest is None]
        for start in range(0, len(gone), _IDS_PER_STATEMENT):
            keys = gone[start : start + _IDS_PER_STATEMENT]
            sql = f"DELETE FROM {self._ledger} WHERE binding = ? AND id IN ({placeholders(keys)})"
            self._database.run(sql, binding, *keys)
