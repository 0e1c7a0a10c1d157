"""A table as one query found it, for comparing its rows with records."""

from collections.abc import Iterable
from copy import deepcopy

import orjson

from ...airtable.responses import Json
from ..tabular.findings import comparable
from ..tabular.shape import DELETED_SLOT, Values
from .ledger import read_ledger
from .rows import record_rows
from .table import DIGEST_SLOT, WarehouseTable


class Snapshot:
    """It takes memory for each id, and none for the cells."""

    def __init__(self, table: WarehouseTable | None, rows: Iterable[Values]) -> None:
        self.ledger: dict[str, str] = {}
        self.unaccounted: set[str] = set()
        """The ids of the rows that have no digest, and are not soft-deleted."""
        self._table = deepcopy(table)
        self._hashes: dict[str, int | None] = {}
        """Of each row's cells, or None where several rows have that id."""
        for row in rows:
            row_id = row["id"]
            self._hashes[row_id] = None if row_id in self._hashes else self._hash(row)
            ledger_part = read_ledger([row], None)
            self.ledger |= ledger_part
            if not ledger_part and DELETED_SLOT not in row:
                self.unaccounted.add(row_id)

    def has_row(self, row_id: str) -> bool:
        """Whether any row has this id."""
        return row_id in self._hashes

    def equal_ids(self, documents: list[Json]) -> set[str]:
        """The ids of those of the whole records whose rows are right."""
        table = self._table
        if not table:
            return set()
        rows = record_rows(table, documents)
        for slot in set().union(*rows) - table.columns.keys():
            table.add_column(slot, slot.lower(), "json")  # A value without a column makes its record differ.
        return {row["id"] for row in table.fit_all(rows) if self._hashes.get(row["id"]) == self._hash(row)}

    def _hash(self, row: Values) -> int:
        assert self._table is not None
        cells = {}
        for slot, value in row.items():
            if slot not in ("_synced_at", DIGEST_SLOT):
                column = self._table.columns[slot]
                cells[slot] = comparable(value, column.kind, False, column.shows_urls)
        return hash(orjson.dumps(cells, default=str, option=orjson.OPT_SORT_KEYS))
