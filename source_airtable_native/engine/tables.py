"""Keeps one table's binding in line with Airtable: decides whether to scan, to poll or to fetch."""

import math

from ..airtable.errors import Rejected, Unavailable
from ..airtable.schema import Table
from .connection import Connection
from .errand import Errand
from .feed import Feed
from .inbox import Inbox
from .ledger import Ledger
from .privacy import Privacy
from .privacy_log import note_private_fields
from .read_mode import ReadMode
from .reads import OVERLAP, Reads, StaleSchema
from .scan import scan
from .schedule import SCHEMA_LIFETIME, next_refresh
from .shape import Shape, shape_of
from .state import Scan
from .strategy import Action, Facts, ScanReason, choose_mode, next_step

_RESHAPES = 4
_SMALL_PAGES = 20
_FAR_BEHIND = 100  # payloads


class TableReader:
    def __init__(
        self, connection: Connection, ledger: Ledger, feed: Feed | None, privacy: Privacy, as_rows: bool
    ) -> None:
        self.ledger = ledger
        self._connection = connection
        self._entry = ledger.entry
        self._resource = ledger.binding.resource
        self._shape: Shape | None = None
        self._field_ids: set[str] = set()
        self._privacy = privacy
        self._schema: dict[str, Table] = {}
        self._as_rows = as_rows
        self._feed = feed
        self._live = bool(feed) and self._entry.mode == ReadMode.FEED
        self._inbox = Inbox(ledger.binding.id.table_id, self._entry.position)
        if feed:
            feed.join(self._inbox, lambda: self.pages)
        else:
            self._inbox.skip_to(None)

    @property
    def pages(self) -> int:
        return max(1, math.ceil(self.ledger.pages))

    async def start(self, since: float) -> None:
        await self._reshape(since)

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._inbox)

    def due(self) -> float:
        entry = self._entry
        if entry.scan or (self._shape and self._shape.outdates(entry)):
            return 0
        if entry.mode == ReadMode.FULL_REFRESH:
            return math.inf
        if entry.scanned_at is None or entry.scanned_at > self._connection.clock():
            return 0  # The host's clock was set back.
        return next_refresh(self._resource.schedule, entry.scanned_at)

    async def sync(self, since: float) -> None:
        self._live = await self._feed.refresh(since) if self._feed else False
        stored, position = self._entry.position, self._inbox.position
        if self._entry.waiting and stored and position and position.next - stored.next > _FAR_BEHIND:
            self._entry.position = None  # Or every restart would read all those payloads again.
        shape = await self._reshape(since, SCHEMA_LIFETIME if self._live else 0)
        for _ in range(_RESHAPES):
            try:
                await self._read(shape)
                if self.ledger.tally.met_new_choice:
                    # Were it renamed before the next schema read, nothing would show that it was sent.
                    shape = await self._reshape(self._connection.clock())
                    self._entry.choices = (
                        self._entry.choices if shape.outdates(self._entry) else shape.choices
                    )
                return
            except (Rejected, StaleSchema) as error:
                stale, shape = shape, await self._reshape(self._connection.clock())
                if isinstance(error, Rejected) and shape is stale:
                    raise
        raise Unavailable("Its fields keep changing while it is read. It is read when they settle.")

    async def _reshape(self, since: float, keep: float = 0) -> Shape:
        table, self._schema = await self._connection.table(self.ledger.binding.id, since, keep)
        privacy = self._privacy.of_table(table, self._schema)
        shape, entry = self._shape, self._entry
        if not shape or shape.table != table or shape.privacy != privacy:
            shape = shape_of(table, self._resource, entry, privacy, self._as_rows)
            self._field_ids |= shape.field_ids
            note_private_fields(entry, shape, self._connection.clock())
        choice = choose_mode(self._resource, shape.cursor_field, bool(self._feed and self._feed.has_webhook))
        entry.mode = choice.mode
        entry.why = choice.why
        if shape is not self._shape:
            self._shape = shape
            self.ledger.save(shape)
        return shape

    async def _read(self, shape: Shape) -> None:
        entry, now = self._entry, self._connection.api.client.airtable_time
        news, position = self._inbox.news(shape), self._inbox.position
        errand, reads = Errand(news, self.ledger, now()), self._reads(shape)

        async def begin(plan: Scan) -> None:
            # These are stored with the scan's first commit. From then on the scan is owed until it ends.
            entry.scan, entry.fingerprint, entry.choices = plan, shape.fingerprint, shape.choices
            entry.cursor, entry.scanned_at = now(), self._connection.clock()
            entry.poll_owed |= news.gap
            entry.position, entry.again, news.gap = position, sorted(errand.wanted), False
            await self._scan(shape, plan)

        request = ScanReason.FIELDS_CHANGED if shape.outdates(entry) else None
        request = request or (ScanReason.FEED_GAP if news.gap else None)
        if not request:
            entry.choices = shape.choices
        taken: frozenset[Action] = frozenset()
        while True:
            facts = Facts(
                mode=entry.mode or ReadMode.POLL,
                taken=taken,
                scan_request=request,
                has_unfinished_scan=bool(entry.scan),
                has_finished_slices=bool(entry.scan and entry.scan.done),
                schedule_is_due=self.due() <= self._connection.clock(),
                feed_is_current=self._live,
                scan_beats_fetch=reads.scan_is_cheaper(errand.wanted),
                owes_look_back=entry.poll_owed and now() > (entry.cursor or 0) + OVERLAP,
            )
            step = next_step(facts)
            if step.action is Action.DONE:
                break
            taken |= {step.action}
            if step.reason in (ScanReason.UNFINISHED, ScanReason.SCHEDULE):
                await begin(entry.scan or Scan(patches=bool(self._resource.schedule)))
            elif step.reason:
                await begin(Scan())
            elif step.action is Action.RESUME and entry.scan:
                await self._scan(shape, entry.scan)
            elif step.action is Action.FETCH:
                await reads.delete(errand.gone(await reads.fetch(errand.wanted)))
            elif not await (reads.look_back() if self._live else reads.poll()):
                request = ScanReason.MANY_CHANGES
            elif self._live:
                entry.poll_owed = False
        if not taken & {Action.SCAN, Action.FETCH}:
            return  # What the feed has named is still to be fetched.

        errand.finish()
        entry.position = position
        self._inbox.handled()

    async def _scan(self, shape: Shape, plan: Scan) -> None:
        # The full refresh of a small table is its way to see fresh changes.
        bulk = (
            self._entry.synced_at is None
            or self._entry.mode != ReadMode.FULL_REFRESH
            or self.pages > _SMALL_PAGES
        )
        await scan(self._reads(shape, plan.patches, bulk), plan)
        self._entry.scan, self._entry.departed = None, plan.departed

    def _reads(self, shape: Shape, patches: bool = True, bulk: bool = False) -> Reads:
        return Reads(
            self._connection.api, self.ledger, shape, self._field_ids, self._confirm_schema, patches, bulk
        )

    async def _confirm_schema(self) -> None:
        _, schema = await self._connection.table(self.ledger.binding.id, self._connection.clock())
        if schema != self._schema:
            raise StaleSchema
