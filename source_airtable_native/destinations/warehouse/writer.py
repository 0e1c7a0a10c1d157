"""Gathers commits, and turns them into loads. Every method blocks."""

import logging
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from dlt.common.schema import Schema

from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.state.commits import Commit, TableSchema
from ...engine.state.created_time import lacks_created_time
from ...engine.state.files import FileChange
from ...errors import DestinationError, SettingsError
from ...settings.resource_id import ResourceId
from ..errors import DatabaseReplaced
from ..tabular.counts import count_documents
from ..tabular.file_rows import FILE_KINDS, file_rows, stored_files
from ..tabular.groups import in_groups
from ..tabular.shape import DELETED_SLOT, Values
from ..tabular.values import timestamp
from .catalog import Catalog
from .checks import RowChecks
from .cursors import Cursors, read_cursors
from .dataset import Dataset
from .ledger import add_created_times, read_ledger
from .loading import TableRows, extract, load
from .rebuilding import rebuild, take_awaited_kinds
from .rows import spooled_rows
from .spool import Spool
from .table import DIGEST_SLOT, WarehouseTable, plain_table

log = logging.getLogger(__name__)

FILES_TABLE = "_airtable_files"

_LOADS_BETWEEN_CLEANINGS = 100


class WarehouseWriter:
    """The one writer of a dataset. What it has gathered since its last load can be thrown away."""

    def __init__(self, dataset: Dataset, capture: str, soft_deletes: bool) -> None:
        self.counts = defaultdict[ResourceId, Counter[str]](Counter)
        """Stored documents by their `op`, `errored` and `mismatched` cells, and `repaired` rows."""
        self.catalog: Catalog
        self.cursors: Cursors
        """With all changes that have been gathered."""
        self._dataset = dataset
        self._capture = capture
        self._soft_deletes = soft_deletes
        self._run = secrets.token_hex(8)
        self._loads = 0
        self._spool = Spool()
        self._checks = RowChecks(dataset, self._spool)
        self._files: dict[str, FileChange] = {}
        self._schemas: dict[ResourceId, TableSchema | None] = {}
        self._declared: set[ResourceId] = set()
        self._new_counts = defaultdict[ResourceId, Counter[str]](Counter)
        self._settled: Cursors
        self._state_holder = ""
        """The pipeline whose state the run began from."""
        self._largest_state = 0

    def open(self) -> None:
        """Reads the catalog and the cursors."""
        with self._dataset.connected():
            self._largest_state = self._dataset.largest_state()
            self._read_catalog()
            self._state_holder, self._settled = read_cursors(self._dataset, self.catalog)
        self._claim()
        for resource_id in self._settled.entries:
            if not self.catalog.of(ResourceId.parse(resource_id)):  # dlt's own drop command leaves the state.
                self._settled.request_scan(resource_id)
        self._note_unfinished_loads()

    def close(self) -> None:
        """Removes its temporary files."""
        self._spool.close()
        self._dataset.close()

    def stored_files(self) -> Json:
        """The stored form of the files of attachments, by key."""
        return read_files(self._dataset, self.catalog)

    def read_ledger(self, binding: Binding) -> dict[str, str]:
        """A binding's ledger, from its rows."""
        table = self.catalog.of_binding(binding)
        if table and table.is_rebuilding:
            rebuild(self._dataset, self.catalog, table)
        if not table or not table.present:
            return {}
        rows = self._dataset.rows(self.catalog, table, ["id", DIGEST_SLOT])
        ledger = read_ledger(rows, self._settled.loads.get(table.name, 0))
        if any(map(lacks_created_time, ledger.values())):
            add_created_times(ledger, self._dataset.rows(self.catalog, table, ["id", "created_time"]))
        return ledger

    def gather(self, commits: Iterable[Commit], now: float) -> None:
        """Takes commits in. Only a retype is carried out at once."""
        for commit in commits:
            self.cursors.apply(commit.change)
            self._files |= commit.change.files
            if commit.binding:
                self._gather_rows(commit.binding, commit, now)

    @property
    def has_rows(self) -> bool:
        """Whether anything but the cursors has changed since the last load."""
        return bool(self._spool.counts or self._files or self._changed_tables())

    @property
    def has_new_choices(self) -> bool:
        """Whether the choice of tables or fields has changed, which is stored at once."""
        return self.cursors.choices != self._settled.choices

    def settle(self) -> None:
        """Keeps the gathered cursors even if a later load fails. They go with the next that works."""
        self._settled = self.cursors.copy()

    def load(self, now: float) -> None:
        """Loads all that has been gathered."""
        self._check_sole_writer()
        rows = self._prepare(now)
        load(self._dataset, self.catalog, rows, self.cursors.dump(self._largest_state))
        self.settle()
        self._note_loaded()
        self._loads += 1
        if self._loads % _LOADS_BETWEEN_CLEANINGS == 1:
            self._dataset.forget_old_states()

    def extract(self, schema: Schema, state: Json, key: str, now: float) -> Iterator[Any]:
        """Yields all that has been gathered to a user's pipeline, and puts the cursors into its state."""
        yield from extract(self.catalog, self._prepare(now), schema)
        state[key] = self.cursors.dump(self._largest_state)

    def discard(self) -> set[ResourceId]:
        """Forgets what has been gathered, after a failure. Returns the bindings whose tables are damaged."""
        self._spool.clear()
        self._checks = RowChecks(self._dataset, self._spool)
        self._files = {}
        self._new_counts.clear()
        self._declared.clear()
        self.cursors = self._settled.copy()
        with self._dataset.connected():
            damaged = self._read_catalog()
        self._claim()
        return damaged

    def stored_entry(self, resource_id: ResourceId) -> Json:
        """A binding's entry as it is stored, for the binding to start again from."""
        self._note_unfinished_loads(str(resource_id))
        return self.cursors.copy().entries.get(str(resource_id), {})

    def delete_rows(self, table: WarehouseTable, row_ids: list[str], now: float) -> None:
        """Deletes rows for good, also where deletes are soft."""
        rows = [{"id": row_id, DELETED_SLOT: timestamp(now)} for row_id in row_ids]
        self.catalog.purging = table.name
        try:
            load(self._dataset, self.catalog, {table.name: in_groups(rows)})
        finally:
            self.catalog.purging = None

    def _read_catalog(self) -> set[ResourceId]:
        """Returns the bindings whose tables are damaged."""
        catalog = self._dataset.read_catalog()
        if catalog.capture not in (None, self._capture):
            raise SettingsError(
                f"The dataset {self._dataset.target.dataset} holds capture {catalog.capture}, and a dataset "
                "holds only one. Name this capture so, or give it another dataset with --schema."
            )
        self.catalog = catalog
        return catalog.audit(self._dataset.column_names(catalog, catalog.tables))

    def _claim(self) -> None:
        """Notes in the catalog who writes now."""
        self.catalog.capture = self._capture
        own = self._dataset.target.pipeline_name
        self.catalog.pipelines = [own] if self._state_holder in ("", own) else [own, self._state_holder]
        self.catalog.soft_deletes |= self._soft_deletes

    def _note_unfinished_loads(self, only: str | None = None) -> None:
        """A load that was cut short may have left rows of fields or settings that the state lacks."""
        for table in self.catalog.tables.values():
            is_known = table.written_under == self._settled.written_under(table.resource_id)
            if only in (None, table.resource_id) and not is_known:
                self._settled.request_scan(table.resource_id)
        self.cursors = self._settled.copy()

    def _gather_rows(self, binding: Binding, commit: Commit, now: float) -> None:
        if table := self.catalog.of_binding(binding):
            table.resource_id = str(binding.id)
        if commit.schema or (binding.id.kind.is_metadata and binding.id not in self._schemas):
            self._schemas[binding.id] = commit.schema
            self._declared.discard(binding.id)
        has_work = commit.schema or commit.documents or commit.unchanged
        if has_work and binding.id not in self._declared:
            self._declare(binding, now)
            self._declared.add(binding.id)
            self._checks.forget(str(binding.id))
        if commit.documents:
            self._spool.add(commit)
            self._checks.note_written(commit)
            count_documents(self._new_counts[binding.id], commit.documents)
        if commit.unchanged and (repairs := self._checks.repairs(self.catalog, commit)).documents:
            self._spool.add(repairs)
            self._checks.note_written(repairs)
            self._new_counts[binding.id]["repaired"] += len(repairs.documents)
        if commit.ends_check:
            self._checks.forget(str(binding.id))

    def _declare(self, binding: Binding, now: float) -> None:
        dataset = self._dataset
        catalog = self.catalog
        table = catalog.of(binding.id)
        if table and table.is_rebuilding:
            rebuild(dataset, catalog, table)
        names_before = {column.name for column in table.columns.values()} if table else set()
        declare = partial(
            catalog.declare, binding, self._schemas[binding.id], self._is_foreign, timestamp(now)
        )
        has_second_column = declare()
        table = catalog.of(binding.id)
        assert table is not None
        if not table.present:
            take_awaited_kinds(table)
        elif has_second_column or any(column.awaited_kind for column in table.columns.values()):
            # A new column that the destination refuses must not keep the table from coming back.
            table.columns = {slot: each for slot, each in table.columns.items() if each.name in names_before}
            rebuild(dataset, catalog, table)
            declare()

    def _is_foreign(self, name: str) -> bool:
        """Whether someone else's table has the name. An empty one that a kill has left is dropped."""
        columns = self._dataset.column_names(self.catalog, [name]).get(name)
        if not columns:
            return False
        if not {DIGEST_SLOT, "_dlt_id"} <= columns:
            return True
        with closing(self._dataset.rows(self.catalog, plain_table(name, {"id": "text"}))) as rows:
            if next(rows, None):
                return True
        self._dataset.drop(self.catalog, [name])
        return False

    def _changed_tables(self) -> list[WarehouseTable]:
        declared = set(map(str, self._declared))
        for table in self.catalog.tables.values():
            if table.resource_id in declared:
                table.written_under = self.cursors.written_under(table.resource_id)
        return [table for table in self.catalog.changed_tables() if table.resource_id in declared]

    def _prepare(self, now: float) -> TableRows:
        """The rows of the next load. They are made only as dlt asks for them."""
        catalog = self.catalog
        rows: dict[str, Iterable[list[Values]]] = {table.name: () for table in self._changed_tables()}
        for table in catalog.tables.values():
            if table.resource_id in self._spool.counts:
                number = self.cursors.loads.get(table.name, 0) + 1
                self.cursors.loads[table.name] = number
                rows[table.name] = spooled_rows(
                    self._dataset, catalog, table, self._spool, number, timestamp(now)
                )
        if self._files:
            files = catalog.tables.setdefault(FILES_TABLE, plain_table(FILES_TABLE, FILE_KINDS))
            tuples = file_rows(self._capture, self._files, timestamp(now), _storable)
            rows[files.name] = in_groups(dict(zip(FILE_KINDS, each, strict=True)) for each in tuples)
        # The staging copy of an earlier table of that name may have other types.
        self._dataset.drop_staging(catalog, [name for name in rows if not catalog.tables[name].present])
        self.cursors.run = self._run
        catalog.choices = self.cursors.choices
        return rows

    def _note_loaded(self) -> None:
        for resource_id, counts in self._new_counts.items():
            table = self.catalog.of(resource_id)
            assert table is not None
            self.counts[resource_id].update(counts, mismatched=table.mismatches)
            table.mismatches = 0
        self._new_counts.clear()
        self._spool.clear()
        self._files = {}

    def _check_sole_writer(self) -> None:
        """A warehouse has no lock that outlasts a connection, so a second writer is noticed instead."""
        if not self._loads:
            return
        label = self._dataset.target.label
        run = Cursors(self._dataset.read_state(self._dataset.target.pipeline_name)).run
        if not run:
            raise DatabaseReplaced(f"{label} no longer holds what this run stored.")
        if run != self._run:
            raise DestinationError(f"Another `sync` has begun to write to {label}, so this one stops.")


def read_files(dataset: Dataset, catalog: Catalog) -> Json:
    """The stored form of the files of attachments, by key."""
    table = catalog.tables.get(FILES_TABLE)
    rows = dataset.rows(catalog, table, ["id", "base_id", "entry"]) if table else ()
    return stored_files((row["base_id"], row["id"], row["entry"]) for row in rows)


def _storable(text: str) -> str:
    return text.replace("\x00", "\ufffd")
