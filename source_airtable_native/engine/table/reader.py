"""Keeps one table's binding in line with Airtable, by taking the steps that the strategy chooses."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...airtable.api import READ_LAG
from ...airtable.errors import Rejected, Unavailable
from ...airtable.formulas import PAGE_SIZE
from ...airtable.meter import Purpose
from ...airtable.responses import Json
from ...settings.filters import reads_clock
from ..connection import Connection
from ..feed.feed import Feed
from ..feed.pending import PendingChanges
from ..read_mode import ScanReason
from ..schedule.intervals import next_refresh, schema_lifetime
from ..schedule.notices import DEFERRED_SCAN_NOTICE
from ..schedule.policy import Intervals
from ..schedule.timetable import Timetable
from ..state.ledger import Ledger, Tally, Update
from ..state.model import Scan
from .facts import scan_request, schedule_due, stored_facts
from .fetch import fetch, scan_beats_fetch
from .fingerprint import hash_settings
from .intake import Intake
from .links import Links
from .poll import WHOLE_POLLS, WHOLE_POLLS_NOTICE, TooManyChanges, look_back, poll
from .projection import Projection
from .rechecks import Rechecks
from .scan import scan
from .schema_watch import MOST_SCHEMA_CHANGES, UNSETTLED_SCHEMA, SchemaWatch, StaleSchema
from .strategy import Action, Facts, Step, choose_mode, next_step

log = logging.getLogger(__name__)

_SMALL_TABLE_PAGES = 20
_REASONS_TO_RESEND = (ScanReason.RESEND, ScanReason.SETTINGS_CHANGED, ScanReason.FIELDS_CHANGED)


class TableReader:
    """The `Reader` of a table's records. It does one thing at a time, so no read overwrites a newer one."""

    def __init__(
        self,
        connection: Connection,
        ledger: Ledger,
        watch: SchemaWatch,
        feed: Feed | None,
        timetable: Timetable,
        links: Links,
    ) -> None:
        self.ledger = ledger
        self._connection = connection
        self._watch = watch
        self._feed = feed
        self._timetable = timetable
        self._links = links
        self._clock_fields: frozenset[str] = frozenset()
        self._feed_is_current = False
        self._is_resending = False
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
        """The calls for one scan."""
        return max(1, math.ceil(self.ledger.pages))

    async def start(self, since: float) -> None:
        await self._project(since)

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._pending)

    def due(self) -> float:
        request = scan_request(self._reading, self._resource, self._watch.projection)
        must_scan = request and (not request.can_wait or self._affords_scan())
        if must_scan or self._reading.scan:
            return -math.inf
        return schedule_due(self._reading, self._resource, self._connection.clock(), self._intervals().scan)

    async def follow_links(self) -> None:
        if self._reading.linked and self._reading.scanned_at is not None:
            await self._with_fresh_schema(await self._project(0), self._fetch_linked)

    async def sync(self, since: float) -> None:
        may_wait = not self._timetable.is_single_run and self.due() > self._connection.clock()
        self._feed_is_current = await self._feed.refresh(since, may_wait=may_wait) if self._feed else False
        if self.ledger.entry.health.problem:
            self._rechecks.abandon_backlog()
        is_pinged = self._timetable.loads[self.ledger.binding.id].is_pinged
        intervals = self._intervals()
        lifetime = schema_lifetime(intervals.sync, is_slowed=intervals.is_slowed, is_pinged=is_pinged)
        projection = await self._project(since, lifetime if self._feed_is_current else 0)
        await self._with_fresh_schema(projection, self._take_steps)

    def _intervals(self) -> Intervals:
        return self._timetable.intervals(self.ledger.binding.id)

    def _affords_scan(self) -> bool:
        return self._timetable.affords_scan(self.ledger.binding.id)

    async def _with_fresh_schema(
        self, projection: Projection, read: Callable[[Intake], Awaitable[None]]
    ) -> None:
        """Reads under a projection, and again under a new one if the schema turns out to have changed."""
        for _ in range(MOST_SCHEMA_CHANGES):
            try:
                await read(Intake(self._connection, self.ledger, self._watch, projection, self._announce))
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
        raise Unavailable(UNSETTLED_SCHEMA)

    async def _project(self, since: float, lifetime: float = 0) -> Projection:
        projection = await self._watch.refresh(since, lifetime)
        choice = choose_mode(
            self._resource, projection.cursor_field, bool(self._feed and self._feed.has_webhook)
        )
        self._reading.mode = choice.mode
        self._reading.why = choice.why
        self._clock_fields = self._links.of_base(projection.table.base_id, self._watch.schema).clock_fields
        self._reading.reads_clock = bool(self._clock_fields & projection.field_ids) or reads_clock(
            self._resource.filter_by_formula or ""
        )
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

    def _announce(self, records: list[Json], updates: dict[str, Update]) -> None:
        # A first load changes nothing in Airtable, and a resend only repeats.
        if self.ledger.entry.health.synced_at is not None and not self._is_resending:
            self._links.announce(self.ledger, records, updates)

    async def _take_steps(self, intake: Intake) -> None:
        projection = intake.projection
        await self._rechecks.begin(projection, self._clock_fields, self._connection.airtable_time())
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
        if self._rechecks.has_gap:
            self._reading.request_scan(ScanReason.FEED_GAP)  # The budget has deferred it.
        is_owed_scan = scan_request(self._reading, self._resource, projection) is not None
        if is_owed_scan and Action.SCAN not in taken and not self._reading.scan_is_deferred:
            log.info("%s: %s", self.ledger.binding.name, DEFERRED_SCAN_NOTICE)
        self._reading.scan_is_deferred = is_owed_scan and Action.SCAN not in taken
        # After a poll alone, the records that the feed has named are still to be fetched.
        if taken & {Action.SCAN, Action.FETCH}:
            self._rechecks.finish()
        await self._fetch_linked(intake)

    async def _fetch_linked(self, intake: Intake) -> None:
        """Reads the records whose lookups may have changed.

        More can be listed meanwhile, as by a self-link.
        """
        while linked := set(self._reading.linked):
            listed_before = self._reading.linked
            missing = await fetch(intake, linked - self._rechecks.recomputed)
            if self._resource.filtered:
                await intake.delete(missing)
            if self._reading.linked is listed_before:
                self._reading.linked = []

    def _facts(self, projection: Projection, taken: set[Action]) -> Facts:
        facts = stored_facts(self._reading, projection, self._intervals(), self._connection.clock())
        look_back_time = (self._reading.cursor or 0) + READ_LAG
        is_scan_wanted = facts.scan_request or self._rechecks.has_gap
        return replace(
            facts,
            taken=frozenset(taken),
            affords_scan=not is_scan_wanted or self._affords_scan(),
            has_feed_gap=self._rechecks.has_gap,
            feed_is_current=self._feed_is_current,
            scan_beats_fetch=scan_beats_fetch(self.ledger, self._rechecks.wanted),
            owes_look_back=self._rechecks.owes_look_back
            and self._connection.airtable_time() > look_back_time,
        )

    async def _begin_scan(self, intake: Intake, reason: ScanReason) -> None:
        is_routine = reason is ScanReason.FULL_REFRESH
        level = logging.DEBUG if is_routine else logging.INFO
        log.log(
            level,
            "Scanning %s, because %s.",
            self.ledger.binding.name,
            reason.value,
            extra=self.ledger.binding.log_fields("scanning", reason=reason.name.lower()),
        )
        # These are stored with the scan's first commit. From then on the scan is owed until it ends.
        reading = self._reading
        if reason is not ScanReason.UNFINISHED:
            patches = reason is not ScanReason.SCHEDULE or bool(self._resource.schedule)
            reading.scan = Scan(patches=patches, checks=self._begin_check(reason))
        self._is_resending = reason in _REASONS_TO_RESEND
        reading.scan_request = None
        reading.linked = []
        reading.settings = hash_settings(self._resource)
        reading.files_url = intake.projection.files_hash
        reading.fingerprint = intake.projection.fingerprint.fields
        reading.choices = intake.projection.fingerprint.choices
        reading.cursor = self._connection.airtable_time()
        reading.scanned_at = self._connection.clock()
        self._rechecks.note_scan()
        # The full refresh of a small table is its way to see fresh changes, so it does not give way.
        await self._finish_scan(intake, bulk=not is_routine or self.pages > _SMALL_TABLE_PAGES)

    def _begin_check(self, reason: ScanReason) -> bool:
        """Whether a scan checks the destination's rows. Of the full refreshes, one does for each firing."""
        if not self._watch.form.checks_rows:
            return False
        now = self._connection.clock()
        checked_at = self._reading.checked_at
        was_interrupted = self._reading.scan and self._reading.scan.checks
        may_skip = reason is ScanReason.FULL_REFRESH and not was_interrupted
        if may_skip and checked_at and checked_at <= now < next_refresh(self._resource.schedule, checked_at):
            return False
        self._reading.checked_at = now
        return reason is not ScanReason.FIRST_LOAD

    async def _finish_scan(self, intake: Intake, bulk: bool) -> None:
        progress = self._reading.scan
        assert progress is not None
        intake = replace(intake, patches=progress.patches, checks=progress.checks)
        await scan(replace(intake, bulk=bulk, purpose=Purpose.SCAN), progress)
        self._reading.scan = None
        if progress.checks:
            self.ledger.end_check()
        self._reading.departed = progress.departed
        self._reading.records = len(self.ledger.digests) - progress.departed
        self._is_resending = False

    async def _poll(self, intake: Intake) -> None:
        cursor = self._reading.cursor
        assert cursor is not None, "a scan comes first"
        now = self._connection.airtable_time()
        try:
            if self._feed_is_current and not self._rechecks.has_gap:
                await look_back(intake, cursor)
                self._rechecks.note_look_back()
            else:
                before = replace(self.ledger.tally)
                await poll(intake, cursor, now)
                self._reading.cursor = now
                if now - cursor > READ_LAG:
                    self._note_poll_size(before)
        except TooManyChanges:
            self._rechecks.note_look_back()
            self._reading.request_scan(ScanReason.MANY_CHANGES)

    def _note_poll_size(self, before: Tally) -> None:
        """Warns when polls keep returning the whole table. `before` is the tally before the last."""
        read = self.ledger.tally.read - before.read
        changed = self.ledger.tally.sent - before.sent
        is_whole = read > PAGE_SIZE and read >= 0.9 * len(self.ledger.digests) and changed < read / 2
        self._reading.whole_polls = min(self._reading.whole_polls + 1, WHOLE_POLLS + 1) if is_whole else 0
        if self._reading.whole_polls == WHOLE_POLLS:
            log.warning("%s: %s", self.ledger.binding.name, WHOLE_POLLS_NOTICE)
