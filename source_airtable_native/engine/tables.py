"""Keeps one table's binding in line with Airtable: decides whether to scan, to poll or to fetch."""

import math

from ..airtable.errors import Rejected, Unavailable
from ..airtable.formulas import PAGE_SIZE
from .connection import Connection
from .errand import Errand
from .exclusions import Exclusions
from .feed import Feed
from .inbox import Inbox
from .ledger import Ledger
from .reads import Reads, UnknownFields
from .scan import scan
from .schedule import SCHEMA_KEEP, next_refresh
from .shape import FEED_WHY, Shape, shape_of
from .state import Scan

_RESHAPES = 4
_SMALL_PAGES = 20


class TableReader:
    def __init__(
        self, connection: Connection, ledger: Ledger, feed: Feed | None, exclusions: Exclusions, as_rows: bool
    ) -> None:
        self.ledger = ledger
        self._connection = connection
        self._entry = ledger.entry
        self._resource = ledger.binding.resource
        self._shape: Shape | None = None
        self._field_ids: set[str] = set()
        self._exclusions = exclusions
        self._as_rows = as_rows
        self._feed = feed
        self._live = bool(feed) and self._entry.mode == "feed"
        self._inbox = Inbox(ledger.binding.id.split("/")[1], self._entry.position)
        if feed:
            feed.join(self._inbox, lambda: self.pages)
        else:
            self._inbox.skip_to(None)

    @property
    def pages(self) -> int:
        return max(1, math.ceil(len(self.ledger.digests) / self._resource.page_size))

    async def start(self, since: float) -> None:
        await self._reshape(since)

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._inbox)

    def due(self) -> float:
        entry = self._entry
        if entry.scan or (self._shape and entry.fingerprint != self._shape.fingerprint):
            return 0
        if entry.mode == "scan":
            return math.inf
        if entry.scanned_at is None or entry.scanned_at > self._connection.clock():
            return 0  # The host's clock was set back.
        return next_refresh(self._resource.schedule, entry.scanned_at)

    async def sync(self, since: float) -> None:
        self._live = await self._feed.refresh(since) if self._feed else False
        shape = await self._reshape(since, SCHEMA_KEEP if self._live else 0)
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
            shape = shape_of(table, self._resource, entry, self._as_rows)
            self._field_ids |= shape.field_ids
            tables = await self._connection.schema(table.base_id).get()
            self._exclusions.warn_of_leaks(entry.name, shape, tables)
        entry.mode, entry.why = ("feed", FEED_WHY) if self._live else (shape.mode, shape.why)
        if shape is not self._shape:
            self._shape = shape
            self.ledger.save(shape)
        return shape

    async def _read(self, shape: Shape) -> None:
        entry, now = self._entry, self._connection.api.client.airtable_time
        news, position = self._inbox.news(shape), self._inbox.position
        errand = Errand(news, self.ledger, now())

        outdated = news.gap or entry.fingerprint != shape.fingerprint
        resumed = False
        if entry.scan and entry.scan.done and not outdated:
            # What changed meanwhile in its finished slices is caught up with below.
            await self._scan(shape, entry.scan)
            resumed = True

        whole = outdated or (entry.mode == "scan" and not resumed)
        if plan := Scan() if whole else self._scan_due(errand.wanted):
            # These are stored with the scan's first commit. From then on the scan is owed until it ends.
            entry.scan, entry.fingerprint = plan, shape.fingerprint
            entry.cursor = now()
            entry.scanned_at = self._connection.clock()
            entry.position, entry.again, news.gap = position, sorted(errand.wanted), False
            await self._scan(shape, plan)
        elif self._live:
            reads = self._reads(shape)
            await reads.delete(errand.gone(await reads.fetch(errand.wanted)))
        else:
            await self._reads(shape).poll()
            return

        errand.finish()
        entry.position = position
        self._inbox.handled()

    def _scan_due(self, wanted: set[str]) -> Scan | None:
        digests = self.ledger.digests
        fetches = math.ceil(len(wanted) / PAGE_SIZE)
        if fetches > 1 and fetches * PAGE_SIZE >= len(digests) + sum(id not in digests for id in wanted):
            return Scan()  # It costs no more than the fetches.
        if self._entry.scan:
            return self._entry.scan
        return Scan(patches=bool(self._resource.schedule)) if self.due() <= self._connection.clock() else None

    async def _scan(self, shape: Shape, plan: Scan) -> None:
        # The full refresh of a small table is its way to see fresh changes.
        bulk = self._entry.synced_at is None or self._entry.mode != "scan" or self.pages > _SMALL_PAGES
        await scan(self._reads(shape, plan.patches, bulk), plan)
        self._entry.scan = None

    def _reads(self, shape: Shape, patches: bool = True, bulk: bool = False) -> Reads:
        return Reads(self._connection.api, self.ledger, shape, self._field_ids, patches, bulk)
