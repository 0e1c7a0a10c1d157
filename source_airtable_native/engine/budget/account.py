"""One budget: what is left of it this month, and the two buckets that spread that over the month."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from ...airtable.meter import Lane
from ...settings.durations import DAY
from ..state.spending import Buckets

MONTH = 30 * DAY
BUCKETS = (Lane.CHANGES, Lane.UPKEEP)

_MOST_FOR_CHANGES = 3 / 4
"""Their first claim takes no more of the calls that are left, so that the other work never stops."""

_MOST_ON_THE_1ST = 1 / 3
"""The part of a budget that upkeep can take at once, and still leave the first claim its half."""

_STEEPNESS = 8
"""How late `spacing` sets in as a bucket empties. A lower value makes savings last longer."""


def month_of(moment: float) -> str:
    """The calendar month in UTC, such as `2026-01`."""
    return time.strftime("%Y-%m", time.gmtime(moment))


def next_month(moment: float) -> float:
    """When the next calendar month begins."""
    year, month = time.gmtime(moment)[:2]
    return datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()


@dataclass(eq=False)
class Account:
    """The budget of one workspace, or the stated budget of a whole capture.

    The calls that are left and in no bucket flow into the buckets, at the pace that lasts to the month's
    end. Work that costs more than its bucket holds makes no debt. It lowers that pace.
    """

    limit: int
    """The most calls in a calendar month. 0 means no limit."""
    why: str
    buckets: Buckets
    clock: Callable[[], float]
    bases: list[str]
    calls: int
    honoured: int
    """Those of this month's calls that stated intervals and schedules have asked for."""

    @property
    def left(self) -> int:
        """The calls that are left this month. Honoured ones take at most half, and so silence no table."""
        return max(0, self.limit - self.calls + max(0, self.honoured - self.limit // 2))

    @property
    def time_left(self) -> float:
        """The seconds to the end of the month."""
        now = self.clock()
        return next_month(now) - now

    @property
    def first_claim(self) -> float:
        """The calls a second that are kept for reading changes: half of the even pace."""
        return self.limit / 2 / MONTH

    @property
    def spare(self) -> float:
        """The calls that are left beyond the first claim of the rest of the month."""
        return self.left - self.first_claim * self.time_left if self.limit else math.inf

    @property
    def largest_claim(self) -> float:
        """The most that one piece of work can save up for."""
        return self.limit / 2

    @property
    def savings(self) -> float:
        """The unclaimed calls that a bucket can hold: a day's worth, and enough to try the program out."""
        return min(self.limit / 30 + 75, self.left / 8)

    @property
    def has_room(self) -> bool:
        """Whether the bucket for changes is at least half full, and no upkeep waits for calls."""
        return self.unclaimed(Lane.UPKEEP) > 0 and (
            not self.limit or self.buckets.levels[Lane.CHANGES] > self.savings / 2
        )

    def time_to_earn(self, calls: float, share: float) -> float:
        """The seconds in which this share of the even pace pays for so many calls."""
        return calls * MONTH / (share * self.limit) if self.limit else 0

    def unclaimed(self, lane: Lane) -> float:
        """The calls in a bucket that no work in line is waiting for."""
        return (
            max(0, self.buckets.levels[lane] - self.buckets.claimed.get(lane, 0)) if self.limit else math.inf
        )

    def claim_now(self, calls: float, *, at_least: float) -> int:
        """Claims up to so many unclaimed calls for upkeep that was not foreseen, and returns how many."""
        granted = math.ceil(min(calls, self.unclaimed(Lane.UPKEEP)))
        if granted < at_least:
            return 0
        self.buckets.claimed[Lane.UPKEEP] = self.buckets.claimed.get(Lane.UPKEEP, 0) + granted
        return granted

    def take(self, lane: Lane, calls: int) -> None:
        """Takes calls out of a bucket, as far as it holds them."""
        self.buckets.levels[lane] = max(0, self.buckets.levels[lane] - calls)

    def fill(self) -> None:
        """Adds what has flowed in since the last time. A budget that is new or raised starts full.

        A new month starts with what is claimed, and with the savings for upkeep, which it would otherwise
        have to take from the reads of changes.
        """
        buckets = self.buckets
        now = self.clock()
        if self.limit > buckets.limit or not buckets.levels:
            buckets.levels = dict.fromkeys(BUCKETS, self.limit)
        for lane in BUCKETS if month_of(buckets.filled_at) != month_of(now) else ():
            claimed = min(buckets.claimed.get(lane, 0), _MOST_ON_THE_1ST * self.limit)
            buckets.levels[lane] = max(
                buckets.levels[lane], claimed, self.savings if lane is Lane.UPKEEP else 0
            )
        elapsed = max(0, now - buckets.filled_at)
        rates = self._rates(self.time_left + elapsed)
        changes, upkeep = (buckets.levels[lane] + rates[lane] * elapsed for lane in BUCKETS)
        most_changes, most_upkeep = map(self._capacity, BUCKETS)
        upkeep_level = min(most_upkeep, upkeep + max(0, changes - most_changes))
        changes_level = min(most_changes, changes + max(0, upkeep - most_upkeep), self.left - upkeep_level)
        buckets.levels = {Lane.CHANGES: changes_level, Lane.UPKEEP: upkeep_level}
        buckets.limit = self.limit
        buckets.filled_at = now

    def time_to_hold(self, lane: Lane, calls: float) -> float:
        """The seconds until a bucket has been given so many calls, counting those that it holds."""
        missing = calls - self.buckets.levels[lane]
        if missing <= 0:
            return 0
        time_left = self.time_left
        rate = self._rates(time_left, lane)[lane]
        if missing <= rate * time_left:
            return missing / rate
        missing = min(missing - rate * time_left, calls - _MOST_ON_THE_1ST * self.limit)
        return time_left + self.time_to_earn(max(0, missing), 1 / 2 - _MOST_ON_THE_1ST)

    def spacing(self, calls: float) -> float:
        """The least seconds between two rounds of changes, each of this cost.

        It is nothing while the bucket is full, and the even pace when it is empty. So the savings last
        through a busy day, and a cheap round is not followed by a needless one.
        """
        if not self.left:
            return 0
        emptiness = max(0, 1 - self.buckets.levels[Lane.CHANGES] / self.savings)
        return emptiness**_STEEPNESS * calls * self.time_left / self.left

    def _capacity(self, lane: Lane) -> float:
        capacity = self.savings + min(self.buckets.claimed.get(lane, 0), self.largest_claim)
        if lane is Lane.CHANGES:
            return capacity
        return min(capacity, max(self.spare, self.left / 2))

    def _rates(self, duration: float, waiting: Lane | None = None) -> dict[Lane, float]:
        """The calls a second that flow into each bucket. The fuller one leaves its part to the other."""
        pace = max(0, self.left - sum(self.buckets.levels.values())) / duration
        if not pace:
            return dict.fromkeys(BUCKETS, 0.0)
        changes_room, upkeep_room = (
            1 if lane is waiting else max(0, 1 - self.unclaimed(lane) / self.savings) for lane in BUCKETS
        )
        by_room = pace * changes_room / (changes_room + upkeep_room or 1)
        first_claim = changes_room * min(self.first_claim, _MOST_FOR_CHANGES * pace)
        for_changes = max(by_room, first_claim)
        return {Lane.CHANGES: for_changes, Lane.UPKEEP: pace - for_changes}
