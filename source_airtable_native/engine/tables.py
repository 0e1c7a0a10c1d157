"""Keeps one table's binding in line with Airtable: decides whether to scan, to poll or to fetch."""

import math

from ..airtable.api import PAGE_SIZE
from ..airtable.errors import Rejected, Unavailable
from .connection import Connection
from .feed import Feed
from .inbox import Inbox, News
from .ledger import Ledger
from .reads import Reads, UnknownFields
from .scan import scan
from .schedule import SCHEMA_KEEP, next_refresh
from .shape import FEED_WHY, Shape, shape_of
from .state import Scan

_RESHAPES = 4


class TableReader:
    def __init__(self, connection: Connection, ledger: Ledger, feed: Feed | None) -> None:
        self.ledger = ledger
        self._connection = connection
        self._entry = ledger.entry
        self._resource = ledger.binding.resource
        self._shape: Shape | None = None
        self._field_ids: set[str] = set()
        self._feed = feed
        self._live = bool(feed) and self._entry.mode == "feed"
        self._inbox = Inbox(ledger.binding.id.split("/")[1], self._entry.position)
        if feed:
            feed.join(self._inbox, lambda: self.pages)
        else:
            self._inbox.skip_to(None)

    @property
    def pages(self) -> int:
        return max(1, math.ceil(len(self.ledger.digests) / PAGE_SIZE))

    async def start(self, since: float) -> None:
        await self._reshape(since)

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._inbox)

    def due(self) -> float:
        entry = self._entry
        if not self._shape or entry.scan or entry.fingerprint != self._shape.fingerprint:
            return 0
        if entry.mode == "scan":
            return math.inf
        if entry.scanned_at is None or entry.scanned_at > self._connection.clock():
            return 0  # The host's clock was set back.
        return next_refresh(self._resource.schedule, entry.scanned_at)

    async def sync(self, since: float) -> None:
        self._live = await self._feed.refresh(since) if self._feed else False
        # A gap can hide changes to the schema too.
        shape = await self._reshape(since, SCHEMA_KEEP if self._live and not self._inbox.gap else 0)
        for _ in range(_RESHAPES):
            try:
                return await self._read(shape)
            except (Rejected, UnknownFields) as error:
                stale, shape = shape, await self._reshape(self._connection.clock())
                if isinstance(error, Rejected) and shape is stale:
                    raise
        raise Unavailable("Its fields keep changing while it is read. It is read when they settle.")

    async def _reshape(self, since: float, keep: float = 0) -> Shape:
        table = await self._connection.table(self.ledger.binding.id, since, keep)
        shape, entry = self._shape, self._entry
        if not shape or shape.table != table:
            shape = shape_of(table, self._resource, entry)
            self._field_ids |= shape.field_ids
        entry.mode, entry.why = ("feed", FEED_WHY) if self._live else (shape.mode, shape.why)
        if shape is not self._shape:
            self._shape = shape
            self.ledger.save(shape)
        return shape

    async def _read(self, shape: Shape) -> None:
        entry, digests = self._entry, self.ledger.digests
        news, position = self._inbox.news(shape), self._inbox.position
        before = {record_id: digests.get(record_id) for record_id in news.named}
        wanted = {*entry.again, *(id for id in news.named if id in digests or id not in news.destroyed)}

        if plan := self._scan_needed(shape, news, wanted):
            # These are stored with the scan's first commit. From then on the scan is owed until it ends.
            entry.scan, entry.fingerprint = plan, shape.fingerprint
            entry.cursor = self._connection.api.client.airtable_time()
            entry.scanned_at = self._connection.clock()
            entry.position, entry.again, news.gap = position, sorted(wanted), False
            await scan(self._reads(shape, plan.patches))
            entry.scan = None
        elif self._live:
            reads = self._reads(shape)
            missing = await reads.fetch(wanted)
            await reads.delete(id for id in missing if id in news.destroyed or id not in news.named)
        else:
            await self._reads(shape).poll()
            return

        # A payload can run ahead of the records, so what did not show its change is read once more.
        entry.again = sorted(
            id
            for id in news.named
            if (id in digests if id in news.destroyed else digests.get(id) == before[id])
        )
        entry.position = position
        self._inbox.handled()

    def _scan_needed(self, shape: Shape, news: News, wanted: set[str]) -> Scan | None:
        entry, digests = self._entry, self.ledger.digests
        fetches = math.ceil(len(wanted) / PAGE_SIZE)
        cheaper = fetches > 1 and fetches * PAGE_SIZE >= len(digests) + sum(
            id not in digests for id in wanted
        )
        if news.gap or cheaper or entry.fingerprint != shape.fingerprint or entry.mode == "scan":
            return Scan()
        if entry.scan:
            return entry.scan
        return Scan(patches=bool(self._resource.schedule)) if self.due() <= self._connection.clock() else None

    def _reads(self, shape: Shape, patches: bool = True) -> Reads:
        return Reads(self._connection.api, self.ledger, shape, self._field_ids, patches)
