"""Forecasts the calls that a capture makes while nobody edits, and stretches unset intervals to fit."""

import logging
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ..config import Resource
from ..settings.durations import DAY, HOUR, WEEK, format_duration
from .discovery import base_of
from .schedule import SCHEMA_KEEP, interval_of, next_refresh

log = logging.getLogger(__name__)

MONTH = 30 * DAY
PLAN_CAPS = {"Free": 1_000, "Team": 100_000}
"""Calls a month for a workspace. The other plans have no cap."""

_FREE_PAGES = 10  # A Free base holds 1,000 records.
_HEADROOM = 0.95  # For the first load, and for months of 31 days.
_STRETCHES = [minutes / 5 for minutes in range(5, 24 * 60 + 1)]  # They keep intervals at whole minutes.


@dataclass(frozen=True)
class Load:
    """What one binding asks of Airtable."""

    base_id: str | None
    mode: str
    pages: float
    """Calls for one whole read. For `tables`, the number of bases."""
    interval: str | None = None
    schedule: str = ""

    @classmethod
    def of(cls, resource_id: str, resource: Resource, mode: str, pages: float) -> "Load":
        return cls(base_of(resource_id), mode, pages, resource.interval, resource.schedule)

    def every(self, stretch: float) -> float:
        return interval_of(self.interval, self.mode, stretch)

    def calls(self, stretch: float) -> float:
        """A month's, without the reads that it shares with others."""
        syncs = MONTH / self.every(stretch)
        if self.mode in ("poll", "feed"):
            return self.pages * _refreshes(self.schedule) + (syncs if self.mode == "poll" else 0)
        return self.pages * syncs if self.base_id else 0


DISCOVERY_LOAD = Load(None, "list", 0)
"""Of looking for new tables."""


@dataclass(frozen=True)
class Forecast:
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
    by_base = defaultdict[str | None, list[Load]](list)
    for load in loads:
        by_base[load.base_id].append(load)
    total = sum(load.calls(stretch) * count for load, count in loads.items())
    for base_id, group in by_base.items():
        if base_id is None:
            # The list of bases, and the schemas of those that no binding reads anyway.
            total += _ticks(group, stretch) * (
                1 + max(0, max(load.pages for load in group) - (len(by_base) - 1))
            )
            continue
        fed = [load for load in group if load.mode == "feed"]
        payloads, schemas = (
            _ticks(fed, stretch),
            _ticks([load for load in group if load.mode != "feed"], stretch),
        )
        if fed:
            every = min(load.every(stretch) for load in fed)
            schemas = max(schemas, MONTH / max(HOUR, math.ceil(SCHEMA_KEEP / every) * every))
        total += (
            payloads + schemas + min(payloads + schemas, MONTH / DAY)
        )  # And a daily look at the webhooks.
    return total


def _ticks(loads: list[Load], stretch: float) -> float:
    """A month's moments at which one of them is due. A multiple of a shorter interval adds none."""
    intervals = sorted({load.every(stretch) for load in loads})
    own = [each for index, each in enumerate(intervals) if all(each % less for less in intervals[:index])]
    schedules = {load.schedule for load in loads if load.mode in ("poll", "feed")}
    return sum(MONTH / interval for interval in own) + sum(map(_refreshes, schedules))


@cache
def _refreshes(schedule: str) -> float:
    """A month's scheduled scans, from the firings of four weeks or the first few hundred."""
    if not schedule:
        return MONTH / WEEK
    first = time = next_refresh(schedule, 0.0)
    firings = 0
    while time - first < 4 * WEEK and (firings < 300 or (time - first) % DAY):
        time, firings = next_refresh(schedule, time), firings + 1
    return firings * MONTH / (time - first)
