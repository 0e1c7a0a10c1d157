"""Reads and writes lengths of time, and writes moments."""

import re
import time
from functools import lru_cache

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_LONGEST_DAYS = 3650
_NUMBER = r"(\d+(?:\.\d+)?)"
_ISO = re.compile(rf"p(?:{_NUMBER}w)?(?:{_NUMBER}d)?(?:t(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?)?")
_SHORT = re.compile("".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in "wdhms"))


@lru_cache(maxsize=256)
def parse_duration(duration: str) -> float:
    """The seconds in an ISO 8601 duration such as `PT5M`, or in a short one such as `5m`."""
    text = duration.strip().lower()
    match = _ISO.fullmatch(text) or _SHORT.fullmatch(text)
    if not match or not any(match.groups()):
        raise ValueError(
            f"{duration[:100]!r} is not a duration. Give weeks, days, hours, minutes or seconds, "
            "such as PT5M (or 5m), PT1H or P1D"
        )
    units = (WEEK, DAY, HOUR, MINUTE, 1)
    seconds = sum(float(count or 0) * unit for count, unit in zip(match.groups(), units, strict=True))
    if seconds > _LONGEST_DAYS * DAY:
        raise ValueError(f"it is longer than the limit of {_LONGEST_DAYS:,} days. Shorten it")
    return seconds


def format_duration(seconds: float) -> str:
    """A length of time in its largest unit and the next one, such as `2h 5m`."""
    days, rest = divmod(round(seconds), 86400)
    hours, rest = divmod(rest, 3600)
    minutes, rest = divmod(rest, 60)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    while parts and parts[0][0] == 0:
        parts.pop(0)
    return " ".join(f"{count}{unit}" for count, unit in parts[:2] if count) or "0s"


def format_moment(moment: float) -> str:
    """A time in UTC, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))
