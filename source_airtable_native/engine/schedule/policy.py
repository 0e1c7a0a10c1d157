"""Divides a rate of calls among a capture's bindings, so that it buys the most freshness. It does no I/O.

Scheduled scans come first, up to their share. For the rest, the mean delay is least when each job's interval
grows with the square root of its cost over its weight.
So what costs calls is slowed, and what is cheap is not.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from ...settings.durations import DAY, MINUTE
from ...settings.models import DEFAULT_SCHEDULE
from ...settings.resource_id import ResourceId
from ..read_mode import ReadMode
from .allowance import MONTH
from .intervals import schedule_period, usual_interval

Key = ResourceId | None
"""A binding's id, or None for discovery."""

_LONGEST_INTERVAL = 31 * DAY
_REFRESH_WEIGHT = 1 / 27  # A full refresh between polls only adds deletes and recomputed values.
_LISTING_WEIGHT = 1 / 100
_LEAST_FLEXIBLE_SHARE = 0.1
_LEAST_CALM_SHARE = 0.1


@dataclass(frozen=True)
class Load:
    """What one binding asks of Airtable."""

    base_id: str
    """Empty for metadata and discovery."""
    mode: ReadMode
    pages: float
    """The calls for one whole read. For `tables`, the number of bases."""
    interval: str | None = None
    schedule: str = DEFAULT_SCHEDULE
    sync_cost: float = 0
    """The measured calls of one sync, apart from scans. It includes the shared reads that it set off."""
    can_poll: bool = True
    reads_clock: bool = False
    is_pinged: bool = False
    """Whether pings announce its changes, so that its interval is only a safeguard."""

    @property
    def usual(self) -> float:
        """The seconds between two syncs while the budget slows nothing."""
        return usual_interval(self.interval, self.mode, self.is_pinged)

    @property
    def has_own_timing(self) -> bool:
        """Whether its settings state an interval, or a schedule other than the default."""
        return bool(self.interval) or self.schedule != DEFAULT_SCHEDULE

    @property
    def usual_cost(self) -> float:
        """The calls of one sync while the budget slows nothing, without a base's shared read."""
        if self.mode is ReadMode.FULL_REFRESH:
            return self.pages + self.sync_cost
        if self.mode is ReadMode.LISTING:
            return self.sync_cost or max(1, self.pages)
        return max(self.sync_cost, 1 if self.mode is ReadMode.POLL else 0)

    @property
    def scheduled_rate(self) -> float:
        """The calls a second that its scheduled scans take."""
        return self.pages / schedule_period(self.schedule) if self.mode.is_incremental else 0


@dataclass(frozen=True)
class Means:
    """What there is to divide."""

    rate: float
    """Calls a second."""
    schedule_rate: float
    """The part of that which scheduled scans may take."""
    honours_settings: bool
    """Whether a stated interval or schedule is kept, whatever it costs."""
    uncapped_bases: Collection[str] = ()


@dataclass(frozen=True)
class Intervals:
    """How often one binding is read."""

    sync: float
    scan: float = 0
    """The least seconds between two routine scans. 0 leaves them to the schedule, or to every sync."""
    is_slowed: bool = False
    """Whether `sync` is longer than usual."""
    in_rounds: bool = False
    """Whether it is slowed together with other tables of its base, with which it shares a read."""


@dataclass(frozen=True)
class _Job:
    cost: float
    weight: float
    shortest: float
    """The interval below which it gains nothing."""

    def interval(self, price: float) -> float:
        return min(
            max(self.shortest, price * math.sqrt(self.cost / self.weight)),
            max(self.shortest, _LONGEST_INTERVAL),
        )


def allocate(loads: Mapping[Key, Load], means: Means | None) -> dict[Key, Intervals]:
    """Each binding's intervals. Without `means` there is no budget."""
    intervals = {key: Intervals(load.usual) for key, load in loads.items()}
    if means is None:
        return intervals
    limited = {key: load for key, load in loads.items() if load.base_id not in means.uncapped_bases}
    scan_gaps, scheduled_rate = _thin_schedules(limited, means)
    flexible = {key: load for key, load in limited.items() if not (means.honours_settings and load.interval)}
    fixed_rate = _usual_rate([load for key, load in limited.items() if key not in flexible])
    rate = max(means.rate - scheduled_rate - fixed_rate, _LEAST_FLEXIBLE_SHARE * means.rate)
    if _usual_rate(flexible.values()) > rate:
        intervals |= _slow_down(flexible, rate)
    for key, gap in scan_gaps.items():
        intervals[key] = replace(intervals[key], scan=gap)
    return intervals


def _usual_rate(loads: Iterable[Load]) -> float:
    """The calls a second at the usual intervals, apart from scheduled scans."""
    by_base = defaultdict[str, list[Load]](list)
    for load in loads:
        by_base[load.base_id].append(load)
    rate = 0.0
    for base_id, group in by_base.items():
        measured = sum(load.usual_cost / load.usual for load in group)
        shared_read = 1 / min(load.usual for load in group) if base_id else 0
        least = shared_read + sum(replace(load, sync_cost=0).usual_cost / load.usual for load in group)
        rate += max(measured, least)
    return rate


def _thin_schedules(loads: Mapping[Key, Load], means: Means) -> tuple[dict[Key, float], float]:
    """The least gap between the scans of each table whose schedule must thin out, and the rate of all."""
    calm: dict[Key, Load] = {}
    needy: dict[Key, Load] = {}
    honoured_rate = 0.0
    for key, load in loads.items():
        if means.honours_settings and load.schedule != DEFAULT_SCHEDULE:
            honoured_rate += load.scheduled_rate
        elif load.mode is ReadMode.FEED and not load.reads_clock:
            calm[key] = load  # Its scan is only a safeguard.
        elif load.mode.is_incremental:
            needy[key] = load
    calm_rate = sum(load.scheduled_rate for load in calm.values())
    needy_rate = sum(load.scheduled_rate for load in needy.values())
    allowed = means.schedule_rate
    if calm_rate + needy_rate <= allowed:
        return {}, honoured_rate + calm_rate + needy_rate

    for_calm = min(calm_rate, max(allowed - needy_rate, _LEAST_CALM_SHARE * allowed))
    gaps: dict[Key, float] = {}
    for group, wanted, granted in ((calm, calm_rate, for_calm), (needy, needy_rate, allowed - for_calm)):
        if wanted > granted * (1 + 1e-9):
            factor = wanted / granted if granted else math.inf
            gaps |= {
                key: min(schedule_period(load.schedule) * factor, 12 * MONTH) for key, load in group.items()
            }
    return gaps, honoured_rate + allowed


def _slow_down(loads: Mapping[Key, Load], rate: float) -> dict[Key, Intervals]:
    """The tables of a base read their changes in rounds.

    Full refreshes and listings are jobs of their own.
    """
    members = defaultdict[str, list[Load]](list)
    own_jobs: dict[Key, _Job] = {}
    for key, load in loads.items():
        if load.mode is ReadMode.LISTING:
            own_jobs[key] = _Job(load.usual_cost, _LISTING_WEIGHT, load.usual)
        elif not load.can_poll:
            own_jobs[key] = _Job(load.usual_cost, 1, load.usual)
        else:
            members[load.base_id].append(load)
            if load.mode is ReadMode.FULL_REFRESH and load.pages > 1:
                own_jobs[key] = _Job(load.pages, _REFRESH_WEIGHT, load.usual)
    rounds = {base_id: _round_job(tables) for base_id, tables in members.items()}

    # Reading changes has first claim on half of the rate, so that no scan can starve it.
    round_price = min(_price([*rounds.values(), *own_jobs.values()], rate), _price(rounds.values(), rate / 2))
    round_rate = sum(job.cost / job.interval(round_price) for job in rounds.values())
    own_price = _price(own_jobs.values(), rate - round_rate)

    intervals = {}
    for key, load in loads.items():
        own = _whole_minutes(own_jobs[key].interval(own_price), load.usual) if key in own_jobs else load.usual
        if load.mode is ReadMode.LISTING or not load.can_poll:
            intervals[key] = Intervals(own, is_slowed=own > load.usual)
            continue
        sync = _whole_minutes(rounds[load.base_id].interval(round_price), load.usual)
        is_slowed = sync > load.usual
        intervals[key] = Intervals(sync, own if own > sync else 0, is_slowed, in_rounds=is_slowed)
    return intervals


def _round_job(tables: list[Load]) -> _Job:
    """One read of a base's changes. A table of one page is scanned in it, since a poll would cost as much."""
    without_feed = [load for load in tables if load.mode is not ReadMode.FEED]
    small_scans = sum(load.mode is ReadMode.FULL_REFRESH and load.pages <= 1 for load in tables)
    least = 1 + len(without_feed) - small_scans
    cost = max(sum(load.sync_cost for load in tables), least) + small_scans
    return _Job(cost, len(tables), min(load.usual for load in tables))


def _price(jobs: Iterable[_Job], rate: float) -> float:
    """The factor at which the jobs' intervals make them take this rate together."""
    # The jobs that stay at their shortest interval up to the highest price come last.
    slowed = sorted(jobs, key=lambda job: job.shortest / math.sqrt(job.cost / job.weight))
    demand = sum(math.sqrt(job.cost * job.weight) for job in slowed)
    while slowed:
        if rate <= 0:
            return math.inf
        price = demand / rate
        job = slowed[-1]
        if price * math.sqrt(job.cost / job.weight) > job.shortest:
            return price
        slowed.pop()
        demand -= math.sqrt(job.cost * job.weight)
        rate -= job.cost / job.shortest
    return 0


def _whole_minutes(interval: float, usual: float) -> float:
    """A slowed interval, rounded up so that it is steady and easy to read."""
    if interval <= usual:
        return usual
    unit = MINUTE if interval > MINUTE else 1
    return math.ceil(interval / unit) * unit


def stretch_of(loads: Mapping[Key, Load], intervals: Mapping[Key, Intervals]) -> float:
    """How many times longer than usual the most slowed interval is."""
    return round(max((intervals[key].sync / load.usual for key, load in loads.items()), default=1), 1)
