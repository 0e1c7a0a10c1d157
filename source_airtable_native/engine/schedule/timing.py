"""Works out when a binding is due, from its settings and from how its syncs have gone."""

import math
from dataclasses import dataclass, field
from functools import partial

from ...airtable.client import Clock
from ...airtable.meter import Lane
from ...settings.durations import DAY, HOUR, MINUTE, WEEK
from ...settings.models import Resource
from ...settings.resource_id import RECORDS
from ..budget.accounts import Accounts
from ..feed.pings import Pings
from ..health import Key
from ..read_mode import ReadMode, ScanReason
from ..state.model import Entry
from ..table.facts import scan_request, schedule_due
from .demand import Demand, demand_of, listing_pause
from .timetable import Claim, Request

_LONGEST_DEFERRAL = 25 * HOUR
_GRACE = 10 * MINUTE
_SHARE_FOR_RETRIES = 0.04
_MOST_FOR_RETRIES = 0.2
_EARLY_SHARE = 0.05  # A scheduler's runs come a little unevenly, so one may read what is almost due.


@dataclass(frozen=True)
class Run:
    """What the timing of every binding depends on."""

    accounts: Accounts
    clock: Clock
    once: bool
    anchor: float
    """Intervals count from here, so that the tables of a base come due together and share reads."""
    pings: Pings | None = None
    failure_costs: dict[Key, int] = field(default_factory=dict)
    """The calls of each failing binding's last try."""


@dataclass
class Timing:
    """One binding's place in the schedule."""

    key: Key
    resource: Resource
    entry: Entry
    run: Run
    has_tried: bool = False
    """Whether this run has begun a sync of it."""
    not_before: float = -math.inf
    pinged_since: float | None = None
    """Since when a read of the payloads is fresh enough, if a ping has asked for one."""
    _scan_reason: ScanReason | None = None
    """Why it is owed a scan, as of the last request."""

    @property
    def base_id(self) -> str:
        """Empty for metadata and discovery."""
        return self.key.base_id if self.key else ""

    @property
    def is_first_load(self) -> bool:
        """Whether it has yet to load its records, or to find the tables that have them."""
        return self.entry.health.synced_at is None and (self.key is None or self.key.kind == RECORDS)

    @property
    def has_failed_for_long(self) -> bool:
        """Whether its failures have lasted so long that its retries back off, and are paid for."""
        return self._failing_for() >= _GRACE

    @property
    def is_pinged(self) -> bool:
        """Whether its interval is only a safeguard. A failing table follows no ping, so it needs its own."""
        if not self.run.pings or self.entry.health.problem:
            return False
        return not self.base_id or (
            self.entry.reading.mode is ReadMode.FEED and self.run.pings.work(self.base_id)
        )

    def request(self) -> Request:
        """What it wants to do next."""
        health = self.entry.health
        reading = self.entry.reading
        self._scan_reason = (
            scan_request(reading, self.resource, None) if reading.scanned_at else reading.scan_request
        )
        demand = demand_of(self.key, self.resource, self.entry, self.run.accounts, self.is_pinged)
        read = self._read_claim(demand)
        free_at = self._free_at(demand, read.due)
        is_owed = bool(self._scan_reason or reading.scan)
        if self.is_first_load or not demand.scan_calls or (demand.keeps_schedule and not is_owed):
            return Request(demand, read, free_at)
        due = min(reading.scanned_at or 0, self._last_try()) if is_owed else self.scan_due(demand)
        due = max(due, read.due) if health.problem else due
        scan = Claim(Lane.UPKEEP, (self.key, "scan"), demand.scan_calls, due, is_urgent=self._is_asked_for)
        return Request(demand, read, free_at, scan, scan_wakes=is_owed or demand.mode.is_incremental)

    def due(self, demand: Demand) -> float:
        """When it would be read next, if the budget slowed nothing."""
        last_try = self._last_try()
        if self.entry.health.problem:
            return self._retry_due(demand, last_try)
        is_new = self.entry.health.synced_at is None or self.key is None
        if self.run.once or ((is_new or self._scan_reason) and not self.has_tried):
            return last_try
        return min(self._next_tick(last_try, demand.interval), self.pinged_since or math.inf)

    def scan_due(self, demand: Demand) -> float:
        """When its next routine scan is due."""
        if demand.mode is not ReadMode.FULL_REFRESH:
            return schedule_due(self.entry.reading, self.resource, self.run.clock())
        scanned_at = min(self.entry.reading.scanned_at or 0, self._last_try())
        return scanned_at if self.run.once else self._next_tick(scanned_at, demand.interval)

    def overdue(self, demand: Demand) -> str:
        """What the budget has held back for too long, or else empty text."""
        health = self.entry.health
        now = self.run.clock()
        age = now - (health.synced_at or health.added_at or now) if health.is_deferred else 0
        if demand.mode is ReadMode.LISTING and not self.is_first_load:
            if health.next_scan_at:  # Only a part of the comments is read at a time.
                age = now - (self.entry.reading.listed_at or now)
            return "its listing for more than a week" if age > max(WEEK, demand.interval) else ""
        if health.deferred_until and (self.is_first_load or self._is_asked_for):
            return (
                "its first load" if self.is_first_load else "the scan for its new settings, or for --resync"
            )
        if age > max(_LONGEST_DEFERRAL, demand.interval):
            return "its changes for more than a day"
        is_scan_late = health.next_scan_at and now - self.scan_due(demand) > WEEK
        return "its scan for more than a week, so some changes have not arrived" if is_scan_late else ""

    def _read_claim(self, demand: Demand) -> Claim:
        health = self.entry.health
        due = self.due(demand)
        group = demand.base_id if demand.lane is Lane.CHANGES else self.key
        is_urgent = self._is_asked_for and not self.has_tried
        if health.problem:
            calls = min(health.failure_cost, self.run.accounts.of(self.base_id).largest_claim)
            return Claim(Lane.UPKEEP, (group, "retry"), calls, due, goes_first=True, is_urgent=is_urgent)
        if not self.base_id and health.synced_at and not is_urgent:
            tight = (account for account in self.run.accounts if not account.has_room)
            due = max(due, self._last_try() + listing_pause(tight))
        calls = demand.calls if demand.mode is ReadMode.LISTING else max(demand.calls, health.sync_cost)
        follows = self._last_try() if demand.lane is Lane.CHANGES and not self.run.once else -math.inf
        return Claim(demand.lane, group, calls, due, not self.base_id, is_urgent, follows)

    def _free_at(self, demand: Demand, due: float) -> float:
        health = self.entry.health
        accounts = self.run.accounts
        account = accounts.of(self.base_id)
        if self.is_first_load and not self.has_failed_for_long:
            return due if accounts.is_automatic or account.left or not account.limit else math.inf
        if health.problem or health.synced_at is None:
            return due if demand.keeps_interval else math.inf
        free_at = self.scan_due(demand) if demand.keeps_schedule and demand.mode.is_incremental else math.inf
        if demand.keeps_interval and self.run.once:
            return min(free_at, self._last_try() + (1 - _EARLY_SHARE) * demand.interval)
        return (
            min(free_at, self._next_tick(self._last_try(), demand.interval))
            if demand.keeps_interval
            else free_at
        )

    def _retry_due(self, demand: Demand, last_try: float) -> float:
        """The pause doubles from try to try, until all retries together take a small part of the budget.

        It passes a day only if they would otherwise take a large part, since they go before all other upkeep.
        """
        earning = partial(
            self.run.accounts.of(self.base_id).time_to_earn, sum(self.run.failure_costs.values())
        )
        longest = max(min(DAY, earning(_SHARE_FOR_RETRIES)), earning(_MOST_FOR_RETRIES))
        is_prompt = not self.has_failed_for_long or (self._is_asked_for and not self.has_tried)
        pause = 0 if is_prompt else min(self._failing_for(), longest)
        if self.run.once or not self.has_tried:
            return last_try + pause
        interval = min(demand.interval, HOUR)
        return max(self.not_before, self._next_tick(last_try + max(0, pause - interval), interval))

    def _failing_for(self) -> float:
        return self._last_try() - (self.entry.health.failing_since or self._last_try())

    @property
    def _is_asked_for(self) -> bool:
        return self._scan_reason in (ScanReason.RESEND, ScanReason.SETTINGS_CHANGED)

    def _last_try(self) -> float:
        """A time that lies ahead, because the clock has been set back, counts as one of long ago."""
        last_try = self.entry.health.last_try or self.entry.health.added_at or 0
        return last_try if last_try <= self.run.clock() else 0

    def _next_tick(self, after: float, interval: float) -> float:
        """The first whole number of intervals from the anchor that lies after a time."""
        return self.run.anchor + (math.floor((after - self.run.anchor) / interval + 1e-9) + 1) * interval
