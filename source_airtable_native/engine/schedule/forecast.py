"""Forecasts the calls that a capture makes while nobody edits, and stretches unset intervals to fit."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ...settings.durations import DAY, HOUR, WEEK, format_duration
from ...settings.models import Resource
from ...settings.resource_id import ResourceId
from ..read_mode import ReadMode
from .intervals import SCHEMA_LIFETIME, interval_of, next_refresh

MONTH = 30 * DAY
PLAN_CAPS = {"Free": 1_000, "Team": 100_000}
"""Calls a month for a workspace. The other plans have no cap."""

_FREE_PAGES = 10  # A Free base holds 1,000 records.
_HEADROOM = 0.95  # For the first load, and for months of 31 days.
_STRETCHES = [minutes / 5 for minutes in range(5, 24 * 60 + 1)]  # They keep intervals at whole minutes.


@dataclass(frozen=True)
class Load:
    """What one binding asks of Airtable."""

    base_id: str
    """Empty for metadata and discovery."""
    mode: ReadMode
    pages: float
    """Calls for one whole read. For `tables`, the number of bases."""
    interval: str | None = None
    schedule: str = ""

    @classmethod
    def of(cls, resource_id: ResourceId, resource: Resource, mode: ReadMode, pages: float) -> "Load":
        """The load of a binding with these settings."""
        return cls(resource_id.base_id, mode, pages, resource.interval, resource.schedule)

    def every(self, stretch: float) -> float:
        """The seconds between two syncs."""
        return interval_of(self.interval, self.mode, stretch)

    def calls(self, stretch: float) -> float:
        """The calls of a month, without the reads that it shares with other bindings."""
        syncs = MONTH / self.every(stretch)
        if self.mode.is_incremental:
            polls = syncs if self.mode is ReadMode.POLL else 0
            return self.pages * _scheduled_scans(self.schedule) + polls
        return self.pages * syncs if self.base_id else 0


DISCOVERY_LOAD = Load("", ReadMode.LISTING, 0)
"""The load of looking for new tables."""


@dataclass(frozen=True)
class Forecast:
    """The calls of an idle month, at the stretch that fits the budget."""

    calls: int
    stretch: float
    budget: int
    caps_passed: list[str]

    def summary(self) -> str:
        text = f"Left running, this capture makes about {self.calls:,} calls a month while nobody edits."
        if self.stretch > 1:
            text += (
                f" Unset intervals are {self.stretch:g} times longer (5 minutes become "
                f"{format_duration(300 * self.stretch)}) for the budget of {self.budget:,}."
            )
        return text

    def warnings(self) -> list[str]:
        passed = [f"the {plan} plan's cap of {PLAN_CAPS[plan]:,}" for plan in self.caps_passed[-1:]]
        passed += [f"the budget of {self.budget:,}"] if 0 < self.budget < self.calls else []
        remedy = "Lower advanced.monthly_call_budget, lengthen intervals and schedules, or capture less."
        return [f"Left running, it exceeds {' and '.join(passed)}. {remedy}"] if passed else []


def forecast(all_loads: Iterable[Load], budget: int) -> Forecast:
    """Finds the least stretch at which the loads fit the budget."""
    loads = Counter(all_loads)
    stretch = 1.0
    if budget and any(load.interval is None for load in loads):
        fitting = bisect_left(_STRETCHES, True, key=lambda each: _calls(loads, each) <= _HEADROOM * budget)
        stretch = _STRETCHES[min(fitting, len(_STRETCHES) - 1)]
    calls = round(_calls(loads, stretch))
    could_be_free = all(load.pages <= _FREE_PAGES for load in loads if load.base_id)
    passed = [plan for plan, cap in PLAN_CAPS.items() if calls > cap and (plan != "Free" or could_be_free)]
    return Forecast(calls, stretch, budget, passed)


def _calls(loads: Counter[Load], stretch: float) -> float:
    by_base = defaultdict[str, list[Load]](list)
    for load in loads:
        by_base[load.base_id].append(load)
    total = sum(load.calls(stretch) * count for load, count in loads.items())
    if metadata := by_base.pop("", None):
        # The list of bases, and the schemas of those that no binding reads anyway.
        unread_bases = max(0, max(load.pages for load in metadata) - len(by_base))
        total += _moments(metadata, stretch) * (1 + unread_bases)
    return total + sum(_shared_calls(base_loads, stretch) for base_loads in by_base.values())


def _shared_calls(loads: list[Load], stretch: float) -> float:
    """A month's reads of one base's payloads, schema and list of webhooks."""
    with_feed = [load for load in loads if load.mode is ReadMode.FEED]
    without_feed = [load for load in loads if load.mode is not ReadMode.FEED]
    payload_reads = _moments(with_feed, stretch)
    schema_reads = _moments(without_feed, stretch)
    if with_feed:
        interval = min(load.every(stretch) for load in with_feed)
        schema_interval = max(HOUR, math.ceil(SCHEMA_LIFETIME / interval) * interval)
        schema_reads = max(schema_reads, MONTH / schema_interval)
    webhook_checks = min(payload_reads + schema_reads, MONTH / DAY)
    return payload_reads + schema_reads + webhook_checks


def _moments(loads: list[Load], stretch: float) -> float:
    """How often in a month one of the loads is due. A multiple of a shorter interval adds no moment."""
    intervals = sorted({load.every(stretch) for load in loads})
    own = [
        each for index, each in enumerate(intervals) if all(each % shorter for shorter in intervals[:index])
    ]
    schedules = {load.schedule for load in loads if load.mode.is_incremental}
    return sum(MONTH / interval for interval in own) + sum(map(_scheduled_scans, schedules))


@cache
def _scheduled_scans(schedule: str) -> float:
    """A month's scheduled scans, from the firings of four weeks or the first few hundred."""
    if not schedule:
        return MONTH / WEEK
    first = next_refresh(schedule, 0.0)
    latest = first
    firings = 0
    while latest - first < 4 * WEEK and (firings < 300 or (latest - first) % DAY):
        latest = next_refresh(schedule, latest)
        firings += 1
    return firings * MONTH / (latest - first)
