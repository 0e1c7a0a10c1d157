"""Intervals and the schedule."""

from functools import lru_cache

from croniter import croniter

from ..settings.durations import DAY, HOUR, WEEK, parse_duration

DEFAULT_INTERVALS = {"feed": 300.0, "poll": 300.0, "scan": 900.0, "list": HOUR}

SCHEMA_KEEP = HOUR - 60
"""With a feed the schema is still read hourly, because not every change to it yields a payload."""


@lru_cache(maxsize=4096)
def interval_of(setting: str | None, mode: str, stretch: float) -> float:
    if setting:
        return max(1.0, parse_duration(setting))
    return min(DAY, round(DEFAULT_INTERVALS[mode] * stretch))


@lru_cache(maxsize=4096)
def next_refresh(schedule: str, after: float) -> float:
    """When the schedule next asks for a scan. Without one, a weekly scan still finds deletes."""
    return float(croniter(schedule, after).get_next(float)) if schedule else after + WEEK
