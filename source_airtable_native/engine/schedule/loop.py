"""Runs one binding: syncs it when it is due, and waits out its failures."""

import asyncio
import logging
import math
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from ...airtable.errors import BadToken, BudgetSpent, MonthlyCap, ReadError
from ...airtable.meter import Attempt, Meter, Purpose
from ...errors import ConnectorError, as_connector_error
from ...settings.durations import HOUR, parse_duration
from ...settings.models import DEFAULT_SCHEDULE
from ...settings.resource_id import RECORDS
from ..feed.pings import Pings
from ..progress import BindingProgress, Reading
from ..read_mode import ReadMode, ScanReason
from ..state.ledger import Ledger, Tally
from ..table.facts import scan_request, schedule_due
from .allowance import Failures, next_month, retry_delay
from .base_sizes import BaseSizes
from .budget import Budget
from .health import HealthBoard
from .notices import format_moment
from .reporting import BudgetReporter
from .timetable import Timetable, load_of

log = logging.getLogger(__name__)

_COST_MEMORY = 0.7  # The weight of earlier syncs in a binding's average cost.


class Reader(Protocol):
    """Reads one binding. `since` says which shared reads are fresh enough: those that began then or later."""

    ledger: Ledger

    async def start(self, since: float) -> None:
        """Prepares the binding at the start of a run in which no sync is due yet."""

    def stop(self) -> None:
        """Lets go of what it shares with other readers."""

    def due(self) -> float:
        """When the binding needs a sync apart from its interval, as for a scheduled scan."""

    async def sync(self, since: float) -> None:
        """Brings the destination up to date."""

    async def follow_links(self) -> None:
        """Reads the records that its entry lists as linked to a changed one."""


@dataclass(frozen=True)
class Scheduling:
    """What the loops of one capture share."""

    meter: Meter
    budget: Budget
    timetable: Timetable
    reporter: BudgetReporter
    board: HealthBoard
    sizes: BaseSizes
    once: bool
    needs_schemas: bool
    pings: Pings | None


class BindingLoop:
    """Syncs one binding again and again. Whatever goes wrong in it stops no other, except a bad token."""

    def __init__(self, reader: Reader, scheduling: Scheduling) -> None:
        self.woken = asyncio.Event()
        """Set after a ping, or when a record has changed that the binding's records link to."""
        self._pinged_since: float | None = None
        self._reader = reader
        self._ledger = reader.ledger
        self._binding = reader.ledger.binding
        self._entry = reader.ledger.entry
        self._health = reader.ledger.entry.health
        self._shared = scheduling
        self._timetable = scheduling.timetable
        self._clock = scheduling.timetable.clock
        self._not_before = -math.inf
        self._weigh()

    async def run(self, refusal: ConnectorError | None = None) -> None:
        """Runs until cancelled, or for one sync.

        `refusal` is why the destination rejected its last commits.
        """
        if refusal:
            self._note_failure(refusal, self._ledger.entry.health.failure_cost)
        elif self._due() <= self._clock():
            await self._attempt(partial(self._sync, 0.0))
        else:
            if self._shared.once:
                self._note_deferral()
            is_slowed = self._health.problem or self._timetable.intervals(self._binding.id).is_slowed
            if self._shared.needs_schemas or not (self._shared.once or is_slowed):
                await self._attempt(self._start)
        while not self._shared.once:
            self._save()
            since = await self._timetable.sleep_until(self._due, self.woken)
            if since is not None:
                await self._attempt(partial(self._sync, since))
            elif self._pinged_since is not None:
                await self._follow_ping(self._pinged_since)
            else:
                await self._follow_links()
        await self.finish()

    def progress(self) -> BindingProgress:
        """What the binding is doing. It may be called from another thread."""
        tally = self._ledger.tally
        return BindingProgress(
            id=str(self._binding.id),
            name=self._binding.name,
            reading=Reading(tally.read, tally.expected, self._clock() - tally.began) if tally.busy else None,
            last_success=self._health.synced_at,
            changes=self._shared.board.change_counts[self._binding.id],
            failures=self._shared.board.failure_counts[self._binding.id],
            is_failing=bool(self._health.problem),
        )

    def note_ping(self, since: float) -> None:
        """Has a table with the feed sync now. A read of the payloads from `since` on is fresh enough."""
        if self._entry.reading.mode is ReadMode.FEED:
            self._pinged_since = since
            self.woken.set()

    async def finish(self) -> None:
        """Ends a single run, once everything is stored and no linked record is left to read."""
        while True:
            self._save()
            await self._ledger.wait_until_stored()  # A refusal restarts the loop, so it must still run.
            if not self.woken.is_set():
                return
            await self._follow_links()

    async def _attempt(self, work: Callable[[Attempt], Awaitable[None]]) -> None:
        is_first_load = self._health.synced_at is None
        is_automatic = not self._shared.budget.limit.is_stated
        attempt = Attempt(
            is_first_load, is_exempt=is_automatic and (is_first_load or self._is_due_by_settings())
        )
        try:
            with self._shared.meter.charging(attempt):
                await work(attempt)
        except BadToken:
            raise
        except BudgetSpent as error:
            self._not_before = self._timetable.next_tick(self._clock(), HOUR)
            request = scan_request(self._entry.reading, self._binding.resource, None)
            # A new exclusion, for one, must not seem to have been applied.
            if is_first_load or request in (ScanReason.SETTINGS_CHANGED, ScanReason.RESEND):
                self._note_failure(error, cost=0)
            elif self._shared.once:
                self._shared.reporter.note_deferral(self._binding.name, next_month(self._clock()))
        except Exception as error:
            self._note_failure(as_connector_error(error), attempt.calls.total())

    async def _start(self, attempt: Attempt) -> None:
        await self._reader.start(0.0)

    async def _sync(self, since: float, attempt: Attempt) -> None:
        ledger = self._ledger
        health = self._health
        health.round_at = self._timetable.join_round(self._binding.id, since or self._clock())
        ledger.tally = Tally(busy=True, began=self._clock())
        try:
            await self._reader.sync(since)
            ledger.check_room()
            await ledger.wait_until_stored()
        finally:
            ledger.tally.busy = False
        if not attempt.is_first_load or self._binding.id.kind != RECORDS:
            cost = attempt.calls.total() - attempt.calls[Purpose.SCAN]
            memory = _COST_MEMORY if not attempt.is_first_load else 0
            health.sync_cost = round(memory * health.sync_cost + (1 - memory) * cost, 2)
        self._note_success()
        self._shared.board.change_counts[self._binding.id] += ledger.tally.sent
        has_rechecks = self._entry.feed.recheck_later or self._entry.feed.recheck_next
        if self._shared.pings and has_rechecks and self._timetable.loads[self._binding.id].is_pinged:
            self._shared.pings.look_again(self._binding.id.base_id)
        counts = {"changes": ledger.tally.sent, "calls": attempt.calls.total()}
        if attempt.is_first_load:
            extra = self._binding.log_fields("loaded", **counts)
            log.info("Loaded %s: %s in all.", self._binding.name, f"{len(ledger.digests):,}", extra=extra)
            self._shared.board.note_expiring(self._binding.name, ledger.tally.expiring)
        elif ledger.tally.sent:
            extra = self._binding.log_fields("updated", **counts)
            log.info("Updated %s: %s changed.", self._binding.name, f"{ledger.tally.sent:,}", extra=extra)

    async def _follow_ping(self, since: float) -> None:
        pings = self._shared.pings
        assert pings is not None

        async def follow(attempt: Attempt) -> None:
            attempt.is_exempt = False  # A stated interval says nothing of pings.
            try:
                await self._sync(since, attempt)
            finally:
                pings.note_cost(self._binding.id.base_id, attempt.calls.total())

        self._pinged_since = None
        if not self._health.problem and self._clock() >= self._not_before:
            await self._attempt(follow)

    async def _follow_links(self) -> None:
        async def follow(attempt: Attempt) -> None:
            await self._reader.follow_links()
            self._health.sync_cost += (1 - _COST_MEMORY) * attempt.calls.total()

        self.woken.clear()
        if not self._health.problem:
            await self._attempt(follow)

    def _note_success(self) -> None:
        health = self._health
        health.synced_at = self._clock()
        health.problem = ""
        health.problem_is_temporary = False
        health.failing_since = None
        health.failed_at = None
        health.failed_calls = 0
        health.failure_cost = 0
        self._shared.board.note_success(self._binding.id, health.synced_at)

    def _note_failure(self, error: ConnectorError, cost: int) -> None:
        health = self._health
        now = self._clock()
        self._shared.board.failure_counts[self._binding.id] += 1
        health.problem = str(error)
        health.problem_is_temporary = error.temporary
        if health.failing_since is None or health.failing_since > now:
            health.failing_since = now
        health.failed_at = now
        health.failed_calls += cost
        health.failure_cost = cost
        if isinstance(error, MonthlyCap):
            self._shared.budget.note_monthly_cap()
        self._shared.board.note_failure(self._binding.id, self._binding.name, error)
        self._weigh()
        retry_after = error.retry_after if isinstance(error, ReadError) else None
        interval = min(self._timetable.intervals(self._binding.id).sync, HOUR)
        self._not_before = max(self._timetable.next_tick(now, interval), now + (retry_after or 0))

    def _note_deferral(self) -> None:
        """A single run says what it does not read. A binding that is backing off still counts as failed."""
        due = self._due()
        if not self._health.problem:
            self._shared.reporter.note_deferral(self._binding.name, due)
            return
        error = ReadError(
            f"{self._health.problem} To save calls, it is not tried again until {format_moment(due)}, unless "
            "you name it in --resync."
        )
        error.temporary = self._health.problem_is_temporary
        self._shared.board.note_failure(self._binding.id, self._binding.name, error)

    def _due(self) -> float:
        now = self._clock()
        health = self._health
        if health.problem:
            return max(self._not_before, self._retry_time())
        if health.synced_at is None or health.synced_at > now:  # The clock may have been set back.
            return max(self._not_before, now)
        due = min(
            self._reader.due(), self._timetable.due(self._binding.id, health.synced_at, health.round_at)
        )
        if self._shared.once and self._is_due_by_settings() and not self._shared.budget.limit.is_stated:
            due = now
        return max(self._not_before, now if due == -math.inf else due)

    def _retry_time(self) -> float:
        """When the backing off after its failures ends."""
        health = self._health
        shared = self._shared
        now = self._clock()
        if health.failed_at is None or health.failing_since is None or health.failed_at > now:
            return now
        is_asked_for = self._entry.reading.scan_request is ScanReason.RESEND and self._not_before == -math.inf
        has_hope = shared.board.last_recovery(self._binding.id.base_id) > health.failed_at
        if is_asked_for or has_hope or not shared.budget.limits(self._binding.id.base_id):
            return now
        failures = Failures(health.failed_at - health.failing_since, health.failed_calls, health.failure_cost)
        part = shared.budget.balance.limit / max(1, shared.board.failing_count)
        turn = zlib.crc32(str(self._binding.id).encode()) / 2**32
        retry_at = health.failed_at + retry_delay(failures, max(1, part), turn)
        return max(now, min(retry_at, next_month(health.failed_at)))  # Budgets and caps start anew then.

    def _is_due_by_settings(self) -> bool:
        """Whether a stated interval, or a schedule other than the default, asks for a sync now."""
        resource = self._binding.resource
        now = self._clock()
        if resource.interval:
            synced_at = self._health.synced_at or -math.inf
            return not self._shared.once or now - synced_at >= 0.95 * parse_duration(resource.interval)
        has_own_schedule = self._binding.id.kind == RECORDS and resource.schedule != DEFAULT_SCHEDULE
        return has_own_schedule and schedule_due(self._entry.reading, resource, now) <= now

    def _is_pinged(self) -> bool:
        """Whether its interval is only a safeguard. A failing table follows no ping, so it needs its own."""
        pings = self._shared.pings
        if not pings or self._health.problem:
            return False
        has_feed = self._entry.reading.mode is ReadMode.FEED
        return self._binding.id.kind.is_metadata or (has_feed and pings.work(self._binding.id.base_id))

    def _weigh(self) -> None:
        resource_id = self._binding.id
        load = load_of(resource_id, self._binding.resource, self._entry)
        self._timetable.weigh(resource_id, replace(load, is_pinged=True) if self._is_pinged() else load)
        self._shared.sizes.note(self._binding.id, self._entry)

    def _save(self) -> None:
        self._weigh()
        health = self._health
        intervals = self._timetable.intervals(self._binding.id)
        stated = self._binding.resource.interval
        health.interval = max(intervals.sync, parse_duration(stated)) if stated else intervals.sync
        is_put_off = intervals.is_slowed or (health.problem and self._retry_time() > self._clock())
        due = self._due() if is_put_off else -math.inf
        health.deferred_until = due if due > self._clock() else None
        self._ledger.save()
        self._shared.reporter.note_turn(self._binding.id)
