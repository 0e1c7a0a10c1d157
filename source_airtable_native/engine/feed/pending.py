"""What the change feed has said about one table, and its binding has not yet acted on."""

from collections import defaultdict
from dataclasses import dataclass, field

from ...airtable.payloads import Payload, TableChange
from ..state.model import Position
from .versions import Version, merged

_MOST_CELL_BYTES = 4 * 2**20
"""Of one table, as they stood in the payloads. Its further records are only named, and so are fetched."""

_MORE = ""
"""Stands among a transaction's field ids if it has done more: changed the schema, created or destroyed
a record, or begun in the round before."""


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
    versions: dict[str, Version] = field(default_factory=dict)
    """The cells of those of the records that came with them."""
    transactions: list[set[str]] = field(default_factory=list)
    """The ids of the fields that each transaction has changed."""

    def add(self, record_id: str, time: float) -> None:
        """Notes a change to a record."""
        self.times[record_id] = max(time, self.times.get(record_id, 0))


@dataclass
class _Unsorted:
    """Payloads' contents. Which of their fields matter is known only with the schema, which is read later."""

    has_news: bool = False
    has_gap: bool = False
    existence: dict[str, tuple[bool, float]] = field(default_factory=dict)
    """Whether each record exists after its last creation or destruction, and the time of that."""
    remade_fields: set[str] = field(default_factory=set)
    edits: dict[tuple[frozenset[str], bool], dict[str, float]] = field(default_factory=dict)
    """The times of edits by record id, grouped by the edited fields and by whether Airtable made them."""
    versions: dict[str, Version | None] = field(default_factory=dict)
    """None for a record of which some cells were not kept."""
    cell_bytes: int = 0
    transactions: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))


class PendingChanges:
    """Collects one table's share of its base's payloads."""

    def __init__(self, table_id: str, position: Position | None, *, keeps_cells: bool) -> None:
        self.position = position
        """Where the payloads that are not yet collected begin."""
        self._table_id = table_id
        self._keeps_cells = keeps_cells
        self._settled = position.transaction if position else 0
        self._unsorted = _Unsorted()
        self._changed = ChangedRecords()

    @property
    def is_empty(self) -> bool:
        """Whether nothing has happened to the table or to its base's schema."""
        return not (self._unsorted.has_news or self._unsorted.has_gap or self._changed != ChangedRecords())

    def skip_to(self, position: Position | None) -> None:
        """Gives up on the payloads before a position. None says that the feed is gone."""
        self._unsorted.has_gap |= position != self.position
        self.position = position

    def add(self, payload: Payload, record_size: int | None) -> None:
        """Collects what a payload says of the table. Without `record_size`, its records lack their cells."""
        unsorted = self._unsorted
        change = payload.tables.get(self._table_id)
        unsorted.has_gap |= payload.unreadable or self._table_id in payload.created_tables
        unsorted.has_news |= bool(change or payload.schema_changed)
        if payload.schema_changed:
            unsorted.transactions[payload.transaction].add(_MORE)
        if not change:
            return
        unsorted.existence |= dict.fromkeys(change.created, (True, payload.time))
        unsorted.existence |= dict.fromkeys(change.destroyed, (False, payload.time))
        unsorted.remade_fields |= change.remade_fields
        for record_id, record in change.changed.items():
            edits = unsorted.edits.setdefault((frozenset(record.current), change.by_system), {})
            edits[record_id] = payload.time
        if self._keeps_cells:
            self._keep_cells(payload, change, record_size)

    def _keep_cells(self, payload: Payload, change: TableChange, size: int | None) -> None:
        unsorted = self._unsorted
        field_ids = unsorted.transactions[payload.transaction]
        if change.created or change.destroyed or payload.transaction <= self._settled:
            field_ids.add(_MORE)
        for record_id, record in (*change.created.items(), *change.changed.items()):
            field_ids.update(record.current)
            is_lost = unsorted.versions.get(record_id, True) is None
            earlier = unsorted.versions.get(record_id)
            unsorted.cell_bytes -= earlier.size if earlier else 0
            unsorted.versions[record_id] = None
            if size is not None and not is_lost and unsorted.cell_bytes + size <= _MOST_CELL_BYTES:
                unsorted.cell_bytes += size
                unsorted.versions[record_id] = merged(
                    earlier, record, payload, settled=self._settled, size=size
                )

    def changed_records(
        self, relevant: set[str], through_links: set[str], clock_fields: frozenset[str]
    ) -> ChangedRecords:
        """The changes up to `position` to the `relevant` fields. They are given again until `clear`.

        Their cells are given only once. `through_links` holds the ids of the lookups, rollups and counts
        among those fields.
        """
        changed = self._changed
        unsorted = self._unsorted
        self._unsorted = _Unsorted()
        self._settled = self.position.transaction if self.position else 0
        changed.versions = {
            id: each for id, each in unsorted.versions.items() if each and id not in changed.times
        }
        changed.transactions = list(unsorted.transactions.values())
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
