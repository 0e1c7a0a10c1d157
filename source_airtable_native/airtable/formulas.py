"""The conditions that go into `filterByFormula`."""

import math
import string
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

PAGE_SIZE = 100
ID_ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
PREFIXES = [f"rec{first}{second}" for first in ID_ALPHABET for second in ID_ALPHABET]
"""How a record id can begin, in byte order."""


def id_between(start: int, end: int) -> str:
    """Ids that begin with one of `PREFIXES[start:end]`. Character classes, as `<` may ignore case."""
    size, whole, parts = len(ID_ALPHABET), "", []
    for index, first in enumerate(ID_ALPHABET):
        seconds = ID_ALPHABET[max(0, start - index * size) : max(0, end - index * size)]
        if len(seconds) == size:
            whole += first
        elif seconds:
            parts.append(f"{first}[{seconds}]")
    pattern = "|".join([f"[{whole}]", *parts] if whole else parts)
    return f"REGEX_MATCH(RECORD_ID(),{_text(f'^rec({pattern})')})"


def id_in(record_ids: Iterable[str]) -> str:
    return any_of(*(f"RECORD_ID()={_text(record_id)}" for record_id in record_ids))


def id_batches(record_ids: Iterable[str]) -> Iterator[str]:
    """Conditions that each name one page of these records."""
    ids = sorted(record_ids)
    return (id_in(ids[start : start + PAGE_SIZE]) for start in range(0, len(ids), PAGE_SIZE))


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
