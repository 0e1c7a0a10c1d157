"""`--child-tables`: gives lists of links and objects their own rows, and flattens single objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from .binding_tables import BindingTables
from .column_sources import ColumnSource
from .database import placeholders
from .names import snake_case
from .owned_table import OwnedTable, Values
from .values import kind_of_value, without_nul


def declare_children(tables: BindingTables, sources: Iterable[ColumnSource]) -> None:
    """Creates the child tables and flattened columns that the schema foretells."""
    for source in sources:
        if not source.is_list:
            for key, kind in source.keys.items():
                _flattened_slot(tables.own, source.slot, key, kind)
        elif source.keys:
            tables.child(source)


def write_children(
    tables: BindingTables, sources: Mapping[str, ColumnSource], rows: list[Values], gone: list[str]
) -> None:
    """Replaces the child rows of these records, and adds the flattened keys to `rows`."""
    child_rows = defaultdict[str, list[Values]](list)
    for row in rows:
        for slot, value in list(row.items()):
            if isinstance(value, dict):
                for key, item in _filled(value).items():
                    row[_flattened_slot(tables.own, slot, key, kind_of_value(item))] = item
            elif isinstance(value, list) and _gets_child_rows(sources[slot], value):
                child_rows[slot] += _child_rows(tables, sources[slot], row["id"], value)
    record_ids = [row["id"] for row in rows] + gone
    if not record_ids:
        return
    for table in tables.children:
        table.database.execute(
            f"DELETE FROM {table.sql} WHERE record_id IN ({placeholders(record_ids)})", *record_ids
        )
        table.write(child_rows[table.part])


def _gets_child_rows(source: ColumnSource, items: list[Any]) -> bool:
    return bool(source.keys) or any(isinstance(item, dict) for item in items)


def _child_rows(
    tables: BindingTables, source: ColumnSource, record_id: str, items: list[Any]
) -> list[Values]:
    table = tables.child(source)
    scalar_key = "linked_id" if "linked_id" in source.keys else "value"
    rows = []
    for position, item in enumerate(items, 1):
        row = {"record_id": record_id, "position": position}
        for key, value in _filled(item if isinstance(item, dict) else {scalar_key: item}).items():
            slot = f".{key}"
            if slot not in table.columns:
                table.add_column(slot, snake_case(key) or "key", kind_of_value(value))
            row[slot] = value
        rows.append(row)
    return rows


def _flattened_slot(table: OwnedTable, slot: str, key: str, kind: str) -> str:
    flattened = f"{slot}.{key}"
    if flattened not in table.columns:
        table.add_column(flattened, f"{table.columns[slot].name}_{snake_case(key) or 'key'}", kind)
    return flattened


def _filled(values: Values) -> Values:
    return {without_nul(key): value for key, value in values.items() if value is not None}
