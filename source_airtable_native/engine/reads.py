"""Reads records, by poll or by id, and passes each through the ledger."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from ..airtable import formulas
from ..airtable.api import Api, Query
from ..airtable.formulas import PAGE_SIZE
from ..airtable.responses import Json
from .documents import Change, compare
from .hashing import hash_cells
from .ledger import Ledger
from .shape import Shape

OVERLAP = 60.0
"""Stamps are rounded, and an edit can become visible a little after its stamp."""

SECOND_PASS = 3600.0
"""Airtable promises no consistency, so each window is read once more this much later."""


_CONFIRMED_TOGETHER = 1000  # records


class StaleSchema(Exception):
    """The schema has changed since the read was planned."""


@dataclass(frozen=True)
class Reads:
    api: Api
    ledger: Ledger
    shape: Shape
    field_ids: set[str]
    """The ids that records may hold without the schema being read again."""
    confirm_schema: Callable[[], Awaitable[None]]
    """Reads the schema again, and raises StaleSchema if it has changed."""
    patches: bool = True
    bulk: bool = False

    @property
    def query(self) -> Query:
        return self.shape.query.in_bulk(self.bulk)

    def scan_is_cheaper(self, record_ids: Collection[str]) -> bool:
        """Than fetching these. Outside a filter, a record costs a fetch but adds nothing to a scan."""
        fetches = math.ceil(len(record_ids) / PAGE_SIZE)
        new = 0 if self.shape.resource.filtered else sum(id not in self.ledger.digests for id in record_ids)
        return fetches > 1 and fetches >= self.ledger.pages + new / PAGE_SIZE

    @asynccontextmanager
    async def accepting(self) -> AsyncIterator[Callable[[list[Json]], Awaitable[None]]]:
        """Gives a function that takes the pages of one walk.

        In a base with private fields, sending takes a read of the schema, so several pages go together.
        """
        held: list[Json] = []

        async def take(records: list[Json]) -> None:
            held.extend(records)
            if not self.shape.privacy.guarded or len(held) >= _CONFIRMED_TOGETHER:
                await self._accept(held)
                held.clear()

        yield take
        if held:
            await self._accept(held)

    async def _accept(self, records: list[Json]) -> None:
        """Sends whatever differs from the ledger."""
        hash_cells(records, self.shape)
        entry, changes = self.ledger.entry, dict[str, Change]()
        if unknown := set().union(*(record.get("fields", ()) for record in records)) - self.field_ids:
            self.field_ids.update(unknown)
            raise StaleSchema
        for record in records:
            sent = self.ledger.digests.get(record["id"])
            returning = (
                sent is None
                and entry.deleted_at is not None
                and datetime.fromisoformat(record["createdTime"]).timestamp() <= entry.deleted_at + 2
            )
            if change := compare(record, self.shape, sent, returning=returning, patches=self.patches):
                changes[record["id"]] = change
        if changes and self.shape.privacy.guarded:
            # A moment ago, someone may have turned a captured field into a formula of a private one.
            await self.confirm_schema()
        if changes:
            entry.sent_names = sorted({*entry.sent_names, *self.shape.names()})
            entry.sent_comment_count |= bool(self.shape.resource.record_metadata)
            self.ledger.tally.met_new_choice |= self.shape.lacks_a_choice(records)
        self.ledger.tally.read += len(records)
        await self.ledger.send(changes)

    async def read(self, query: Query) -> set[str]:
        """Accepts all of the query's records, and returns their ids."""
        seen: set[str] = set()
        async with self.accepting() as accept, self.api.walk(query) as pages:
            async for page in pages:
                await accept(page.records)
                seen.update(record["id"] for record in page.records)
        return seen

    async def fetch(self, record_ids: Iterable[str]) -> set[str]:
        """Reads these records, and returns the ids of those that Airtable answered without."""
        missing = set(record_ids)
        for condition in formulas.id_batches(missing):
            missing -= await self.read(self.query.where(condition))
        return missing

    async def delete(self, record_ids: Iterable[str]) -> None:
        gone = sorted(record_id for record_id in record_ids if record_id in self.ledger.digests)
        if gone and self.shape.resource.capture_deletes:
            self.ledger.entry.deleted_at = self.api.client.airtable_time()
            # Flow gives `fields` a column only if every document holds it, a tombstone included.
            await self.ledger.delete(gone, lambda record_id: {"id": record_id, "fields": {}})

    async def poll(self) -> bool:
        """Reads what was modified since the cursor, and in the same request the window of an hour before.

        False if it gave up, because a scan is cheaper.
        """
        entry, now = self.ledger.entry, self.api.client.airtable_time()
        assert entry.cursor is not None, "a scan comes first"
        modified = formulas.modified_time(self.shape.cursor_field.id)
        condition = formulas.any_of(
            formulas.after(modified, entry.cursor - OVERLAP),
            formulas.all_of(
                formulas.after(modified, entry.cursor - SECOND_PASS - 1),
                formulas.before(modified, now - SECOND_PASS + 1),
            ),
        )
        if done := await self._read_modified(condition):
            entry.cursor = now
        return done

    async def look_back(self) -> bool:
        """Reads what was modified just before the cursor, and leaves the cursor. False as for a poll."""
        cursor, modified = self.ledger.entry.cursor or 0, formulas.modified_time(self.shape.cursor_field.id)
        window = formulas.after(modified, cursor - OVERLAP), formulas.before(modified, cursor + 2)
        return await self._read_modified(formulas.all_of(*window))

    async def _read_modified(self, condition: str) -> bool:
        if self.shape.resource.filtered:
            # Within the filter, a poll could not see the records that have left it.
            ids: list[str] = []
            async with self.api.walk(self.shape.ids_only(self.query.unfiltered()).where(condition)) as pages:
                async for page in pages:
                    ids += [record["id"] for record in page.records]
                    if self.scan_is_cheaper(ids):
                        return False
            await self.delete(await self.fetch(ids))
        else:
            await self.read(self.query.where(condition))
        return True
