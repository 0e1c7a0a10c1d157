"""Works out when a binding's cron schedule fires."""

from functools import cache, lru_cache

from croniter import croniter

from .durations import DAY, WEEK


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
