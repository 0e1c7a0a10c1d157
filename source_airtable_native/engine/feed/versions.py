"""Merges what several payloads say of one record into the version that the last of them shows."""

from dataclasses import dataclass

from ...airtable.payloads import Payload, RecordChange
from ...airtable.responses import Json


@dataclass(frozen=True, slots=True)
class Version:
    """A record's cells after its last transaction, in the payloads' form."""

    time: float
    transaction: int
    current: Json
    """The cells that this transaction has changed."""
    unchanged: Json
    changed_ids: frozenset[str]
    """The ids of the fields that any of the merged payloads has changed."""
    created_time: str = ""
    """It is known if one of them has created the record."""
    is_creation: bool = False
    """Whether the last transaction has."""
    is_whole: bool = True
    """False if other pieces of that transaction may have been acted on already."""
    size: int = 0
    """Roughly the bytes that it took in its payload."""


def merged(
    earlier: Version | None, change: RecordChange, payload: Payload, *, settled: int, size: int
) -> Version:
    """The record after one more payload. `settled` is the last transaction of the round before.

    One transaction can come in pieces, and the `unchanged` of a piece may be from before the others. So
    what any piece has in `current` wins.
    """
    current = change.current
    unchanged = change.unchanged
    is_creation = bool(change.created_time)
    is_whole = payload.transaction > settled
    if earlier and earlier.transaction >= payload.transaction:
        current = earlier.current | current
        unchanged = earlier.unchanged | unchanged
        is_creation |= earlier.is_creation
        is_whole = earlier.is_whole and earlier.transaction == payload.transaction
    return Version(
        time=payload.time,
        transaction=payload.transaction,
        current=current,
        unchanged=unchanged,
        changed_ids=frozenset(current).union(earlier.changed_ids if earlier else ()),
        created_time=change.created_time or (earlier.created_time if earlier else ""),
        is_creation=is_creation,
        is_whole=is_whole,
        size=size,
    )
