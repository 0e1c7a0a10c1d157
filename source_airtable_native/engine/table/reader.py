"""Keeps one table's binding in line with Airtable, by taking the steps that the strategy chooses."""

import logging
import math
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial

from ...airtable.api import READ_LAG
from ...airtable.errors import Rejected, Unavailable
from ...airtable.meter import Purpose
from ...airtable.responses import Json
from ...settings.filters import reads_clock
from ...settings.schedules import next_refresh
from ..connection import Connection
from ..feed.feed import Feed
from ..feed.pending import ChangedRecords, PendingChanges
from ..read_mode import ReadMode, ScanReason
from ..state.ledger import Ledger, Update
from ..state.model import Scan
from ..turn import Turn
from .facts import can_rest, scan_request, stored_facts
from .feed_cells import FeedCells
from .fetch import fetch, scan_beats_fetch
from .fingerprint import hash_settings
from .intake import Intake
from .links import Links
from .poll import TooManyChanges, look_back, note_poll_size, poll
from .projection import Projection
from .rechecks import Rechecks
from .scan import scan
from .schema_watch import MOST_SCHEMA_CHANGES, UNSETTLED_SCHEMA, SchemaWatch, StaleSchema
from .strategy import Action, Facts, Step, choose_mode, next_step

log = logging.getLogger(__name__)

_SMALL_TABLE_PAGES = 20
_REASONS_TO_RESEND = (ScanReason.RESEND, ScanReason.SETTINGS_CHANGED, ScanReason.FIELDS_CHANGED)
_ROUTINE_REASONS = (ScanReason.SCHEDULE, ScanReason.MANY_CHANGES, ScanReason.UNFINISHED)
_NO_CELLS = "its base's webhook is one without cells, and a new one needs a free slot and the Creator role"


class TableReader:
    """The `Reader` of a table's records. It does one thing at a time, so no read overwrites a newer one."""

    def __init__(
        self,
        connection: Connection,
        ledger: Ledger,
        watch: SchemaWatch,
        feed: Feed | None,
        links: Links,
        cells: FeedCells,
        why_fetched: str,
    ) -> None:
        """`why_fetched` says why the table can never take its cells from the feed, if it cannot."""
        self._cells = cells
        self._why_fetched = why_fetched
        self.ledger = ledger
        self._connection = connection
        self._watch = watch
        self._feed = feed
        self._links = links
        self._clock_fields: frozenset[str] = frozenset()
        self._feed_is_current = False
        self._is_resending = False
        self._newly_linked: set[str] = set()
        self._resource = ledger.binding.resource
        self._reading = ledger.entry.reading
        self._pending = PendingChanges(
            ledger.binding.id.table_id, ledger.entry.feed.position, keeps_cells=not why_fetched
        )
        self._rechecks = Rechecks(self._pending, ledger)
        if feed:
            feed.join(self._pending, lambda: self.pages)
        else:
            self._pending.skip_to(None)

    @property
    def pages(self) -> int:
        """The calls for one scan."""
        return max(1, math.ceil(self.ledger.pages))

    async def start(self) -> None:
        self._remember_owed_scan(await self._project(0))

    def stop(self) -> None:
        if self._feed:
            self._feed.leave(self._pending)

    def note_linked(self, record_ids: Collection[str]) -> None:
        self._newly_linked.update(record_ids)
        self._reading.linked = sorted({*self._reading.linked, *record_ids})
        self.ledger.save()

    async def follow_links(self) -> None:
        if self._reading.linked and self._reading.scanned_at is not None:
            await self._with_fresh_schema(await self._project(0), self._fetch_linked)

    async def sync(self, turn: Turn) -> None:
        self._is_resending = False
        self._feed_is_current = (
            await self._feed.refresh(turn.since, may_wait=turn.may_wait) if self._feed else False
        )
        if self.ledger.entry.health.problem:
            self._rechecks.abandon_backlog()
        elif (
            self._feed_is_current and self._rechecks.is_idle and can_rest(self._reading, self._resource, turn)
        ):
            self._rechecks.pass_over()
            return
        projection = await self._project(turn.since, turn.schema_lifetime if self._feed_is_current else 0)
        await self._with_fresh_schema(projection, partial(self._take_steps, turn))
        if turn.settings_hash:
            self._reading.schema_read_at = turn.began_at
            self._reading.schema_read_for = turn.settings_hash

    async def _with_fresh_schema(
        self, projection: Projection, read: Callable[[Intake], Awaitable[None]]
    ) -> None:
        """Reads under a projection, and again under a new one if the schema turns out to have changed."""
        for _ in range(MOST_SCHEMA_CHANGES):
            try:
                intake = Intake(self._connection, self.ledger, self._watch, projection)
                await read(
                    replace(intake, on_records=self._note_read, on_deletes=self._cells.note_overwritten)
                )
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

    def _note_read(self, records: list[Json], updates: dict[str, Update]) -> None:
        if self._reading.mode is ReadMode.FEED and not self._why_fetched:
            self._cells.note_read(records, updates, self._connection.airtable_time())
        self._announce({}, records, updates)

    def _announce(
        self, changed_fields: dict[str, frozenset[str]], records: list[Json], updates: dict[str, Update]
    ) -> None:
        # A first load changes nothing in Airtable, and a resend only repeats.
        if updates and self.ledger.entry.health.synced_at is not None and not self._is_resending:
            self._links.announce(self.ledger, records, updates, changed_fields)

    async def _take_from_payloads(self, intake: Intake, changed: ChangedRecords) -> None:
        """Sends the changes that need no fetch. It takes none while a scan is owed."""
        has_cells = self._feed and self._feed.has_cells
        obstacle = self._why_fetched or ("" if has_cells else _NO_CELLS)
        self._cells.note_obstacle(obstacle if self._reading.mode is ReadMode.FEED else "")
        if obstacle:
            return
        projection = intake.projection
        owes_scan = (
            changed.has_gap or self._reading.scan or scan_request(self._reading, self._resource, projection)
        )
        await self._cells.take(
            Intake(self._connection, self.ledger, self._watch, projection),
            changed,
            self._announce,
            clock_fields=self._clock_fields,
            may_take=self._feed_is_current and not owes_scan,
            feed_time=self._rechecks.feed_time,
        )

    async def _fetch(self, intake: Intake, record_ids: set[str]) -> set[str]:
        self._cells.note_fetch(record_ids)
        return await fetch(intake, record_ids)

    async def _take_steps(self, turn: Turn, intake: Intake) -> None:
        projection = intake.projection
        await self._take_from_payloads(intake, await self._rechecks.collect(projection, self._clock_fields))
        self._rechecks.begin(self._connection.airtable_time())
        taken: set[Action] = set()
        is_deferred = False
        while True:
            facts = self._facts(projection, taken)
            step = next_step(facts)
            if step.is_scan and (is_deferred or not turn.may_scan()):
                step = next_step(replace(facts, affords_scan=False))
                is_deferred = not step.is_scan
            taken.add(step.action)
            if step.is_scan or step.action is Action.POLL:
                self._cells.note_fetch(None)
            match step:
                case Step(Action.SCAN, ScanReason() as reason):
                    await self._begin_scan(intake, reason)
                case Step(Action.RESUME):
                    log.info("Resuming the scan of %s.", self.ledger.binding.name)
                    await self._finish_scan(intake, bulk=True)
                case Step(Action.FETCH):
                    missing = await self._fetch(intake, self._rechecks.wanted)
                    await intake.delete(self._rechecks.confirmed_gone(missing))
                case Step(Action.POLL):
                    await self._poll(intake)
                case _:
                    break
        if self._rechecks.has_gap:
            self._reading.request_scan(ScanReason.FEED_GAP)  # The budget has deferred it.
        self._remember_owed_scan(projection)
        self._reading.scan_is_deferred = is_deferred
        self._count_records(turn, taken)
        # After a poll alone, the records that the feed has named are still to be fetched.
        if taken & {Action.SCAN, Action.FETCH}:
            self._rechecks.finish()
        await self._fetch_linked(intake)

    def _count_records(self, turn: Turn, taken: set[Action]) -> None:
        """Notes the table's size, if this sync has brought its deletes as well as its new records."""
        reading = self._reading
        is_whole = reading.fingerprint and not reading.scan
        follows_deletes = reading.mode is ReadMode.FEED and self._resource.capture_deletes
        if Action.SCAN in taken or (is_whole and follows_deletes and Action.FETCH in taken):
            reading.records = self.ledger.entry.size - reading.departed
            reading.counted_at = turn.began_at

    def _remember_owed_scan(self, projection: Projection) -> None:
        """Stores a need for a scan that only the schema shows, so that the schedule sees it too."""
        if reason := scan_request(self._reading, self._resource, projection):
            self._reading.request_scan(reason)

    async def _fetch_linked(self, intake: Intake) -> None:
        """Reads the records whose lookups may have changed, and then those that were listed meanwhile."""
        while linked := set(self._reading.linked):
            self._newly_linked.clear()
            missing = await self._fetch(intake, linked - self._rechecks.recomputed)
            if self._resource.filtered:
                await intake.delete(missing)
            self._reading.linked = sorted(self._newly_linked)

    def _facts(self, projection: Projection, taken: set[Action]) -> Facts:
        facts = stored_facts(self._reading, projection, self._connection.clock())
        look_back_time = (self._reading.cursor or 0) + READ_LAG
        return replace(
            facts,
            taken=frozenset(taken),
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
        if reading.mode is ReadMode.FEED and not self._why_fetched:
            self._cells.note_scan(intake.projection, is_routine=reason in _ROUTINE_REASONS)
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
        self._cells.note_scan_end()
        if progress.checks:
            self.ledger.end_check()
        self._reading.departed = progress.departed
        self._reading.records = self.ledger.entry.size - progress.departed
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
                    note_poll_size(self.ledger, before)
        except TooManyChanges:
            self._rechecks.note_look_back()
            self._reading.request_scan(ScanReason.MANY_CHANGES)
