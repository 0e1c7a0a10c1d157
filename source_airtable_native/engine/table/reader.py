"""Keeps one table's binding in line with Airtable, by taking the steps that the strategy chooses."""

import logging
import math
from dataclasses import replace

from ...airtable.errors import Rejected, Unavailable
from ..connection import Connection
from ..feed.feed import Feed
from ..feed.pending import PendingChanges
from ..feed.rechecks import Rechecks
from ..schedule.intervals import SCHEMA_LIFETIME
from ..state.ledger import Ledger
from ..state.model import Scan
from .facts import scan_request, schedule_due, stored_facts
from .fetch import fetch, scan_beats_fetch
from .intake import Intake
from .poll import OVERLAP, TooManyChanges, look_back, poll
from .projection import Projection
from .scan import scan
from .schema_watch import SchemaWatch, StaleSchema
from .strategy import Action, Facts, ScanReason, Step, choose_mode, next_step

log = logging.getLogger(__name__)

_MOST_SCHEMA_CHANGES = 4
_SMALL_TABLE_PAGES = 20


class TableReader:
    """The `Reader` of a table's records. It does one thing at a time, so no read overwrites a newer one."""

    def __init__(self, connection: Connection, ledger: Ledger, watch: SchemaWatch, feed: Feed | None) -> None:
        self.ledger = ledger
        self._connection = connection
        self._watch = watch
        self._feed = feed
        self._feed_is_current = False
        self._resource = ledger.binding.resource
        self._reading = ledger.entry.reading
        self._pending = PendingChanges(ledger.binding.id.table_id, ledger.entry.feed.position)
        self._rechecks = Rechecks(self._pending, ledger)
        if feed:
            feed.join(self._pending, lambda: self.pages)
        else:
            self._pending.skip_to(None)

    @property
    def pages(self) -> int:
        return max(1, math.ceil(self.ledger.pages))

    async def start(self, since: float) -> None:
        await self._project(since)

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._pending)

    def due(self) -> float:
        projection = self._watch.projection
        if self._reading.scan or (projection and scan_request(self._reading, projection)):
            return -math.inf
        return schedule_due(self._reading, self._resource, self._connection.clock())

    async def sync(self, since: float) -> None:
        self._feed_is_current = await self._feed.refresh(since) if self._feed else False
        if self.ledger.entry.health.problem:
            self._rechecks.abandon_backlog()
        projection = await self._project(since, SCHEMA_LIFETIME if self._feed_is_current else 0)
        for _ in range(_MOST_SCHEMA_CHANGES):
            try:
                await self._take_steps(projection)
                await self._learn_new_choices()
                return
            except StaleSchema:
                projection = await self._project(self._connection.clock())
            except Rejected:
                # Airtable rejects a request that names a field which has been deleted.
                rejected = projection
                projection = await self._project(self._connection.clock())
                if projection is rejected:
                    raise
        raise Unavailable("Its fields keep changing while it is read. It is read when they settle.")

    async def _project(self, since: float, lifetime: float = 0) -> Projection:
        projection = await self._watch.refresh(since, lifetime)
        choice = choose_mode(
            self._resource, projection.cursor_field, bool(self._feed and self._feed.has_webhook)
        )
        self._reading.mode = choice.mode
        self._reading.why = choice.why
        self._note_choices(projection)
        return projection

    def _note_choices(self, projection: Projection) -> None:
        """Remembers the select choices that were added, so that a later rename of one is detected."""
        if not projection.fingerprint.outdates(self._reading):
            self._reading.choices = projection.fingerprint.choices

    async def _learn_new_choices(self) -> None:
        """If a record used an unknown select choice, reads the schema now, before that can be renamed."""
        if self._watch.met_unknown_choice:
            await self._project(self._connection.clock())

    async def _take_steps(self, projection: Projection) -> None:
        intake = Intake(self._connection, self.ledger, self._watch, projection)
        self._rechecks.begin(projection, self._connection.airtable_time())
        taken: set[Action] = set()
        while True:
            step = next_step(self._facts(projection, taken))
            taken.add(step.action)
            match step:
                case Step(Action.SCAN, ScanReason() as reason):
                    await self._begin_scan(intake, reason)
                case Step(Action.RESUME):
                    log.info("Resuming the scan of %s.", self.ledger.binding.name)
                    await self._finish_scan(intake, bulk=True)
                case Step(Action.FETCH):
                    missing = await fetch(intake, self._rechecks.wanted)
                    await intake.delete(self._rechecks.confirmed_gone(missing))
                case Step(Action.POLL):
                    await self._poll(intake)
                case _:
                    break
        # After a poll alone, the records that the feed has named are still to be fetched.
        if taken & {Action.SCAN, Action.FETCH}:
            self._rechecks.finish()

    def _facts(self, projection: Projection, taken: set[Action]) -> Facts:
        facts = stored_facts(self._reading, projection, self._connection.clock())
        look_back_time = (self._reading.cursor or 0) + OVERLAP
        return replace(
            facts,
            taken=frozenset(taken),
            scan_request=facts.scan_request or (ScanReason.FEED_GAP if self._rechecks.has_gap else None),
            feed_is_current=self._feed_is_current,
            scan_beats_fetch=scan_beats_fetch(self.ledger, self._rechecks.wanted),
            owes_look_back=self._rechecks.owes_look_back
            and self._connection.airtable_time() > look_back_time,
        )

    async def _begin_scan(self, intake: Intake, reason: ScanReason) -> None:
        is_routine = reason is ScanReason.FULL_REFRESH
        level = logging.DEBUG if is_routine else logging.INFO
        log.log(level, "Scanning %s, because %s.", self.ledger.binding.name, reason.value)
        # These are stored with the scan's first commit. From then on the scan is owed until it ends.
        reading = self._reading
        if reason is not ScanReason.UNFINISHED:
            reading.scan = Scan(patches=reason is not ScanReason.SCHEDULE or bool(self._resource.schedule))
        reading.scan_request = None
        reading.fingerprint = intake.projection.fingerprint.fields
        reading.choices = intake.projection.fingerprint.choices
        reading.cursor = self._connection.airtable_time()
        reading.scanned_at = self._connection.clock()
        self._rechecks.note_scan()
        # The full refresh of a small table is its way to see fresh changes, so it does not give way.
        await self._finish_scan(intake, bulk=not is_routine or self.pages > _SMALL_TABLE_PAGES)

    async def _finish_scan(self, intake: Intake, bulk: bool) -> None:
        progress = self._reading.scan
        assert progress is not None
        await scan(replace(intake, patches=progress.patches, bulk=bulk), progress)
        self._reading.scan = None
        self._reading.departed = progress.departed

    async def _poll(self, intake: Intake) -> None:
        cursor = self._reading.cursor
        assert cursor is not None, "a scan comes first"
        now = self._connection.airtable_time()
        try:
            if self._feed_is_current:
                await look_back(intake, cursor)
                self._rechecks.note_look_back()
            else:
                await poll(intake, cursor, now)
                self._reading.cursor = now
        except TooManyChanges:
            self._rechecks.note_look_back()
            self._reading.request_scan(ScanReason.MANY_CHANGES)
