"""Validators of single settings. A ValueError says what is wrong, and what to write instead."""

import re
from datetime import UTC, datetime
from typing import Any

from .durations import parse_duration
from .resource_id import ResourceId

_LONGEST_SCHEDULE = 1000


def check_interval(interval: Any) -> str:
    """Accepts a duration."""
    parse_duration(str(interval))
    return str(interval)


def check_schedule(schedule: Any) -> Any:
    """A cron schedule, or the empty text for none."""
    if normalize_choice(schedule) in ("off", ""):
        return ""
    if isinstance(schedule, str) and not _fires(schedule):
        raise ValueError(
            f"{schedule[:100]!r} is not a five-field cron schedule (minute hour day month weekday) that ever "
            'fires. Write one such as "55 23 * * *", or off for none'
        )
    return schedule


def _fires(schedule: str) -> bool:
    from croniter import croniter  # The spec request does not need it.

    # "R" picks a random time at each reading, so a firing could be missed or repeated.
    is_random = re.search(r"\br\b", schedule, re.IGNORECASE)
    if len(schedule) > _LONGEST_SCHEDULE or len(schedule.split()) != 5 or is_random:
        return False
    try:
        # Some schedules parse, and fail only when their next firing is looked for.
        firings = croniter(schedule, 0.0)
        for _ in range(3):
            firings.get_next(float)
    except ValueError:
        return False
    return croniter.is_valid(schedule, strict=True)


def check_secret(secret: str) -> str:
    """Accepts text that can go into an HTTP header."""
    if not re.fullmatch(r"[!-~]+", secret):
        raise ValueError("it is empty, or holds a space or a character that no token has. Copy it again")
    return secret


def check_id(text: str) -> str:
    """Accepts a resource id."""
    return str(ResourceId.parse(text))


def normalize_choice(value: Any) -> Any:
    """One of a few words, however it was typed. YAML 1.1 reads a bare `off` as false."""
    if value is False:
        return "off"
    return value.strip().lower() if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    """Lets a single name stand for a list of one."""
    return [value] if isinstance(value, str) else value


def assume_utc(time: datetime) -> datetime:
    """Gives a time without a zone the zone UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC)
