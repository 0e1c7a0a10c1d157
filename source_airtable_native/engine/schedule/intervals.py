"""How often a binding is read, and when its schedule fires."""

from functools import lru_cache

from croniter import croniter

from ...settings.durations import DAY, HOUR, MINUTE, WEEK, parse_duration
from ..read_mode import ReadMode

DEFAULT_INTERVALS = {
    ReadMode.FEED: 5 * MINUTE,
    ReadMode.POLL: 5 * MINUTE,
    ReadMode.FULL_REFRESH: 15 * MINUTE,
    ReadMode.LISTING: HOUR,
}

SCHEMA_LIFETIME = HOUR - MINUTE
"""With a feed the schema is still read hourly, because not every change to it yields a payload."""


def interval_of(setting: str | None, mode: ReadMode, stretch: float) -> float:
    """The seconds between two syncs: as set, or else the mode's default times the budget's stretch."""
    if setting:
        return max(1.0, parse_duration(setting))
    return min(DAY, round(DEFAULT_INTERVALS[mode] * stretch))


@lru_cache(maxsize=4096)
def next_refresh(schedule: str, after: float) -> float:
    """When the schedule next asks for a scan. Without one, a weekly scan still finds deletes."""
    return float(croniter(schedule, after).get_next(float)) if schedule else after + WEEK
