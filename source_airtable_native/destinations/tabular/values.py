"""Fits a cell's value into a column of some kind, and reads it back."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import orjson

CURRENCY_DIGITS = 38
CURRENCY_SCALE = 9
"""Every warehouse has a decimal type of this size."""

_LARGEST_CURRENCY = 10 ** (CURRENCY_DIGITS - CURRENCY_SCALE - 1)
_MIDNIGHT = "T00:00:00.000Z"


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) else None


def _integer(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def _decimal(value: Any) -> float | None:
    return value if _integer(value) is not None else _number(value)


def _currency(value: Any) -> Decimal | None:
    if type(value) not in (int, float) or abs(value) >= _LARGEST_CURRENCY:
        return None
    return Decimal(repr(value)) if round(value, CURRENCY_SCALE) == value else None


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


def as_ascii_json(value: Any) -> str:
    """The value as JSON text that a database of any encoding can hold."""
    text = as_json(value)
    return text if text.isascii() else json.dumps(orjson.loads(text), separators=(",", ":"))


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "text": lambda value: value if type(value) is str else None,
    "decimal": _decimal,
    "number": _number,
    "currency": _currency,
    "integer": _integer,
    "boolean": lambda value: value if type(value) is bool else None,
    "date": _date,
    "datetime": _datetime,
    "json": as_json,
}
"""By kind: what the driver is given for a value that is not null, or None if it does not fit."""


def natural_reading(value: Any, kind: str, takes_first: bool = False) -> tuple[Any, bool]:
    """What a column of this kind can show of a value, if anything, and whether that loses nothing.

    `takes_first` is for a single link or its lookup, which can hold several items all the same.
    """
    if (fitting := CONVERTERS[kind](value)) is not None:
        return fitting, True
    if isinstance(value, list):
        return _read_list(value, kind, takes_first)
    if isinstance(value, dict):
        return None, False
    if kind == "text":
        return _as_text(value), True
    if isinstance(value, str):
        return _read_text(value, kind)
    if kind == "currency" and _number(value) is not None:
        return _currency(round(value, CURRENCY_SCALE)), False
    if kind == "integer" and _number(value) is not None and float(value).is_integer():
        whole = _integer(int(value))
        return whole, whole is not None
    return None, False


def _read_list(value: list[Any], kind: str, takes_first: bool) -> tuple[Any, bool]:
    items = [item for item in value if item is not None]
    if len(items) == 1 or (items and takes_first):
        reading, is_exact = natural_reading(items[0], kind)
        return reading, is_exact and len(value) == 1
    if kind == "text" and items and not any(isinstance(item, list | dict) for item in items):
        return ", ".join(map(_as_text, items)), False
    return None, not value


def _read_text(text: str, kind: str) -> tuple[Any, bool]:
    if kind == "date" and _datetime(text):
        return text[:10], text.endswith(_MIDNIGHT)
    if kind == "datetime" and _date(text):
        return text + _MIDNIGHT, True
    if kind == "boolean" and text in ("true", "false"):
        return text == "true", True
    if kind in ("decimal", "number", "currency", "integer") and text.isascii() and "_" not in text:
        with suppress(ValueError):
            number = float(text)
            reading, is_exact = natural_reading(number, kind) if math.isfinite(number) else (None, False)
            return reading, is_exact and _as_text(number) == text
    return None, False


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value).removesuffix(".0")


def stored_value(stored: Any, kind: str) -> Any:
    """What a driver gave for a column, in the form that Airtable uses. Both databases give the same.

    What someone has put there by hand, and is not of the column's kind, stays as it is.
    """
    with suppress(TypeError, ValueError):
        if kind == "json":
            return orjson.loads(stored)
        if kind in ("decimal", "number", "currency"):
            number = float(stored)
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        if kind == "boolean" and stored in (0, 1):
            return bool(stored)
        if kind == "datetime" and (moment := datetime.fromisoformat(stored)).tzinfo:
            precision = "microseconds" if moment.microsecond % 1000 else "milliseconds"
            return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
    return stored


def kind_of_value(value: Any) -> str:
    """The kind of column for a key of an object, which no schema describes."""
    return {str: "text", bool: "boolean", int: "decimal", float: "decimal"}.get(type(value), "json")


def timestamp(time: float) -> str:
    """A time as both databases read it, in microseconds."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
