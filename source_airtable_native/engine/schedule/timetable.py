"""When each binding comes due, at the intervals that the budget allows."""

import asyncio
import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from ...airtable.client import Clock
from ...settings.durations import HOUR, MINUTE
from ...settings.models import Resource
from ...settings.resource_id import RECORDS, ResourceId
from ..discovery.resources import Found
from ..read_mode import ReadMode
from ..state.model import DiscoveryProgress, Entry
from ..state.state import State
from .allowance import affords_scan
from .budget import Budget
from .policy import Intervals, Key, Load, allocate

_REPLAN_PAUSE = MINUTE
_EARLY_SHARE = 0.05  # A scheduler's runs come a little unevenly, so one may read what is almost due.


def load_of(resource_id: ResourceId, resource: Resource | None, entry: Entry) -> Load:
    """What a binding asks of Airtable, by its settings and by what its syncs have cost."""
    resource = resource or Found(resource_id, "").as_resource()
    reading = entry.reading
    if resource_id.kind == RECORDS:
        mode = ReadMode.FULL_REFRESH if resource.always_scanned else reading.mode or ReadMode.POLL
        pages = max(1, math.ceil((entry.size - reading.departed) / resource.page_size))
    else:
        mode = ReadMode.LISTING
        pages = reading.pages
    return Load(
        base_id=resource_id.base_id,
        mode=mode,
        pages=pages,
        interval=resource.interval,
        schedule=resource.schedule,
        sync_cost=entry.health.sync_cost,
        can_poll=not resource.always_scanned,
        reads_clock=reading.reads_clock,
    )


def discovery_load(progress: DiscoveryProgress) -> Load:
    """What looking for new tables asks of Airtable."""
    return Load("", ReadMode.LISTING, 0, sync_cost=progress.search_cost)


class Timetable:
    """Plans the bindings' intervals anew as the budget's pace and their costs change.

    Usual intervals all count from one anchor, so that a base's tables come due together and share reads.
    Slowed ones keep changing, so they count from the base's last round instead.
    """

    def __init__(self, state: State, budget: Budget, clock: Clock, once: bool) -> None:
        self.clock = clock
        self.loads: dict[Key, Load] = {}
        self._budget = budget
        self.is_single_run = once
        if state.common.anchor is None:
            state.common.anchor = clock()
        self._anchor = state.common.anchor
        self._intervals: dict[Key, Intervals] = {}
        self._planned_at = -math.inf
        self._planned_limit = budget.limit
        self._affords_everything: bool | None = None
        self._rounds: dict[str, float] = {}
        """When each base's last round began."""
        for resource_id, entry in state.entries.items():
            if entry.identity.number is not None:
                self.weigh(resource_id, load_of(resource_id, None, entry))
                round_at = entry.health.round_at
                if round_at is not None and round_at <= clock():
                    self._rounds[resource_id.base_id] = max(
                        round_at, self._rounds.get(resource_id.base_id, round_at)
                    )

    def weigh(self, key: Key, load: Load) -> None:
        """Notes what a binding asks of Airtable."""
        if self.is_single_run:
            load = replace(load, interval=None)  # A single run goes by the scheduler, and not by intervals.
        before = self.loads.get(key)
        self.loads[key] = load
        if before is None or (before.mode, before.usual) != (load.mode, load.usual):
            self._intervals.pop(key, None)

    def keep_only(self, keys: Collection[Key]) -> None:
        """Forgets the bindings that no longer run."""
        self.loads = {key: load for key, load in self.loads.items() if key in keys}
        self._planned_at = -math.inf

    def all_intervals(self) -> Mapping[Key, Intervals]:
        """Every binding's intervals, as they should be now."""
        self._plan()
        return self._intervals

    def intervals(self, key: Key) -> Intervals:
        """A binding's intervals. They are planned anew at most once a minute, since that takes every load."""
        is_stale = (
            abs(self.clock() - self._planned_at) >= _REPLAN_PAUSE or self._planned_limit != self._budget.limit
        )
        if is_stale:
            self._plan()
        load = self.loads[key]
        intervals = self._intervals.get(key) or Intervals(load.usual)
        if self.reads_everything and not load.mode.is_incremental:
            return Intervals(load.usual)
        return intervals

    @property
    def reads_everything(self) -> bool:
        """Whether this is a single run that has the credit to read every binding."""
        if not self.is_single_run:
            return False
        if self._affords_everything is None:
            limited = [load for load in self.loads.values() if self._budget.limits(load.base_id)]
            cost = sum(load.usual_cost for load in limited) + len({load.base_id for load in limited})
            self._affords_everything = not limited or self._budget.pace.credit >= 2 * cost
        return self._affords_everything

    def affords_scan(self, resource_id: ResourceId) -> bool:
        """Whether the table can be scanned now, although that was not planned."""
        budget = self._budget
        pages = self.loads[resource_id].pages
        return not budget.limits(resource_id.base_id) or affords_scan(budget.pace, budget.balance, pages)

    def due(self, key: Key, synced_at: float, round_at: float | None = None) -> float:
        """When a binding is next due by its interval, given its last sync and its last round."""
        base_id = self.loads[key].base_id
        if self.reads_everything or (self.is_single_run and not self._budget.limits(base_id)):
            return -math.inf
        intervals = self.intervals(key)
        early = _EARLY_SHARE * intervals.sync if self.is_single_run else 0
        if intervals.in_rounds and base_id in self._rounds:
            last_round = self._rounds[base_id]
            has_missed_it = (round_at or -math.inf) < last_round and synced_at < last_round
            return last_round if has_missed_it else last_round + intervals.sync - early
        if intervals.is_slowed:
            return self.next_tick(synced_at + intervals.sync - early - MINUTE, MINUTE)
        return self.next_tick(synced_at, intervals.sync) - early

    def join_round(self, resource_id: ResourceId, moment: float) -> float | None:
        """Notes that a table syncs, and returns the round that this belongs to, if its base has rounds."""
        intervals = self.intervals(resource_id)
        if not intervals.in_rounds:
            return None
        last_round = self._rounds.get(resource_id.base_id, -math.inf)
        # A sync for another reason, such as the schedule, stands in for a round that is half due.
        if moment >= last_round + intervals.sync / 2:
            self._rounds[resource_id.base_id] = moment
        return self._rounds[resource_id.base_id]

    def next_tick(self, after: float, interval: float) -> float:
        """The first whole number of intervals from the anchor that lies after a time."""
        ticks = math.floor((after - self._anchor) / interval + 1e-9) + 1
        return self._anchor + ticks * interval

    async def sleep_until(self, due: Callable[[], float], wake: asyncio.Event | None = None) -> float | None:
        """Sleeps until a time, and returns it; or returns None when woken. It asks again at least hourly."""
        wake = wake or asyncio.Event()
        while True:
            moment = due()
            now = self.clock()
            if moment <= now:
                # A time that a new plan has put in the past must not pass an old shared read as fresh.
                return moment if now - moment < _REPLAN_PAUSE else now
            if wake.is_set():
                return None
            with suppress(TimeoutError):
                async with asyncio.timeout(min(moment, self.next_tick(now, HOUR)) - now + 0.001):
                    await wake.wait()

    def _plan(self) -> None:
        self._intervals = allocate(self.loads, self._budget.means())
        self._planned_at = self.clock()
        self._planned_limit = self._budget.limit
