"""Keeps a record's `createdTime` in the ledger, since the payload of a change does not repeat it."""

import time
from binascii import a2b_base64, b2a_base64
from datetime import datetime
from functools import lru_cache

_SEPARATOR = "."  # No digest holds one.
_SHORTEST_DIGESTS = 16


def with_created_time(digests: str, created_time: str) -> str:
    """The ledger's value for a record. A time that six characters cannot hold exactly is left out."""
    return digests + _packed(created_time)


def digests_of(value: str | None) -> str | None:
    """A ledger's value without its time."""
    return value and value.partition(_SEPARATOR)[0]


def lacks_created_time(value: str) -> bool:
    """Whether a ledger's value holds real digests, which one in doubt does not, and no time."""
    return _SEPARATOR not in value and len(value) >= _SHORTEST_DIGESTS


def created_time_of(value: str | None) -> str:
    """The time in a ledger's value, as Airtable writes it, or empty text if it holds none."""
    packed = (value or "").partition(_SEPARATOR)[2]
    return _written(int.from_bytes(a2b_base64(f"{packed}=="))) if packed else ""


@lru_cache(maxsize=256)
def _packed(created_time: str) -> str:
    try:
        seconds = int(datetime.fromisoformat(created_time).timestamp())
        packed = b2a_base64(seconds.to_bytes(4))[:6].decode()
    except (ValueError, OverflowError):
        return ""
    is_exact = len(created_time) == len("2026-01-05T10:00:00.000Z") and created_time.endswith(".000Z")
    return _SEPARATOR + packed if is_exact else ""


def _written(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(seconds))
