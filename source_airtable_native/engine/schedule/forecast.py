"""Forecasts the calls of a month in which nobody edits."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ...airtable.meter import Purpose
from ...settings.durations import DAY
from ..read_mode import ReadMode
from .allowance import MONTH, Balance, Limit, schedule_rate
from .intervals import schedule_period, schema_lifetime
from .policy import Intervals, Key, Load, Means, allocate

_CORRECTIONS = 8


@dataclass(frozen=True)
class Forecast:
    """The calls of an idle month of 30 days, at the intervals that the budget allows in the long run."""

    intervals: dict[Key, Intervals]
    own_calls: dict[Key, float]
    """Each binding's, without the reads that it shares with others."""
    by_purpose: dict[Purpose, int]

    @property
    def calls(self) -> int:
        """All of them."""
        return sum(self.by_purpose.values())


def forecast(
    loads: Mapping[Key, Load], limit: Limit, uncapped_bases: Collection[str], share: float = 1
) -> Forecast:
    """The forecast for a capture, or for this share of one."""
    idle = {key: replace(load, sync_cost=0) for key, load in loads.items()}
    # Any 30 days do, and these begin in November.
    balance = Balance(round(limit.calls * share), 0, datetime(2000, 11, 1, tzinfo=UTC).timestamp())
    means = Means(balance.even_rate, schedule_rate(balance), not limit.is_stated, uncapped_bases)
    if not limit.calls:
        return _count(idle, allocate(idle, None))
    paced = {
        key: load
        for key, load in idle.items()
        if load.base_id not in uncapped_bases and not (means.honours_settings and load.has_own_timing)
    }
    # A running capture measures the shared reads that the policy cannot foresee, and slows down for them.
    for _ in range(_CORRECTIONS):
        calls = _count(paced, allocate(idle, means)).calls
        if calls <= balance.limit:
            break
        means = replace(means, rate=means.rate * balance.left / calls)
    return _count(idle, allocate(idle, means))


def _count(idle: Mapping[Key, Load], intervals: dict[Key, Intervals]) -> Forecast:
    totals = defaultdict[Purpose, float](float)
    own_calls = {}
    by_base = defaultdict[str, list[tuple[Load, Intervals]]](list)
    for key, load in idle.items():
        own = _own_calls(load, intervals[key])
        own_calls[key] = sum(own.values())
        for purpose, calls in own.items():
            totals[purpose] += calls
        by_base[load.base_id].append((load, intervals[key]))
    if metadata := by_base.pop("", None):
        # The list of bases, and the schemas of those that no binding reads anyway.
        unread_bases = max(0, max(load.pages for load, _ in metadata) - len(by_base))
        totals[Purpose.SCHEMA] += _moments(metadata) * (1 + unread_bases)
    for bindings in by_base.values():
        for purpose, calls in _shared_calls(bindings).items():
            totals[purpose] += calls
    return Forecast(
        intervals, own_calls, {purpose: round(calls) for purpose, calls in totals.items() if calls}
    )


def _own_calls(load: Load, intervals: Intervals) -> dict[Purpose, float]:
    syncs = MONTH / intervals.sync
    if load.mode is ReadMode.LISTING:
        return {Purpose.COMMENTS: load.pages * syncs} if load.base_id else {}
    if load.mode is ReadMode.FULL_REFRESH:
        scans = MONTH / max(intervals.scan, intervals.sync)
        return {Purpose.SCAN: load.pages * scans, Purpose.CHANGES: syncs - scans}
    polls = syncs if load.mode is ReadMode.POLL else 0
    return {Purpose.SCAN: load.pages * _scheduled_scans(load, intervals), Purpose.CHANGES: polls}


def _shared_calls(bindings: list[tuple[Load, Intervals]]) -> dict[Purpose, float]:
    """A month's reads of one base's payloads, schema and list of webhooks."""
    with_feed = [(load, intervals) for load, intervals in bindings if load.mode is ReadMode.FEED]
    payload_reads = _moments(with_feed)
    schema_reads = _moments(
        [(load, intervals) for load, intervals in bindings if load.mode is not ReadMode.FEED]
    )
    if with_feed:
        interval = min(intervals.sync for _, intervals in with_feed)
        lifetime = schema_lifetime(
            interval,
            is_slowed=all(each.is_slowed for _, each in with_feed),
            is_pinged=all(load.is_pinged for load, _ in with_feed),
        )
        schema_reads = max(schema_reads, MONTH / (math.ceil(lifetime / interval) * interval))
    webhook_checks = min(payload_reads + schema_reads, MONTH / DAY)
    return {Purpose.FEED: payload_reads + webhook_checks, Purpose.SCHEMA: schema_reads}


def _moments(bindings: list[tuple[Load, Intervals]]) -> float:
    """How often in a month one of the bindings is due. A multiple of a shorter interval adds no moment."""
    syncs = sorted({intervals.sync for _, intervals in bindings})
    own = [sync for index, sync in enumerate(syncs) if all(sync % shorter for shorter in syncs[:index])]
    scans = {
        load.schedule: _scheduled_scans(load, each) for load, each in bindings if load.mode.is_incremental
    }
    return sum(MONTH / sync for sync in own) + sum(scans.values())


def _scheduled_scans(load: Load, intervals: Intervals) -> float:
    return MONTH / max(schedule_period(load.schedule), intervals.scan)
