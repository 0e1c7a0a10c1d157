"""The `Destination` for SQLite and PostgreSQL, which runs the writer in a thread."""

import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ...engine.bindings import Binding
from ...engine.destination import Refusal
from ...engine.erasures import Erasure
from ...engine.state.commits import Commit, DocumentForm
from ...engine.state.state import State
from ...safe_text import without_secrets
from ...settings.resource_id import ResourceId
from ..blocking import Worker
from ..tabular.layout import Layout
from .lease import LIFETIME
from .owned_table import OWN_PART
from .urls import open_database
from .writer import SqlWriter

SQL_FORM = DocumentForm(by_field_id=True, whole_records=True, needs_base_name=True, checks_rows=True)


class SqlDestination:
    """One run's hold on a database."""

    form = SQL_FORM

    def __init__(
        self, url: str, capture: str, layout: Layout, *, once: bool, retypes_all: bool = False
    ) -> None:
        self.label = ""
        """What messages call the database, once it is open."""
        self.writer: SqlWriter
        self._url = url
        self._capture = capture
        self._layout = layout
        self._retypes_all = retypes_all
        self._worker = Worker(once)
        self._closed = threading.Event()

    async def open(self) -> State:
        state = await self._worker.run(self._open)
        threading.Thread(target=self._keep_lock, name="airtable lock", daemon=True).start()
        return state

    def place(self, binding: Binding) -> Binding | None:
        # `_airtable_catalog` says what the metadata would, so that is captured only if it is listed.
        if binding.discovered and binding.id.kind.is_metadata:
            return None
        tables = self.writer.tables.of(binding.id).by_part
        if binding.predecessor and not tables:
            tables = self.writer.tables.of(binding.predecessor).by_part
        generation = tables[OWN_PART].generation if tables else 0
        losses = sum(table.losses for table in list(tables.values()))
        layout = self.writer.layout
        # Each of these changes when some part of the copy wants every record again.
        backfill = f"{binding.backfill} {layout.history} {layout.child_tables} {losses}"
        return replace(binding, generation=str(generation), backfill=backfill)

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        if not commits:
            return []
        return await self._worker.persist(partial(self.writer.write, commits), now, self.label)

    async def close(self, *, finished: bool, problem: str) -> None:
        self._closed.set()
        with self._worker.busy:
            if self.label:
                self.writer.close(problem)

    async def purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        """Erases private values in one transaction, and returns how many there were."""
        return await self._worker.run(partial(self.writer.purge, erasures))

    async def delete_rows(self, resource_id: ResourceId, row_ids: list[str]) -> None:
        """Deletes rows that belong to no record."""
        await self._worker.run(partial(self.writer.delete_rows, resource_id, row_ids))

    def table_name(self, resource_id: ResourceId) -> str | None:
        """The name of a binding's own table, if it has one."""
        own = self.writer.tables.own(resource_id)
        return own.name if own else None

    def counts(self, resource_id: ResourceId) -> Counter[str]:
        """What this run has stored for a binding."""
        return self.writer.counts[resource_id]

    def blocked_retype(self, resource_id: ResourceId) -> str:
        """Which of a binding's columns cannot be retyped, and why."""
        status = self.writer.statuses.get(resource_id)
        return status.blocked_retype if status else ""

    def _open(self) -> State:
        database = open_database(self._url, self._layout.schema, self._capture, create=True)
        self.writer = SqlWriter(database, self._capture, self._layout, self._retypes_all)
        self.label = without_secrets(database.label)
        return self.writer.open()

    def _keep_lock(self) -> None:
        while not self._closed.wait(LIFETIME / 4):
            with self._worker.busy:
                if not self._closed.is_set():
                    self.writer.lock.renew()
