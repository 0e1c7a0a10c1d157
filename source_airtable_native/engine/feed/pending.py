"""What the change feed has said about one table, and its binding has not yet acted on."""

from dataclasses import dataclass, field

from ...airtable.payloads import Payload
from ..state.model import Position


@dataclass
class ChangedRecords:
    """The records of a table that payloads have named."""

    times: dict[str, float] = field(default_factory=dict)
    """When each record last changed, the destroyed ones included."""
    destroyed: set[str] = field(default_factory=set)
    recomputed: set[str] = field(default_factory=set)
    """The records of which a lookup, rollup or count was named."""
    has_gap: bool = False
    """Whether something may have changed that no payload names, so that only a scan is safe."""

    def add(self, record_id: str, time: float) -> None:
        """Notes a change to a record."""
        self.times[record_id] = max(time, self.times.get(record_id, 0))


@dataclass
class _Unsorted:
    """Payloads' contents. Which of their fields matter is known only with the schema, which is read later."""

    has_gap: bool = False
    existence: dict[str, tuple[bool, float]] = field(default_factory=dict)
    """Whether each record exists after its last creation or destruction, and the time of that."""
    remade_fields: set[str] = field(default_factory=set)
    edits: dict[tuple[frozenset[str], bool], dict[str, float]] = field(default_factory=dict)
    """The times of edits by record id, grouped by the edited fields and by whether Airtable made them."""


class PendingChanges:
    """Collects one table's share of its base's payloads."""

    def __init__(self, table_id: str, position: Position | None) -> None:
        self.position = position
        """Where the payloads that are not yet collected begin."""
        self._table_id = table_id
        self._unsorted = _Unsorted()
        self._changed = ChangedRecords()

    def skip_to(self, position: Position | None) -> None:
        """Gives up on the payloads before a position. None says that the feed is gone."""
        self._unsorted.has_gap |= position != self.position
        self.position = position

    def add(self, payload: Payload) -> None:
        """Collects what a payload says of the table."""
        unsorted = self._unsorted
        unsorted.has_gap |= payload.unreadable or self._table_id in payload.created_tables
        change = payload.tables.get(self._table_id)
        if not change:
            return
        unsorted.existence |= dict.fromkeys(change.created, (True, payload.time))
        unsorted.existence |= dict.fromkeys(change.destroyed, (False, payload.time))
        unsorted.remade_fields |= change.remade_fields
        for record_id, field_ids in change.changed.items():
            unsorted.edits.setdefault((field_ids, change.by_system), {})[record_id] = payload.time

    def changed_records(
        self, relevant: set[str], through_links: set[str], clock_fields: frozenset[str]
    ) -> ChangedRecords:
        """The changes up to `position` to the `relevant` fields. They are given again until `clear`.

        `through_links` holds the ids of the lookups, rollups and counts among those fields.
        """
        changed = self._changed
        unsorted = self._unsorted
        self._unsorted = _Unsorted()
        for (field_ids, by_system), times in unsorted.edits.items():
            # A formula with NOW() names every record again and again. The schedule covers that.
            if field_ids & (through_links - clock_fields):
                changed.recomputed.update(times)
            if not field_ids or field_ids & (relevant - clock_fields if by_system else relevant):
                for record_id, time in times.items():
                    changed.add(record_id, time)
        for record_id, (exists, time) in unsorted.existence.items():
            changed.add(record_id, time)
            if exists:
                changed.destroyed.discard(record_id)
            else:
                changed.destroyed.add(record_id)
        changed.has_gap |= unsorted.has_gap or bool(unsorted.remade_fields & relevant)
        return changed

    def clear(self) -> None:
        """Forgets the changes that `changed_records` has given."""
        self._changed = ChangedRecords()
