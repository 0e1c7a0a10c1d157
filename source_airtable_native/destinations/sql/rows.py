"""Works out the rows that stand for a document: its own, and under `--child-tables` its child rows."""

import re
from dataclasses import dataclass
from typing import Any

from ...airtable.responses import Json
from ..tabular.column_sources import ColumnSource, filled_values, own_row, row_id, second_slots
from ..tabular.columns import field_id_of
from ..tabular.shape import Values
from .binding_tables import BindingTables

_AIRTABLE_ID = re.compile(r"(usr|ugp|rec|att|fld|tbl|app|viw|sel)[0-9A-Za-z]{14}$")


@dataclass(frozen=True, slots=True)
class RecordRows:
    """The rows of one record."""

    values: Values
    """The document's filled values."""
    own: Values
    children: dict[str, list[Values]]
    """By the slot of the list that they come from."""


class RowMaker:
    """Makes rows for the columns that a binding's own table has. It does no I/O."""

    def __init__(self, tables: BindingTables, sources: dict[str, ColumnSource], child_tables: bool) -> None:
        self._resource_id = tables.resource_id
        self._tables = tables
        self._own = tables.own
        self._sources = sources
        self._child_tables = child_tables
        self._second_columns = second_slots(self._own.columns)

    def rows_of(self, document: Json) -> RecordRows:
        """The rows of a whole record."""
        record_id = row_id(self._resource_id, document)
        values = filled_values(self._resource_id, document)
        own = own_row(record_id, document, values, self._own.columns, self._second_columns)
        children = {}
        if self._child_tables:
            for slot, value in values.items():
                if type(value) is dict:
                    own |= self._flattened(slot, value)
                elif type(value) is list and (rows := child_rows(self._sources[slot], record_id, value)):
                    children[slot] = rows
            for slot in self._second_columns:
                flattened, rows = self.parts_of_second_column(slot, record_id, own[slot])
                own |= flattened
                children |= {slot: rows} if rows else {}
        return RecordRows(values, own, children)

    def parts_of_second_column(self, slot: str, record_id: str, value: Any) -> tuple[Values, list[Values]]:
        """A value's flattened keys and child rows, as far as the deleted field had columns and a table."""
        if type(value) is dict:
            flattened = self._flattened(slot, value)
            return {each: item for each, item in flattened.items() if each in self._own.columns}, []
        table = self._tables.by_part.get(slot)
        if type(value) is list and table and table.present:
            return {}, child_rows(self._sources[field_id_of(slot)], record_id, value)
        return {}, []

    def _flattened(self, slot: str, value: Json) -> Values:
        """A map whose keys are ids would gain a column for each, without end."""
        cells = {}
        for key, item in value.items():
            flattened = f"{slot}.{_storable(key)}"
            is_wanted = flattened in self._own.columns or not _AIRTABLE_ID.match(key)
            if is_wanted and item is not None:
                cells[flattened] = item
        return cells


def child_rows(source: ColumnSource, record_id: str, items: list[Any]) -> list[Values]:
    """A row for each item, if the list is one of links, choices or objects."""
    if not source.keys and not any(isinstance(item, dict) for item in items):
        return []
    scalar_slot = ".linked_id" if "linked_id" in source.keys else ".value"
    rows = []
    for position, item in enumerate(items, 1):
        row = {"record_id": record_id, "position": position}
        if isinstance(item, dict):
            row |= {f".{_storable(key)}": value for key, value in item.items() if value is not None}
        else:
            row[scalar_slot] = item
        rows.append(row)
    return rows


def _storable(key: str) -> str:
    return key.replace("\x00", "\ufffd")
