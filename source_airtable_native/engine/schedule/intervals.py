"""How often a binding is usually read, and when its schedule fires."""

from functools import cache, lru_cache

from croniter import croniter

from ...settings.durations import DAY, HOUR, MINUTE, WEEK, parse_duration
from ..read_mode import ReadMode

_USUAL_INTERVALS = {
    ReadMode.FEED: 5 * MINUTE,
    ReadMode.POLL: 5 * MINUTE,
    ReadMode.FULL_REFRESH: 15 * MINUTE,
    ReadMode.LISTING: HOUR,
}
_PINGED_INTERVALS = _USUAL_INTERVALS | {ReadMode.FEED: HOUR, ReadMode.LISTING: 2 * HOUR}


def usual_interval(setting: str | None, mode: ReadMode, is_pinged: bool = False) -> float:
    """The seconds between two syncs while the budget slows nothing."""
    if setting:
        return max(1.0, parse_duration(setting))
    return (_PINGED_INTERVALS if is_pinged else _USUAL_INTERVALS)[mode]


def schema_lifetime(interval: float, *, is_slowed: bool, is_pinged: bool) -> float:
    """For how long a table with the feed relies on a schema. Not every change to one yields a payload."""
    if is_slowed:
        return min(max(HOUR, 12 * interval), DAY) - MINUTE
    return (2 * HOUR if is_pinged else HOUR) - MINUTE


@lru_cache(maxsize=4096)
def next_refresh(schedule: str, after: float) -> float:
    """When the schedule next asks for a scan. Without one, a weekly scan still finds deletes."""
    return float(croniter(schedule, after).get_next(float)) if schedule else after + WEEK


@cache
def schedule_period(schedule: str) -> float:
    """The mean seconds between two scheduled scans, judged by at most four weeks of firings."""
    first = next_refresh(schedule, 0.0)
    latest = first
    firings = 0
    while latest - first < 4 * WEEK and (firings < 300 or (latest - first) % DAY):
        latest = next_refresh(schedule, latest)
        firings += 1
    return (latest - first) / firings
