"""Reads a dataset for `status`, `export` and `verify`. It never writes."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from ...airtable.api import READ_LAG
from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.state.changes import STATE_ROOT, apply_merge_patch
from ...engine.state.commits import Commit
from ...engine.state.model import Entry
from ...engine.state.state import State
from ...errors import DestinationError
from ...settings.resource_id import ResourceId
from ..blocking import Worker
from ..errors import NoDatabase
from ..export.tables import ExportedTable
from ..tabular.findings import Differences, Findings, row_ids, unsynced_keys
from ..tabular.shape import DELETED_SLOT, Values
from .cursors import read_cursors
from .dataset import Dataset
from .snapshot import Snapshot
from .table import DIGEST_SLOT, WarehouseTable
from .targets import Target
from .writer import read_files

_ROUNDING = 2  # seconds, of a record's created time and of Airtable's clock


class WarehouseInspector:
    """Each method blocks, apart from the state's `read_ledger`."""

    def __init__(self, target: Target, capture: str | None) -> None:
        self.findings: dict[ResourceId, Findings] = {}
        self._dataset = Dataset(target)
        self._worker = Worker(once=True)
        self._snapshots: dict[ResourceId, Snapshot] = {}
        try:
            self._open(target, capture)
        except BaseException:
            self.close()
            raise

    def _open(self, target: Target, capture: str | None) -> None:
        with self._dataset.connected():
            self._catalog = self._dataset.read_catalog()
            _, self._cursors = read_cursors(self._dataset, self._catalog)
        place = f"the dataset {target.dataset} of {target.label}"
        if not self._catalog.capture:
            raise NoDatabase(
                f"`sync` has not written to {place}. Check the URL and --schema, or run it first."
            )
        if capture not in (None, self._catalog.capture):
            raise NoDatabase(f"Choose the capture in {place} with --capture: {self._catalog.capture}.")

    def close(self) -> None:
        """Removes dlt's working files."""
        self._dataset.close()

    def load_state(self, with_ledgers: bool = True) -> State:
        """The capture's state. With ledgers, each is read when it is first needed."""
        stored = self._cursors.state()
        if not with_ledgers:
            return State(stored)
        apply_merge_patch(stored, {STATE_ROOT: {"files": read_files(self._dataset, self._catalog)}})
        return State(stored, self._read_ledger)

    def exported_tables(self) -> list[ExportedTable]:
        """The tables of the bindings that exist."""
        tables = [table for table in self._catalog.tables.values() if table.resource_id]
        existing = self._dataset.column_names(self._catalog, [table.name for table in tables])
        hidden = (DIGEST_SLOT,) if self._catalog.soft_deletes else (DIGEST_SLOT, DELETED_SLOT)
        exported = []
        for table in sorted(tables, key=lambda table: table.name):
            if table.name in existing or table.is_rebuilding:
                columns = {slot: column for slot, column in table.columns.items() if slot not in hidden}
                exported.append(
                    ExportedTable(table.name, columns, partial(self._tuples, table, list(columns)))
                )
        return exported

    def reload(self) -> None:
        """A table is read once, as a whole."""

    def table_name(self, resource_id: ResourceId) -> str | None:
        """The name of a binding's table, if it has one."""
        table = self._catalog.of(resource_id)
        return table.name if table else None

    def inspect(self, commit: Commit) -> set[str]:
        """Adds a commit's documents to the findings. Returns the ledger keys of those that need writing."""
        assert commit.binding is not None
        resource_id = commit.binding.id
        if not commit.documents:
            return set()
        with self._worker.busy:
            snapshot = self._snapshot(resource_id)
        documents = [document for document in commit.documents if document["_meta"]["op"] != "d"]
        ids = row_ids(commit)
        live = [(key, ids[key]) for key, digest in commit.change.digests.items() if digest]
        unsynced = unsynced_keys(commit, snapshot.ledger)
        equal_ids = snapshot.equal_ids(documents)
        found = Differences()
        for (key, row_id), document in zip(live, documents, strict=True):
            if not snapshot.has_row(row_id):
                found.missing.add(row_id)
                if self._must_have_been_synced(commit.binding, document, snapshot):
                    unsynced.discard(key)
            elif row_id not in equal_ids:
                found.different.add(row_id)
        return self.findings.setdefault(resource_id, Findings()).add(commit, found, unsynced)

    def is_right(self, commit: Commit) -> bool:
        """Repairs are loaded only at the end, and replace whole rows."""
        return True

    def foreign_row_ids(self, resource_id: ResourceId) -> set[str]:
        """The ids of the rows that may belong to no record."""
        with self._worker.busy:
            return self._snapshot(resource_id).unaccounted

    async def _read_ledger(self, binding: Binding) -> dict[str, str]:
        return (await self._worker.run(partial(self._snapshot, binding.id))).ledger

    def _rows(self, table: WarehouseTable) -> Iterator[Values]:
        if table.is_rebuilding:
            raise DestinationError(f"Table {table.name} is being retyped. Let `sync` finish that.")
        return self._dataset.rows(self._catalog, table)

    def _tuples(self, table: WarehouseTable, slots: list[str]) -> Iterator[tuple[object, ...]]:
        return (tuple(map(row.get, slots)) for row in self._rows(table))

    def _snapshot(self, resource_id: ResourceId) -> Snapshot:
        if resource_id not in self._snapshots:
            table = self._catalog.of(resource_id)
            self._snapshots[resource_id] = Snapshot(table, self._rows(table) if table else ())
        return self._snapshots[resource_id]

    def _must_have_been_synced(self, binding: Binding, document: Json, snapshot: Snapshot) -> bool:
        """A deleted row takes its digest with it, so only its record's age tells it from a new one."""
        entry = Entry.load(self._cursors.entries.get(str(binding.id), {}), {})
        read_until = entry.feed.position.at if entry.feed.position else entry.reading.cursor
        is_complete = entry.reading.fingerprint and not entry.reading.scan
        if not (read_until and is_complete and "createdTime" in document):
            return False
        age = read_until - datetime.fromisoformat(document["createdTime"]).timestamp()
        has_lost_rows = len(snapshot.ledger) < self._cursors.rows.get(self.table_name(binding.id) or "", 0)
        return age >= -_ROUNDING if has_lost_rows else age > READ_LAG and not binding.resource.filtered
