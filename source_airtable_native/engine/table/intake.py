"""Passes each record through the ledger, whether a scan, a poll, a fetch or a payload has brought it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter

from ...airtable.api import Page, Query
from ...airtable.attachments import AttachmentRef, in_records
from ...airtable.formulas import PAGE_SIZE
from ...airtable.meter import Purpose
from ...airtable.responses import Json
from ..connection import Connection
from ..state.created_time import digests_of
from ..state.ledger import Ledger, Update
from .documents import compare, record_tombstone
from .hashing import hash_cells
from .projection import Projection
from .schema_watch import SchemaWatch

# What a document and each of its cells take in memory, besides their text.
_DOCUMENT_BYTES = 800
_CELL_BYTES = 80

_CONFIRMED_RECORDS = 1000
_CONFIRMED_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Intake:
    """Reads records under one projection, and sends those that differ from the ledger."""

    connection: Connection
    ledger: Ledger
    watch: SchemaWatch
    projection: Projection
    on_records: Callable[[list[Json], dict[str, Update]], None] = lambda records, updates: None
    """Is given the records that were read and their updates, just before those are sent."""
    on_deletes: Callable[[Collection[str]], None] = lambda record_ids: None
    patches: bool = True
    """Whether a change to computed cells alone is sent."""
    bulk: bool = False
    """Whether its calls give way to reads of fresh changes."""
    purpose: Purpose = Purpose.CHANGES
    checks: bool = False
    """Whether the destination also gets the unchanged records, to compare them with what it holds."""

    @property
    def query(self) -> Query:
        """The query for all of the binding's records."""
        return replace(self.projection.query, bulk=self.bulk, purpose=self.purpose)

    async def read(self, query: Query) -> set[str]:
        """Accepts all of the query's records, and returns their ids."""
        seen: set[str] = set()
        async with self.accepting() as accept, self.connection.api.walk(query) as pages:
            async for page in pages:
                await accept(page)
                seen.update(map(itemgetter("id"), page.records))
        return seen

    async def take(self, records: list[Json], size: int) -> None:
        """Accepts records that have come without a read. `size` is roughly the bytes of their JSON."""
        for start in range(0, len(records), PAGE_SIZE):
            some = records[start : start + PAGE_SIZE]
            await self._send_differences([Page(some, "", size * len(some) // len(records))])

    async def delete(self, record_ids: Collection[str]) -> None:
        """Sends tombstones for those of the records that the destination holds."""
        self.on_deletes(record_ids)
        await self.ledger.delete(record_ids, record_tombstone, self.connection.airtable_time())

    @asynccontextmanager
    async def accepting(self) -> AsyncIterator[Callable[[Page], Awaitable[None]]]:
        """Gives a function that accepts the pages of one walk.

        In a base with private fields, sending takes a read of the schema, so several pages go together.
        """
        held: list[Page] = []

        async def accept(page: Page) -> None:
            held.append(page)
            if not self.projection.privacy.guarded or _is_enough(held):
                await self._send_differences(held)
                held.clear()

        yield accept
        await self._send_differences(held)

    async def _send_differences(self, pages: list[Page]) -> None:
        projection = self.projection
        records = [record for page in pages for record in page.records]
        if records:
            await self.ledger.read_back()
        self.watch.check_fields(records)
        hash_cells(records, projection)
        resource_id = self.ledger.binding.id
        references = self._attachments_to_copy(records)
        has_new_files = self.watch.files.locate(resource_id, references)
        updates = self._compare(records)
        self.ledger.tally.read += len(records)
        unchanged = self._unchanged(records, updates) if self.checks else []
        # An unchanged record has been sent as it is, so only a change can reveal anything.
        if (updates or has_new_files) and projection.privacy.guarded:
            # A moment ago, someone may have turned a captured field into a formula of a private one.
            await self.watch.confirm()
        if references:
            self.watch.files.want(resource_id, references)
        page_bytes = sum(page.size for page in pages)
        overhead = _DOCUMENT_BYTES + len(projection.names) * _CELL_BYTES
        if unchanged:
            await self.ledger.check(unchanged, size=page_bytes + len(unchanged) * overhead)
        if self.purpose is Purpose.SCAN:
            self.ledger.note_created_times([record for record in records if record["id"] not in updates])
        self.on_records(records, updates)
        if updates:
            self.watch.met_unknown_choice |= projection.has_unknown_choice(records)
            self.ledger.note_names(projection.names, bool(projection.resource.record_metadata))
            await self.ledger.send(updates, size=page_bytes + len(updates) * overhead)

    def _attachments_to_copy(self, records: list[Json]) -> list[AttachmentRef]:
        """A first load counts the attachments that are not copied, to warn that their links will expire."""
        projection = self.projection
        if projection.files_url:
            return list(in_records(records, projection.file_fields))
        if self.ledger.entry.health.synced_at is None and projection.resource.copy_attachments:
            own_fields = [field for field in projection.file_fields if not field.computed]
            new = (
                (record for record in records if record["id"] not in self.ledger.digests)
                if own_fields
                else ()
            )
            self.ledger.tally.expiring += sum(1 for _ in in_records(new, own_fields))
        return []

    def _unchanged(self, records: list[Json], updates: dict[str, Update]) -> list[Json]:
        documents = {}
        for record in records:
            if record["id"] not in updates:
                whole = compare(record, self.projection, None, returning=True, patches=True)
                if whole and digests_of(whole[1]) == digests_of(self.ledger.digests.get(record["id"])):
                    documents[record["id"]] = whole[0]
        return list(documents.values())

    def _compare(self, records: list[Json]) -> dict[str, Update]:
        digests = self.ledger.digests
        deleted_at = self.ledger.entry.sent.deleted_at
        updates = {}
        for record in records:
            sent = digests.get(record["id"])
            returning = sent is None and deleted_at is not None and _existed_at(record, deleted_at)
            update = compare(record, self.projection, sent, returning=returning, patches=self.patches)
            if update:
                updates[record["id"]] = update
        return updates


def _is_enough(pages: list[Page]) -> bool:
    records = sum(len(page.records) for page in pages)
    return records >= _CONFIRMED_RECORDS or sum(page.size for page in pages) >= _CONFIRMED_BYTES


def _existed_at(record: Json, time: float) -> bool:
    """Whether the record was created by then. Airtable rounds that time, so it can lie a little ahead."""
    return datetime.fromisoformat(record["createdTime"]).timestamp() <= time + 2
