"""When things come due."""

import math
from functools import lru_cache

from croniter import croniter

from ..config import Resource, seconds

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY

DEFAULT_INTERVALS = {"poll": 300.0, "scan": 900.0, "list": HOUR}


def interval_of(resource: Resource, mode: str) -> float:
    return max(1.0, seconds(resource.interval)) if resource.interval else DEFAULT_INTERVALS[mode]


def next_tick(after: float, interval: float, anchor: float) -> float:
    """The first whole number of intervals from the anchor that lies after a time."""
    return anchor + (math.floor((after - anchor) / interval + 1e-6) + 1) * interval


@lru_cache(maxsize=4096)
def next_refresh(schedule: str, after: float) -> float:
    """When the schedule next asks for a scan. Without one, a weekly scan still finds deletes."""
    return float(croniter(schedule, after).get_next(float)) if schedule else after + WEEK
