"""The `Destination` for all that dlt reaches."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial

from filelock import FileLock, Timeout

from ...engine.bindings import Binding
from ...engine.destination import Refusal
from ...engine.state.changes import STATE_ROOT, Revision, StateChange, apply_merge_patch
from ...engine.state.commits import GATHERING_SECONDS, Commit, DocumentForm
from ...engine.state.state import State
from ...errors import ConnectorError, DestinationError, as_connector_error
from ...settings.resource_id import ResourceId
from ..blocking import Worker
from ..errors import DatabaseUnavailable, RowsRefused
from .dataset import Dataset
from .targets import Target
from .writer import WarehouseWriter

WAREHOUSE_FORM = DocumentForm(
    by_field_id=True, whole_records=True, needs_base_name=True, checks_rows=True, in_large_batches=True
)


class WarehouseDestination:
    """One run's hold on a dataset."""

    form = WAREHOUSE_FORM

    def __init__(
        self, target: Target, capture: str, *, soft_deletes: bool, once: bool, only_gathers: bool = False
    ) -> None:
        """If it `only_gathers`, its owner has the rows loaded, and then calls `release`."""
        self.label = ""
        """What messages call the dataset, once it is open."""
        self.writer = WarehouseWriter(Dataset(target), capture, soft_deletes)
        self.now = 0.0
        """Airtable's time at the last write."""
        self._target = target
        self._only_gathers = only_gathers
        self._worker = Worker(once)
        self._lock = FileLock(f"{target.file}.lock", thread_local=False) if target.file else None
        self._state = State(None)
        self._loaded_at = -math.inf
        self._has_unstored_cursors = False

    async def open(self) -> State:
        if self._target.file:  # Someone may have DuckDB's file open for a moment.
            return await self._worker.persist(lambda _: self._open(), 0, self._target.label)
        return await self._worker.run(self._open)

    def place(self, binding: Binding) -> Binding | None:
        if binding.discovered and binding.id.kind.is_metadata:
            return None
        table = self.writer.catalog.of_binding(binding)
        generation, losses = (table.generation, table.losses) if table else (0, 0)
        return replace(binding, generation=str(generation), backfill=f"{binding.backfill} {losses}")

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        self.now = now
        if not commits:
            return []
        return await self._worker.persist(partial(self._write, commits), now, self.label)

    async def close(self, *, finished: bool, problem: str) -> None:
        if not self._only_gathers:
            await self._worker.run(partial(self._close, finished, problem))

    async def load_gathered(self) -> None:
        """Loads what it has only gathered so far."""
        await self._worker.run(partial(self._load, self.now))

    async def delete_rows(self, resource_id: ResourceId, row_ids: list[str]) -> None:
        """Deletes rows that belong to no record."""
        table = self.writer.catalog.of(resource_id)
        if table and row_ids:
            await self._worker.run(partial(self.writer.delete_rows, table, row_ids, self.now))

    def release(self) -> None:
        """Removes the temporary files, and lets another run write."""
        with self._worker.busy:
            self._release()

    def table_name(self, resource_id: ResourceId) -> str | None:
        """The name of a binding's table, if it has one."""
        table = self.writer.catalog.of(resource_id)
        return table.name if table else None

    def counts(self, resource_id: ResourceId) -> Counter[str]:
        """What this run has stored for a binding."""
        return self.writer.counts[resource_id]

    def blocked_retype(self, resource_id: ResourceId) -> str:
        """A retype that fails here makes its table wait, like any other failure."""
        return ""

    def _open(self) -> State:
        try:
            if self._lock and not self._lock.is_locked:
                self._lock.acquire(blocking=False)
        except Timeout:
            raise DestinationError(
                f"Another `sync` is writing to {self._target.label}. Wait for it to end, or stop it."
            ) from None
        self.writer.open()
        stored = self.writer.cursors.state()
        apply_merge_patch(stored, {STATE_ROOT: {"files": self.writer.stored_files()}})
        self._state = State(
            stored, lambda binding: self._worker.run(partial(self.writer.read_ledger, binding))
        )
        self.label = self._target.label
        return self._state

    def _write(self, commits: list[Commit], now: float) -> list[Refusal]:
        if self._only_gathers:
            self.writer.gather(commits, now)
            return []
        try:
            self._store(commits, now)
        except Exception as error:
            _raise_if_final(error)
            return self._store_apart(commits, now)
        return []

    def _store(self, commits: list[Commit], now: float) -> None:
        writer = self.writer
        writer.gather(commits, now)
        # Cursors that are stored late only cost a repeated read after a kill, and a load takes seconds.
        is_urgent = writer.has_rows or writer.has_new_choices or any(each.reserves_calls for each in commits)
        if is_urgent or abs(now - self._loaded_at) >= GATHERING_SECONDS / 2:
            self._load(now)
        else:
            writer.settle()
            self._has_unstored_cursors = True

    def _store_apart(self, commits: list[Commit], now: float) -> list[Refusal]:
        """Finds out whose rows are refused. It raises if not even the state can be stored."""
        errors: dict[ResourceId, ConnectorError | None] = dict.fromkeys(self.writer.discard())
        batch = defaultdict[ResourceId | None, list[Commit]](list)
        for commit in commits:
            batch[commit.change.resource_id].append(commit)
        self.writer.gather(batch.pop(None, []), now)
        self._load(now)
        for resource_id, own_commits in batch.items():
            assert resource_id is not None
            try:
                if resource_id not in errors:
                    self._store(own_commits, now)
            except Exception as error:
                _raise_if_final(error)
                errors |= dict.fromkeys(self.writer.discard()) | {resource_id: _as_refusal(error)}
        return [Refusal(id, error, self.writer.stored_entry(id)) for id, error in errors.items()]

    def _load(self, now: float) -> None:
        self.note_sizes()
        self.writer.load(now)
        self._loaded_at = now
        self._has_unstored_cursors = False

    def note_sizes(self) -> None:
        """Notes how many records each table holds, by which `verify` tells a lost row from a new record."""
        for table in self.writer.catalog.tables.values():
            entry = (
                self._state.entries.get(ResourceId.parse(table.resource_id)) if table.resource_id else None
            )
            if entry and entry.is_whole:
                self.writer.cursors.rows[table.name] = entry.size

    def _close(self, finished: bool, problem: str) -> None:
        try:
            if finished and self._has_unstored_cursors:
                self._load(self.now)
            elif self.label and (problem or self._has_unstored_cursors):
                with suppress(ConnectorError):
                    self.writer.discard()
                    self.writer.cursors.apply(StateChange(common=Revision({}, {"stopped": problem})))
                    self.writer.load(self.now)
        finally:
            self._release()

    def _release(self) -> None:
        self.writer.close()
        if self._lock:
            self._lock.release()


def _raise_if_final(error: Exception) -> None:
    """A dataset that was replaced or taken over is no single table's problem."""
    if isinstance(error, DestinationError) and not isinstance(error, DatabaseUnavailable):
        raise error


def _as_refusal(error: Exception) -> ConnectorError:
    if not isinstance(error, DatabaseUnavailable):
        return as_connector_error(error)
    return RowsRefused(f"{error.cause} The table catches up when its rows are accepted.")
