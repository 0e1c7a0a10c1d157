"""Stores commits in a database: their rows and their state in one transaction."""

import asyncio
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TypeVar

from ...airtable.client import Clock
from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.commits import Commit, DocumentForm
from ...engine.destination import Refusal
from ...engine.privacy.erasures import Erasure
from ...engine.state.state import State
from ...errors import ConnectorError, DestinationError, as_connector_error
from ...safe_text import without_secrets
from ...settings.resource_id import TABLES_ID, ResourceId
from .binding_tables import BindingTables
from .bookkeeping import (
    Bookkeeping,
    Layout,
    bookkeeping_table,
    capture_names,
    check_format,
    create_bookkeeping,
    has_bookkeeping,
)
from .database import Database
from .owned_table import OWN_PART, Values, load_owned_tables
from .purge import purge_metadata, purge_records
from .replica import Replica
from .urls import open_database
from .values import timestamp

log = logging.getLogger(__name__)

T = TypeVar("T")

SQL_FORM = DocumentForm(by_field_id=True, whole_records=True, needs_base_name=True)


class _TableDropped(Exception):
    """Someone has dropped one of a binding's tables during the run."""


class SqlDestination:
    """The `Destination` for SQLite and PostgreSQL. The drivers block, so they are called from a thread."""

    form = SQL_FORM

    def __init__(self, url: str, capture: str, layout: Layout, clock: Clock) -> None:
        self.label = ""
        """What messages call the database, once it is open."""
        self.counts = defaultdict[ResourceId, Counter[str]](Counter)
        """What has been stored for each binding: documents by their `op`, and `errored` cells."""
        self._url = url
        self._capture = capture
        self._layout = layout
        self._clock = clock
        self._tables: dict[ResourceId, BindingTables] = {}
        self._replicas: dict[ResourceId, Replica] = {}
        self._our_names: set[tuple[str, str]] = set()
        self._base_names: dict[str, str] = {}
        self._last_time = 0.0
        self._busy = threading.Lock()  # An interrupted run can leave a call going on in its thread.
        self._opened = ExitStack()
        self._database: Database
        self._bookkeeping: Bookkeeping

    async def open(self) -> State:
        return await self._in_thread(self._open)

    def place(self, binding: Binding) -> Binding | None:
        # `_airtable_catalog` says what the metadata would, so that is captured only if it is listed.
        if binding.discovered and binding.id.kind.is_metadata:
            return None
        tables = self._tables_of(binding.id).by_part
        if binding.predecessor and not tables:
            tables = self._tables_of(binding.predecessor).by_part
        generation = tables[OWN_PART].generation if tables else 0
        losses = sum(table.losses for table in tables.values())
        # Each of these changes when some part of the copy wants every record again.
        backfill = f"{binding.backfill} {self._layout.history} {self._layout.child_tables} {losses}"
        return replace(binding, destination=str(generation), backfill=backfill)

    async def write(self, commits: list[Commit]) -> list[Refusal]:
        return await self._in_thread(partial(self._write, commits)) if commits else []

    async def close(self, *, finished: bool, problem: str) -> None:
        with self._busy, self._opened:
            if problem:
                with suppress(ConnectorError), self._database.transaction():
                    self._bookkeeping.store_problem(problem)

    async def purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        """Erases private values in one transaction, and returns how many there were."""
        return await self._in_thread(partial(self._purge, erasures))

    def table_name(self, resource_id: ResourceId) -> str | None:
        """The name of a binding's own table, if it has one."""
        own = self._tables_of(resource_id).by_part.get(OWN_PART)
        return own.name if own else None

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def exclusively() -> T:
            with self._busy:
                return work()

        return await asyncio.to_thread(exclusively)

    def _open(self) -> State:
        database = open_database(self._url, self._layout.schema, self._capture, create=True)
        self._database = self._opened.enter_context(closing(database))
        self._bookkeeping = Bookkeeping(database, self._capture)
        self.label = without_secrets(database.label)
        if not database.try_lock(self._capture):
            raise DestinationError(
                f"Another `sync` is writing capture {self._capture} to {self.label}. Wait for it to end, or "
                "stop it."
            )
        with database.transaction():
            if not has_bookkeeping(database):
                create_bookkeeping(database)
            check_format(database)
            self._warn_of_new_capture()
            self._layout = self._bookkeeping.remember(self._layout)
            self._load_tables()
            catalog = bookkeeping_table(database, "catalog")
            sql = f"SELECT DISTINCT base_id, base_name FROM {catalog} WHERE base_name <> ''"
            self._base_names = dict(database.execute(sql))
            return self._bookkeeping.load(with_ledgers=True)

    def _warn_of_new_capture(self) -> None:
        others = capture_names(self._database)
        if others and self._capture not in others:
            log.warning(
                "%s is a new capture, with tables of its own. To go on with those in %s, name it %s.",
                self._capture,
                self.label,
                " or ".join(others),
            )

    def _load_tables(self, only: ResourceId | None = None) -> bool:
        """Loads and audits the tables of all bindings, or of one. True if some were found damaged."""
        all_tables = load_owned_tables(self._database)
        self._our_names.clear()
        self._our_names.update((table.schema, table.name) for table in all_tables)
        found_loss = False
        for table in all_tables:
            if table.capture == self._capture and only in (None, table.resource_id):
                self._tables_of(table.resource_id).by_part[table.part] = table
                found_loss |= table.audit()
        return found_loss

    def _tables_of(self, resource_id: ResourceId) -> BindingTables:
        if resource_id not in self._tables:
            self._tables[resource_id] = BindingTables(
                self._database, self._capture, resource_id, self._our_names
            )
        return self._tables[resource_id]

    def _write(self, commits: list[Commit]) -> list[Refusal]:
        by_binding = defaultdict[ResourceId | None, list[Commit]](list)
        for commit in commits:
            by_binding[commit.change.resource_id].append(commit)
        refusals = {}
        with self._database.transaction():
            for resource_id, own_commits in by_binding.items():
                if resource_id and any(commit.documents or commit.schema for commit in own_commits):
                    if refusal := self._try_to_apply(resource_id, own_commits):
                        refusals[resource_id] = refusal
                else:
                    self._apply(own_commits)
        for commit in commits:
            if commit.binding and commit.binding.id not in refusals:
                self._count(commit.binding.id, commit.documents)
        return list(refusals.values())

    def _try_to_apply(self, resource_id: ResourceId, commits: list[Commit]) -> Refusal | None:
        """Applies one binding's commits, or none of them."""
        error: ConnectorError | None = None
        try:
            with self._database.savepoint():
                if not all(table.exists() for table in self._tables_of(resource_id).present):
                    raise _TableDropped
                self._apply(commits)
            return None
        except _TableDropped:
            pass
        except self._database.driver_error:
            raise
        except Exception as failure:
            error = as_connector_error(failure)
        # What was undone in the database is forgotten here too.
        del self._tables[resource_id]
        self._replicas.pop(resource_id, None)
        found_loss = self._load_tables(only=resource_id)
        return Refusal(resource_id, None if found_loss else error, self._bookkeeping.load_entry(resource_id))

    def _apply(self, commits: list[Commit]) -> None:
        for commit in commits:
            if commit.binding:
                self._apply_rows(commit.binding, commit)
        self._bookkeeping.store([commit.change for commit in commits])

    def _apply_rows(self, binding: Binding, commit: Commit) -> None:
        tables = self._tables_of(binding.id)
        if binding.predecessor and not tables.by_part:
            tables.take_over(self._tables_of(binding.predecessor))
        # Each commit has a time of its own, so that versions never tie.
        self._last_time = max(self._clock(), self._last_time + 1e-5)
        now = timestamp(self._last_time)
        is_first_metadata = (
            binding.id.kind.is_metadata and commit.documents and binding.id not in self._replicas
        )
        if commit.schema or is_first_metadata:
            if commit.schema and commit.schema.base_name:
                self._base_names[binding.id.base_id] = commit.schema.base_name
            self._replicas[binding.id] = Replica(tables, self._layout, commit.schema)
            self._replicas[binding.id].declare(binding, self._base_names.get(binding.id.base_id), now)
        if commit.documents:
            self._replicas[binding.id].write(commit.documents, now)

    def _count(self, resource_id: ResourceId, documents: list[Json]) -> None:
        metas = [document["_meta"] for document in documents]
        counts = self.counts[resource_id]
        counts.update(map(itemgetter("op"), metas))
        counts["errored"] += sum(len(meta.get("erroredFields", ())) for meta in metas)

    def _purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        with self._database.transaction():
            erased = purge_metadata(self._tables_of(TABLES_ID).by_part, erasures)
            for resource_id, erasure in erasures.items():
                erased += purge_records(self._tables_of(resource_id).by_part, erasure)
        tables = [table for id in (*erasures, TABLES_ID) for table in self._tables_of(id).present]
        bookkeeping: dict[str, Values] = {
            bookkeeping_table(self._database, name): {} for name in ("catalog", "ledger")
        }
        self._database.compact({table.sql: table.placeholder_key() for table in tables} | bookkeeping)
        return erased
