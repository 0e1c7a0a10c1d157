"""The conditions that go into `filterByFormula`."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime


def id_in(record_ids: Iterable[str]) -> str:
    return any_of(*(f"RECORD_ID()={_text(record_id)}" for record_id in record_ids))


def modified_time(field_id: str | None) -> str:
    """A record's modified time. A blank one would make a comparison fail, and silently hide the record."""
    time = f"{{{field_id}}}" if field_id else "LAST_MODIFIED_TIME()"
    return f"IF({time},{time},CREATED_TIME())"


def after(expression: str, time: float) -> str:
    return f"IS_AFTER({expression},{_time(math.floor(time))})"


def before(expression: str, time: float) -> str:
    return f"IS_BEFORE({expression},{_time(math.ceil(time))})"


def all_of(*conditions: str) -> str:
    return f"AND({','.join(conditions)})"


def any_of(*conditions: str) -> str:
    return f"OR({','.join(conditions)})"


def _time(whole_seconds: int) -> str:
    return _text(datetime.fromtimestamp(whole_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"))


def _text(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
