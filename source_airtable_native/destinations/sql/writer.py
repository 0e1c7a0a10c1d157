"""Stores batches of commits: their rows and their state in one transaction. Every method blocks."""

import logging
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ...engine.destination import Refusal
from ...engine.erasures import Erasure
from ...engine.state.changes import StateChange
from ...engine.state.commits import Commit, TableSchema
from ...engine.state.state import State
from ...errors import ConnectorError, DestinationError, as_connector_error
from ...settings.resource_id import ResourceId
from ..tabular.counts import count_documents
from ..tabular.layout import Layout
from ..tabular.values import timestamp
from .bookkeeping import Bookkeeping, capture_names
from .capture_tables import CaptureTables
from .catalog import name_link_targets
from .comparison import foreign_row_ids
from .database import Database, quote
from .file_rows import store_files
from .formats import FORMAT, stored_format
from .losses import audit
from .migration import upgrade
from .purge import compact_after_purge, purge
from .replica import Replica
from .retyping import retype_columns
from .table_status import TableStatus, load_statuses, store_status

log = logging.getLogger(__name__)

_TICK = 1e-5  # Each commit has a time of its own, so that versions never tie.

Batch = dict[ResourceId | None, list[Commit]]
"""Commits by their binding, with None for the state's common part."""


@dataclass
class _Effects:
    """What a transaction changes in the writer's memory, once it is known to be stored."""

    counts: dict[ResourceId, Counter[str]] = field(default_factory=dict)
    statuses: dict[ResourceId, TableStatus] = field(default_factory=dict)
    schemas: dict[ResourceId, TableSchema | None] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)


class SqlWriter:
    """The one writer of a capture in a database."""

    def __init__(self, database: Database, capture: str, layout: Layout, retypes_all: bool) -> None:
        self.layout = layout
        self.lock = database.writer_lock(capture)
        self.counts = defaultdict[ResourceId, Counter[str]](Counter)
        """Stored documents by their `op`, `errored` and `mismatched` cells, and `repaired` rows."""
        self.statuses: dict[ResourceId, TableStatus] = {}
        self.tables: CaptureTables
        self._database = database
        self._capture = capture
        self._retypes_all = retypes_all
        self._bookkeeping = Bookkeeping(database, capture)
        self._schemas: dict[ResourceId, TableSchema | None] = {}
        self._replicas: dict[ResourceId, Replica] = {}
        self._last_time = 0.0
        self._writes = 0
        self._unconfirmed: _Effects | None = None
        """The effects of the last transaction, while it is not known to be stored."""

    def open(self) -> State:
        """Takes the lock, brings the database to today's format, and returns the capture's state."""
        database = self._database
        if not self._prepare_and_lock():
            raise DestinationError(
                f"Another `sync` is writing capture {self._capture} to {database.label}. Wait for it to end, "
                "or stop it."
            )
        with self.lock.writing(1):
            self._warn_of_new_capture()
            self.layout = self._bookkeeping.remember(self.layout)
            self._reload()
            self._last_time = self._bookkeeping.last_time()
            self.statuses = load_statuses(database, self._capture)
            state = self._bookkeeping.load(with_ledgers=True)
        self._writes = 1
        # A view may have been dropped, and the budget may not let this run read its table.
        if blocked := [id for id, status in self.statuses.items() if status.blocked_retype]:
            self.write([Commit(StateChange(resource_id)) for resource_id in blocked], self._last_time)
        return state

    def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        """Stores a batch. If it raises DatabaseUnavailable, it must be called again with the same batch."""
        batch: Batch = defaultdict(list)
        for commit in commits:
            batch[commit.change.resource_id].append(commit)
        if self._unconfirmed is None:
            # Nearly every batch is accepted whole, and on PostgreSQL that takes a single round trip.
            try:
                return self._store(partial(self._apply_together, batch, now))
            except Exception as error:
                log.debug("The batch is stored again, binding by binding: %s", as_connector_error(error))
        if self.lock.has_stored(self._writes + 1):
            return self._accept()
        return self._store(partial(self._apply_apart, batch, now))

    def purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        """Erases private values in one transaction, and returns how many there were."""
        with self.lock.writing(self._writes + 1):
            erased = purge(self.tables, erasures)
        self._writes += 1
        compact_after_purge(self._database, self.tables, erasures)
        return erased

    def delete_rows(self, resource_id: ResourceId, row_ids: list[str]) -> None:
        """Deletes rows that belong to no record, with their child rows."""
        tables = self.tables.of(resource_id)
        status = replace(self.statuses.get(resource_id, TableStatus()), foreign_rows=0)
        with self.lock.writing(self._writes + 1):
            for table in (*tables.children, tables.own):
                sql = f"DELETE FROM {table.sql} WHERE {quote(table.key[0].name)} = ?"
                self._database.run_many(sql, [(row_id,) for row_id in row_ids])
            store_status(self._database, self._capture, resource_id, tables.own, status)
        self._writes += 1
        self.statuses[resource_id] = status

    def close(self, problem: str) -> None:
        """Notes why the run failed, if it did, and lets go of the database."""
        try:
            if problem and self._writes:
                with suppress(ConnectorError), self.lock.writing(self._writes + 1):
                    self._bookkeeping.store_problem(problem)
            self.lock.release()
        finally:
            self._database.close()

    def _prepare_and_lock(self) -> bool:
        """PostgreSQL's lock is a row, so it needs today's format. SQLite's is a file, and comes first."""
        database = self._database
        if database.locks_by_file and not self.lock.acquire():
            return False
        with database.transaction():
            if stored_format(database) != FORMAT:
                if not database.lock_format(self._capture):
                    return False
                upgrade(database)
        return database.locks_by_file or self.lock.acquire()

    def _warn_of_new_capture(self) -> None:
        others = capture_names(self._database)
        if others and self._capture not in others:
            log.warning(
                "%s is a new capture, with tables of its own. To go on with those in %s, name it %s.",
                self._capture,
                self._database.label,
                " or ".join(others),
            )

    def _reload(self) -> set[ResourceId]:
        """Forgets what a failure has undone. Returns the bindings that have lost a table or a column."""
        tables = CaptureTables(self._database, self._capture)
        damaged = audit(self._database, tables.loaded)
        self.tables = tables
        self._replicas.clear()
        return {table.resource_id for table in damaged}

    def _store(self, apply: Callable[[_Effects], None]) -> list[Refusal]:
        self._unconfirmed = _Effects()
        time_before = self._last_time
        with self.lock.writing(self._writes + 1):
            apply(self._unconfirmed)
            if self._last_time != time_before:
                self._bookkeeping.store_last_time(self._last_time)
        return self._accept()

    def _accept(self) -> list[Refusal]:
        effects = self._unconfirmed
        assert effects is not None
        self._unconfirmed = None
        self._writes += 1
        self._schemas |= effects.schemas
        for resource_id, status in effects.statuses.items():
            before = self.statuses.get(resource_id, TableStatus())
            if status.blocked_retype not in ("", before.blocked_retype):
                log.warning("%s", status.blocked_retype)
            self.statuses[resource_id] = status
        for resource_id, counts in effects.counts.items():
            self.counts[resource_id].update(counts)
            if counts["repaired"]:
                name = self.tables.of(resource_id).own.name
                log.warning("Repaired %s rows of %s that someone had changed.", counts["repaired"], name)
        return effects.refusals

    def _apply_together(self, batch: Batch, now: float, effects: _Effects) -> None:
        for resource_id, commits in batch.items():
            self._apply(resource_id, commits, now, effects)
        self._name_link_targets(batch)

    def _apply_apart(self, batch: Batch, now: float, effects: _Effects) -> None:
        """Applies each binding's commits whole or not at all."""
        # A binding that has lost a table starts again at once, since its records must be sent again.
        errors: dict[ResourceId, ConnectorError | None] = dict.fromkeys(self._reload())
        for resource_id, commits in batch.items():
            if resource_id is None:
                self._apply(None, commits, now, effects)
            elif resource_id not in errors and (
                error := self._try_to_apply(resource_id, commits, now, effects)
            ):
                errors |= {resource_id: error} | dict.fromkeys(self._reload())
        name_link_targets(self._database, self._capture)
        effects.refusals = [
            Refusal(id, error, self._bookkeeping.load_entry(id)) for id, error in errors.items()
        ]

    def _try_to_apply(
        self, resource_id: ResourceId, commits: list[Commit], now: float, effects: _Effects
    ) -> ConnectorError | None:
        own = _Effects()
        try:
            with self._database.savepoint():
                self._apply(resource_id, commits, now, own)
        except self._database.driver_error:
            raise
        except Exception as failure:
            return as_connector_error(failure)
        effects.counts |= own.counts
        effects.statuses |= own.statuses
        effects.schemas |= own.schemas
        return None

    def _apply(
        self, resource_id: ResourceId | None, commits: list[Commit], now: float, effects: _Effects
    ) -> None:
        if resource_id is None:
            self._bookkeeping.store([commit.change for commit in commits])
            files = {key: change for commit in commits for key, change in commit.change.files.items()}
            store_files(self._database, self._capture, files, timestamp(now))
            return
        before = self.statuses.get(resource_id, TableStatus())
        had_table = self.tables.own(resource_id) is not None
        status = before
        for commit in commits:
            if commit.change.entry:
                status = status.after(commit.change.entry, timestamp(now))
        self._apply_rows(resource_id, commits, now, effects)
        self._bookkeeping.store([commit.change for commit in commits])

        tables = self.tables.of(resource_id)
        is_time_to_retry = status.last_success != before.last_success or self._writes == 1
        if tables.blocked is None and before.blocked_retype and is_time_to_retry:
            tables.blocked = retype_columns(tables)
            tables.save_columns()
        if tables.blocked is not None:
            status = replace(status, blocked_retype=" ".join(tables.blocked))
            tables.blocked = None
        if any(commit.ends_check for commit in commits):
            status = replace(status, foreign_rows=len(foreign_row_ids(tables)))
        own = self.tables.own(resource_id)
        if status != before or bool(own) != had_table:
            store_status(self._database, self._capture, resource_id, own, status)
            effects.statuses[resource_id] = status

    def _apply_rows(
        self, resource_id: ResourceId, commits: list[Commit], now: float, effects: _Effects
    ) -> None:
        tables = self.tables.of(resource_id)
        if any(commit.documents or commit.unchanged or commit.schema for commit in commits):
            for table in tables.present:
                self._database.require(table.identity)
        counts = effects.counts.setdefault(resource_id, Counter())
        for commit in commits:
            replica = self._replica_for(commit, now, effects)
            if replica and commit.documents:
                counts["mismatched"] += replica.write(commit.documents, self._next_time(now))
                count_documents(counts, commit.documents)
            if replica and commit.unchanged:
                counts["repaired"] += replica.repair(commit.unchanged, self._next_time(now))

    def _replica_for(self, commit: Commit, now: float, effects: _Effects) -> Replica | None:
        """The binding's replica under its latest schema. It is declared if it is new."""
        binding = commit.binding
        if not binding:
            return None
        tables = self.tables.of(binding.id)
        if binding.predecessor and not tables.by_part:
            tables.take_over(self.tables.of(binding.predecessor))
        if commit.schema or (
            binding.id.kind.is_metadata and commit.documents and binding.id not in self._replicas
        ):
            effects.schemas[binding.id] = commit.schema
            self._replicas.pop(binding.id, None)
        schemas = ChainMap(effects.schemas, self._schemas)
        has_work = commit.schema or commit.documents or commit.unchanged
        if has_work and binding.id in schemas and binding.id not in self._replicas:
            schema = schemas[binding.id]
            if schema and schema.base_name:
                self.tables.base_names[binding.id.base_id] = schema.base_name
            replica = Replica(tables, self.layout, schema)
            base_name = self.tables.base_names.get(binding.id.base_id)
            replica.declare(binding, base_name, self._next_time(now), self._retypes_all)
            self._replicas[binding.id] = replica
        return self._replicas.get(binding.id)

    def _next_time(self, now: float) -> str:
        self._last_time = max(now, self._last_time + _TICK)
        return timestamp(self._last_time)

    def _name_link_targets(self, batch: Batch) -> None:
        changed = [tables for id in batch if id and (tables := self.tables.of(id)).catalog_changed]
        for tables in changed:
            tables.catalog_changed = False
        if changed:
            name_link_targets(self._database, self._capture)
