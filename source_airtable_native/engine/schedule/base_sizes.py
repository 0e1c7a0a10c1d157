"""Adds up the records of each base, from which the automatic budget is chosen."""

from collections import Counter

from ...settings.resource_id import RECORDS, ResourceId
from ..state.model import Entry
from .budget import Budget


def records_of(entry: Entry) -> int:
    """A table's records, as its last scan counted them. Between scans the ledger can hold deleted ones."""
    reading = entry.reading
    return len(entry.digests) - reading.departed if reading.records is None else reading.records


class BaseSizes:
    """Tells the budget of each base's size as its tables are counted."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._by_table: dict[ResourceId, int] = {}
        self._by_base = Counter[str]()

    def note(self, resource_id: ResourceId, entry: Entry) -> None:
        """Notes the size of one running binding's table."""
        if resource_id.kind == RECORDS:
            self._set(resource_id, records_of(entry))
            self._budget.note_size(resource_id.base_id, self._by_base[resource_id.base_id])

    def forget(self, resource_id: ResourceId) -> None:
        """Leaves out a table that no longer exists."""
        self._set(resource_id, 0)

    def _set(self, resource_id: ResourceId, records: int) -> None:
        self._by_base[resource_id.base_id] += records - self._by_table.get(resource_id, 0)
        self._by_table[resource_id] = records
