"""Fits a cell's value into a column of some kind."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

import orjson


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) else None


def _integer(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def _date(value: Any) -> str | None:
    try:
        return value if date.fromisoformat(value).isoformat() == value else None
    except (TypeError, ValueError):
        return None


def _datetime(value: Any) -> str | None:
    try:
        datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    is_utc_time = value[10:11] == "T" and value.endswith("Z")
    return str(value) if is_utc_time else None


def as_json(value: Any) -> str:
    """The value as compact JSON text."""
    return orjson.dumps(value).decode()


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "text": lambda value: value if type(value) is str else None,
    "number": _number,
    "integer": _integer,
    "boolean": lambda value: value if type(value) is bool else None,
    "date": _date,
    "datetime": _datetime,
    "json": as_json,
}
"""By kind: what the driver is given for a value that is not null, or None if it does not fit."""


def has_nul(value: Any) -> bool:
    """Whether the value holds the NUL character anywhere."""
    if type(value) is str:
        return "\x00" in value
    return type(value) in (list, dict) and b"\\u0000" in orjson.dumps(value)


def without_nul(name: str) -> str:
    """A name as PostgreSQL can store it."""
    return name.replace("\x00", "\ufffd")


def kind_of_value(value: Any) -> str:
    """The kind of column for a key of an object, which no schema describes."""
    return {str: "text", bool: "boolean", int: "number", float: "number"}.get(type(value), "json")


def timestamp(time: float) -> str:
    """A time as both databases read it, in microseconds."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
