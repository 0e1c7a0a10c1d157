"""The `Destination` for SQLite and PostgreSQL: runs the writer in a thread, and waits out outages."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...engine.bindings import Binding
from ...engine.commits import Commit, DocumentForm
from ...engine.destination import Refusal
from ...engine.privacy.erasures import Erasure
from ...engine.state.state import State
from ...safe_text import without_secrets
from ...settings.resource_id import ResourceId
from .bookkeeping import Layout
from .database import DatabaseUnavailable
from .lease import LIFETIME
from .owned_table import OWN_PART
from .urls import open_database
from .writer import SqlWriter

log = logging.getLogger(__name__)

T = TypeVar("T")

SQL_FORM = DocumentForm(by_field_id=True, whole_records=True, needs_base_name=True, checks_rows=True)

_LONGEST_PAUSE = 10.0
_PATIENCE_OF_A_SINGLE_RUN = 30.0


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
        self._once = once
        self._retypes_all = retypes_all
        self._busy = threading.Lock()  # An interrupted run can leave a call going on in its thread.
        self._closed = threading.Event()

    async def open(self) -> State:
        state = await self._in_thread(self._open)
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
        return replace(binding, destination=str(generation), backfill=backfill)

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        waited = 0.0
        while commits:
            try:
                refusals = await self._in_thread(partial(self.writer.write, commits, now + waited))
            except DatabaseUnavailable as error:
                if self._once and waited >= _PATIENCE_OF_A_SINGLE_RUN:
                    raise
                if not waited:
                    log.warning("Waiting for the database, without calling Airtable. %s", error.cause)
                pause = min(max(0.5, waited), _LONGEST_PAUSE)
                waited += pause
                await asyncio.sleep(pause)
                continue
            if waited:
                log.info("%s works again.", self.label)
            return refusals
        return []

    async def close(self, *, finished: bool, problem: str) -> None:
        self._closed.set()
        with self._busy:
            if self.label:
                self.writer.close(problem)

    async def purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        """Erases private values in one transaction, and returns how many there were."""
        return await self._in_thread(partial(self.writer.purge, erasures))

    async def delete_rows(self, resource_id: ResourceId, row_ids: list[str]) -> None:
        """Deletes rows that belong to no record."""
        await self._in_thread(partial(self.writer.delete_rows, resource_id, row_ids))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def exclusively() -> T:
            with self._busy:
                return work()

        return await asyncio.to_thread(exclusively)

    def _open(self) -> State:
        database = open_database(self._url, self._layout.schema, self._capture, create=True)
        self.writer = SqlWriter(database, self._capture, self._layout, self._retypes_all)
        self.label = without_secrets(database.label)
        return self.writer.open()

    def _keep_lock(self) -> None:
        while not self._closed.wait(LIFETIME / 4):
            with self._busy:
                if not self._closed.is_set():
                    self.writer.lock.renew()
