"""Forecasts the calls of a month in which nobody edits, from the demands that the schedule goes by."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ..airtable.meter import Lane, Purpose
from ..settings.durations import DAY
from ..settings.schedules import schedule_period
from .budget.account import MONTH, Account
from .budget.accounts import Accounts
from .health import Key
from .read_mode import ReadMode
from .schedule.demand import Demand, listing_pause


@dataclass(frozen=True)
class _Use:
    """Calls that come again and again."""

    key: Key
    """None for the reads that bindings share."""
    purpose: Purpose
    lane: Lane
    calls: float
    interval: float


@dataclass
class Forecast:
    """An idle month of 30 days, after the savings of a new budget are spent."""

    intervals: dict[Key, float] = field(default_factory=dict)
    scan_intervals: dict[Key, float] = field(default_factory=dict)
    """Only those that the budget lengthens."""
    own_calls: Counter[Key] = field(default_factory=Counter)
    by_purpose: Counter[Purpose] = field(default_factory=Counter)
    overruns: list[tuple[int, int]] = field(default_factory=list)
    """The calls and the limit of each budget that stated intervals and schedules would pass."""


def forecast(demands: Mapping[Key, Demand], accounts: Accounts) -> Forecast:
    """Finds how long work stands in each line when the bindings take just what each budget gives them."""
    by_account = defaultdict[Account, dict[Key, Demand]](dict)
    for key, demand in demands.items():
        by_account[accounts.of(demand.base_id)][key] = demand
    result = Forecast()
    for account, own in by_account.items():
        is_tight = 0 < account.limit < _monthly_calls(_uses(own, 0), {}, Lane.CHANGES)
        pause = listing_pause([account] if is_tight else [])
        uses = _uses(own, pause)
        waits = _waits(uses, account.limit)
        for use in uses:
            result.own_calls[use.key] += round(_monthly_calls([use], waits, use.lane))
        for purpose in Purpose:
            alike = [use for use in uses if use.purpose is purpose]
            result.by_purpose += {purpose: round(_monthly_calls(alike, waits, *Lane))}
        for key, demand in own.items():
            interval = max(demand.interval, 0 if demand.base_id or demand.keeps_interval else pause)
            result.intervals[key] = interval + waits.get(_lane_of(demand), 0)
            if demand.scan_calls and not demand.keeps_schedule and waits[Lane.UPKEEP]:
                result.scan_intervals[key] = max(
                    result.intervals[key], _scan_period(demand) + waits[Lane.UPKEEP]
                )
        calls = round(_monthly_calls(uses, waits, *Lane))
        if 0 < 1.1 * account.limit < calls:
            result.overruns.append((calls, account.limit))
    return result


def _monthly_calls(uses: Iterable[_Use], waits: Mapping[Lane, float], *lanes: Lane) -> float:
    return sum(
        use.calls * MONTH / (use.interval + waits.get(use.lane, 0)) for use in uses if use.lane in lanes
    )


def _waits(uses: list[_Use], limit: int) -> dict[Lane, float]:
    """Each bucket gets half of the calls, and whatever the other leaves."""
    supply = limit - min(_monthly_calls(uses, {}, Lane.HONOURED), limit / 2) if limit else math.inf

    def wait_in(lane: Lane, other: Lane) -> float:
        share = max(supply / 2, supply - _monthly_calls(uses, {}, other))
        return _least_wait(lambda wait: _monthly_calls(uses, {lane: wait}, lane) <= share)

    return {Lane.CHANGES: wait_in(Lane.CHANGES, Lane.UPKEEP), Lane.UPKEEP: wait_in(Lane.UPKEEP, Lane.CHANGES)}


def _least_wait(is_enough: Callable[[float], bool]) -> float:
    too_short, enough = 1.0, 0 if is_enough(0) else 12 * MONTH
    while enough > 1.005 * too_short:
        wait = math.sqrt(too_short * enough)
        too_short, enough = (too_short, wait) if is_enough(wait) else (wait, enough)
    return enough


def _lane_of(demand: Demand) -> Lane:
    return Lane.HONOURED if demand.keeps_interval else demand.lane


def _scan_period(demand: Demand) -> float:
    return schedule_period(demand.schedule) if demand.mode.is_incremental else demand.interval


def _uses(demands: Mapping[Key, Demand], pause: float) -> list[_Use]:
    """The bindings' own calls, and those that they share. All bases are read at most once in `pause`."""
    uses = []
    by_base = defaultdict[str, list[Demand]](list)
    for key, demand in demands.items():
        by_base[demand.base_id].append(demand)
        purposes = {ReadMode.FULL_REFRESH: Purpose.SCAN, ReadMode.LISTING: Purpose.COMMENTS}
        if demand.base_id:
            purpose = purposes.get(demand.mode, Purpose.CHANGES)
            uses.append(_Use(key, purpose, _lane_of(demand), demand.most_calls, demand.interval))
        if demand.scan_calls:  # A scan takes the place of a poll.
            lane = Lane.HONOURED if demand.keeps_schedule else Lane.UPKEEP
            uses.append(_Use(key, Purpose.SCAN, lane, demand.scan_calls - demand.calls, _scan_period(demand)))
    for base_id, members in by_base.items():
        first = min(members, key=lambda demand: (demand.interval, demand.lane))
        lane = _lane_of(first)
        if not base_id:
            # Unless they are read rarely, the schemas are read for their tables anyway.
            calls = max(1, max(demand.calls for demand in members) - (0 if pause else len(by_base) - 1))
            uses.append(_Use(None, Purpose.SCHEMA, lane, calls, max(first.interval, pause)))
            continue
        has_feed = any(demand.mode is ReadMode.FEED for demand in members)
        schema_interval = min(
            max(each.interval, each.schema_lifetime if each.mode is ReadMode.FEED else 0) for each in members
        )
        uses.append(_Use(None, Purpose.FEED, lane, has_feed, first.interval))
        uses.append(_Use(None, Purpose.SCHEMA, lane, first.interval / schema_interval, first.interval))
        uses.append(_Use(None, Purpose.FEED, lane, 1, max(DAY, first.interval)))  # The list of webhooks.
    return uses
