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
    """Matches the ids that begin with one of `PREFIXES[start:end]`.

    It uses character classes, because `<` may ignore letter case.
    """
    whole_firsts = ""
    alternatives = []
    for index, first in enumerate(ID_ALPHABET):
        first_prefix = index * len(ID_ALPHABET)
        seconds = ID_ALPHABET[max(0, start - first_prefix) : max(0, end - first_prefix)]
        if seconds == ID_ALPHABET:
            whole_firsts += first
        elif seconds:
            alternatives.append(f"{first}[{seconds}]")
    if whole_firsts:
        alternatives.insert(0, f"[{whole_firsts}]")
    pattern = f"^rec({'|'.join(alternatives)})"
    return f"REGEX_MATCH(RECORD_ID(),{_text(pattern)})"


def id_in(record_ids: Iterable[str]) -> str:
    """Matches these records."""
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
    """Matches where the expression is later than a time, rounded down to whole seconds."""
    return f"IS_AFTER({expression},{_time(math.floor(time))})"


def before(expression: str, time: float) -> str:
    """Matches where the expression is earlier than a time, rounded up to whole seconds."""
    return f"IS_BEFORE({expression},{_time(math.ceil(time))})"


def all_of(*conditions: str) -> str:
    """Matches where every condition does."""
    return f"AND({','.join(conditions)})"


def any_of(*conditions: str) -> str:
    """Matches where any condition does."""
    return f"OR({','.join(conditions)})"


def _time(whole_seconds: int) -> str:
    return _text(datetime.fromtimestamp(whole_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"))


def _text(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
