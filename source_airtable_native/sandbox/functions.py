"""The operators and plain functions of Airtable's formula language."""

import math
import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any


class CellError(Exception):
    """The formula has no value for this record."""


def text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(text(item) for item in value if item is not None)
    if isinstance(value, dict):
        return text(value.get("name") or value.get("text") or value.get("value") or value.get("filename"))
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else str(value)


def _number(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        return _number(value[0])
    return value if isinstance(value, int | float) else float(value) if value else 0


def _time(value: Any) -> datetime:
    time = datetime.fromisoformat(value)  # A blank is an error, as clients report.
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _divide(left: Any, right: Any) -> float:
    top, bottom = _number(left), _number(right)
    return float(top / bottom) if bottom else math.copysign(math.inf, top) if top else math.nan


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def apply(left: Any, right: Any) -> bool:
        if isinstance(left, int | float) or isinstance(right, int | float):
            return compare(_number(left), _number(right))
        return compare(text(left), text(right))

    return apply


OPERATORS: dict[str, Callable[..., Any]] = {
    "=": _comparing(operator.eq),
    "!=": _comparing(operator.ne),
    "<": _comparing(operator.lt),
    "<=": _comparing(operator.le),
    ">": _comparing(operator.gt),
    ">=": _comparing(operator.ge),
    "+": lambda left, right: _number(left) + _number(right),
    "-": lambda left, right: _number(left) - _number(right),
    "*": lambda left, right: _number(left) * _number(right),
    "/": _divide,
    "&": lambda left, right: text(left) + text(right),
}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "BLANK": lambda: None,
    "FALSE": lambda: False,
    "FIND": lambda part, whole: text(whole).find(text(part)) + 1,
    "IS_AFTER": lambda left, right: _time(left) > _time(right),
    "IS_BEFORE": lambda left, right: _time(left) < _time(right),
    "LEN": lambda value: len(text(value)),
    "LOWER": lambda value: text(value).lower(),
    "NOT": operator.not_,
    "REGEX_MATCH": lambda value, pattern: bool(re.search(pattern, text(value))),
    "TRUE": lambda: True,
}
