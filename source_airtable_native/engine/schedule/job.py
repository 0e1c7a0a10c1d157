"""Runs the syncs of one binding, or the searches for new tables, and notes how they went."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from ...airtable.errors import BadToken, BudgetSpent, MonthlyCap, ReadError
from ...airtable.meter import Attempt, Lane, Meter
from ...errors import ConnectorError, as_connector_error
from ...settings.durations import DAY, MINUTE
from ..budget.gate import refusal_notice
from ..health import HealthBoard
from ..read_mode import ReadMode
from ..turn import Task, Turn
from .demand import unaffordable_notice
from .timetable import Booking, Request
from .timing import Timing
from .workspaces import Workspaces

Work = Callable[[], Awaitable[None]]

_COST_MEMORY = 0.7  # The weight of earlier syncs in a binding's average cost.


@dataclass(frozen=True)
class Scheduling:
    """What the jobs of one capture share."""

    meter: Meter
    board: HealthBoard
    workspaces: Workspaces
    needs_schemas: bool
    """Whether every table must announce its schema at the start, even if the budget defers it."""
    settings_hash: str


class Job:
    """A task that is done again and again. Whatever goes wrong in it stops no other, except a bad token."""

    def __init__(self, task: Task, timing: Timing, shared: Scheduling) -> None:
        self.task = task
        self.timing = timing
        self.health = timing.entry.health
        self.attempt = Attempt()
        """The work that is under way, or was last."""
        self.has_links_to_follow = False
        self._shared = shared
        self._run = timing.run
        self._request: Request | None = None
        self._has_started = False
        self._is_held_back = True
        """Whether this run has yet to read all of its changes."""
        if self.health.synced_at is None:
            self.health.added_at = min(self.health.added_at or math.inf, self._run.clock())
        if self.health.problem:
            self._run.failure_costs[timing.key] = self.health.failure_cost

    def request(self, is_busy: bool = False) -> Request:
        """What it wants to do next. While it is busy, the calls that it still needs stay in line."""
        request = self._request = self._request or self.timing.request()
        if not is_busy:
            return request
        read = replace(request.read, calls=max(0, request.read.calls - self.attempt.read_calls))
        scanned = self.attempt.calls.total() - self.attempt.read_calls
        scan = request.scan and replace(request.scan, calls=max(0, request.scan.calls - scanned))
        return replace(request, read=read, scan=scan)

    def reconsider(self) -> None:
        """Has its request worked out anew."""
        self._request = None

    def note_ping(self, since: float) -> None:
        """Has a table with the feed sync now. A read of the payloads from `since` on is fresh enough."""
        if self.timing.entry.reading.mode is ReadMode.FEED and not self.health.problem:
            self.timing.pinged_since = since
            self.reconsider()

    def next_work(self, booking: Booking, now: float) -> Work | None:
        """The work that it should begin now, if any."""
        is_at_start = not self._has_started
        self._has_started = True
        if booking.read_at <= now and not (self._run.once and self.timing.has_tried):
            return partial(self._sync, self._begin_turn(booking, now))
        if self.has_links_to_follow and not self.health.problem:
            return self._follow_links
        is_calm = not (self._run.once or self.health.problem or self.health.is_deferred)
        has_room = self._run.accounts.of(self.timing.base_id).unclaimed(Lane.UPKEEP) >= 1
        return self._start if is_at_start and (self._shared.needs_schemas or (is_calm and has_room)) else None

    def note_failure(self, error: ConnectorError, calls: int) -> None:
        """Notes that a sync has failed, at the cost of so many calls."""
        now = self._run.clock()
        self.health.note_failure(error, calls, now)
        self._run.failure_costs[self.timing.key] = calls
        if self.timing.is_first_load and self.timing.has_failed_for_long:
            self._run.accounts.of(self.timing.base_id).take(Lane.UPKEEP, calls)
        self.timing.has_tried = True
        self.timing.pinged_since = None
        self.timing.not_before = now + ((error.retry_after if isinstance(error, ReadError) else None) or 0)
        if isinstance(error, MonthlyCap) and self.timing.base_id:
            self._shared.workspaces.note_cap(self.timing.base_id)
        self._shared.board.note_failure(self.timing.key, self.task.name, error)

    def note_booking(self, booking: Booking, now: float) -> None:
        """Notes when it is next read, and reports it as failing if that has been put off for too long."""
        health = self.health
        demand = self.request().demand
        account = self._run.accounts.of(demand.base_id)
        # What a month's budget cannot pay for is looked at again on the 1st.
        read_at, scan_at = (
            now + account.time_left if time == math.inf else time
            for time in (booking.read_at, booking.scan_at)
        )
        is_late = self._is_held_back if self._run.once else read_at > max(now, self.timing.due(demand)) + 1
        health.is_deferred = is_late and not health.problem
        health.interval = demand.interval
        has_own_time = not self._run.once or health.is_deferred or (health.problem and read_at > now)
        health.next_read_at = _steady(health.next_read_at, read_at, now) if has_own_time else None
        waits_for_scan = self.timing.entry.reading.waits_for_scan and not health.problem
        scan_at = max(read_at, scan_at) if demand.scan_calls else read_at
        health.next_scan_at = _steady(health.next_scan_at, scan_at, now) if waits_for_scan else None
        health.overdue = ""
        if what := self.timing.overdue(demand):
            cause = f"The budget of {account.limit:,} calls a month has held back {what}."
            next_step = unaffordable_notice(demand, account) or "`plan` shows what it needs."
            health.overdue = f"{cause if account.left else refusal_notice(account)} {next_step}"
        self._shared.board.note_health(self.timing.key, self.task.name, health, self.timing.has_tried)

    def _begin_turn(self, booking: Booking, now: float) -> Turn:
        timing = self.timing
        request = self.request()
        demand = request.demand
        is_free = request.free_at <= now
        lane = Lane.EXEMPT if timing.is_first_load else Lane.HONOURED if is_free else request.read.lane
        attempt = self.attempt = Attempt(lane, is_first_load=timing.is_first_load and timing.key is not None)
        if timing.is_first_load or (is_free and demand.scan_calls and timing.scan_due(demand) <= now):
            attempt.scan_lane = lane if is_free else None
        elif booking.scan_at <= now:
            attempt.scan_lane = Lane.UPKEEP
        account = self._run.accounts.of(demand.base_id)

        def may_scan() -> bool:
            if timing.is_first_load or attempt.scan_lane or not demand.scan_calls:
                return True
            is_granted = account.claim_now(demand.scan_calls, at_least=demand.scan_calls) > 0
            attempt.scan_lane = Lane.UPKEEP if is_granted else None
            return is_granted

        def allow(calls: int) -> int:
            own = calls if is_free else max(0, min(calls, int(request.read.calls) - attempt.calls.total()))
            return own + account.claim_now(calls - own, at_least=1)

        ping = timing.pinged_since
        timing.pinged_since = None
        is_only_pinged = ping and timing.due(demand) > now and not attempt.scan_lane
        timing.has_tried = True
        slowed_interval = now - (self.health.last_try or now) if self.health.is_deferred else 0
        return Turn(
            began_at=now,
            since=0 if self._run.once else ping if ping and is_only_pinged else now,
            schema_lifetime=min(max(demand.schema_lifetime, 12 * slowed_interval), DAY) - MINUTE,
            may_wait=not (self._run.once or timing.is_first_load or attempt.scan_lane),
            is_tight=self._run.once and not (account.has_room or self._shared.needs_schemas),
            settings_hash=self._shared.settings_hash,
            may_scan=may_scan,
            allow=allow,
        )

    async def _sync(self, turn: Turn) -> None:
        has_ended = await self._try(self.task.sync(turn, self.attempt))
        self.health.tried_at = self._run.clock()
        if has_ended:
            saved_poll = self.request().demand.calls if self.attempt.scan_lane else 0
            self._note_cost(
                0 if self.attempt.is_first_load else self.attempt.read_calls + saved_poll, _COST_MEMORY
            )
            self.health.synced_at = self.health.tried_at
            self._is_held_back = False
            self._note_recovery()

    async def _start(self) -> None:
        self.attempt = Attempt(Lane.UPKEEP)
        await self._try(self.task.start())

    async def _follow_links(self) -> None:
        """These calls belong to the round that found the change, so they wait for no turn of their own."""
        self.has_links_to_follow = False
        self.attempt = Attempt(Lane.CHANGES)
        await self._try(self.task.follow_links())
        self._note_cost(self.attempt.read_calls, memory=1)

    async def _try(self, work: Awaitable[None]) -> bool:
        """Does some work, and returns whether it came to its end."""
        try:
            with self._shared.meter.charging(self.attempt):
                await work
            return True
        except BadToken:
            raise
        except BudgetSpent:
            self._is_held_back = True
            if self.attempt.calls:
                self._note_recovery()
        except Exception as error:
            self.note_failure(as_connector_error(error), self.attempt.read_calls)
        return False

    def _note_cost(self, calls: float, memory: float) -> None:
        """Adds to the average cost. One backlog counts for little, so that it delays no later read."""
        cost = self.health.sync_cost
        self.health.sync_cost = round(memory * cost + (1 - _COST_MEMORY) * min(calls, 2 * cost + 4), 2)

    def _note_recovery(self) -> None:
        self.health.clear_failure()
        self._run.failure_costs.pop(self.timing.key, None)


def _steady(stored: float | None, time: float, now: float) -> float:
    """The time to store. An estimate that has moved only a little is not written again."""
    return stored if stored and abs(time - stored) <= (time - now) / 20 else time
