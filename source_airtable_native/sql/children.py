"""`--child-tables`: gives lists of links and objects their own rows, and flattens single objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from .database import marks
from .names import snake
from .owned import OwnedTable, Values
from .parts import Parts
from .sources import Source
from .values import kind_of_value, without_nul


def declare_children(parts: Parts, sources: Iterable[Source]) -> None:
    for source in sources:
        if not source.is_list:
            for key, kind in source.keys.items():
                _flat_slot(parts.own, source.slot, key, kind)
        elif source.keys:
            parts.child(source)


def write_children(parts: Parts, sources: Mapping[str, Source], rows: list[Values], gone: list[str]) -> None:
    """Replaces the child rows of these records, and adds the flattened keys to `rows`."""
    children: dict[str, list[Values]] = {}
    for row in rows:
        for slot, value in list(row.items()):
            if isinstance(value, dict):
                for key, item in _filled(value).items():
                    row[_flat_slot(parts.own, slot, key, kind_of_value(item))] = item
            elif isinstance(value, list) and (sources[slot].keys or any(type(v) is dict for v in value)):
                children.setdefault(slot, []).extend(_child_rows(parts, sources[slot], row["id"], value))
    if ids := [row["id"] for row in rows] + gone:
        for table in parts.children():
            table.db.execute(f"DELETE FROM {table.sql} WHERE record_id IN ({marks(ids)})", *ids)
            table.write(children.get(table.part, []))


def _child_rows(parts: Parts, source: Source, record_id: str, items: list[Any]) -> list[Values]:
    table, rows = parts.child(source), []
    plain = "linked_id" if "linked_id" in source.keys else "value"
    for position, item in enumerate(items, 1):
        row = {"record_id": record_id, "position": position}
        for key, value in _filled(item if isinstance(item, dict) else {plain: item}).items():
            table.add(f".{key}", snake(key) or "key", kind_of_value(value))
            row[f".{key}"] = value
        rows.append(row)
    return rows


def _flat_slot(table: OwnedTable, slot: str, key: str, kind: str) -> str:
    if (flat := f"{slot}.{key}") not in table.columns:
        table.add(flat, f"{table.columns[slot].name}_{snake(key) or 'key'}", kind)
    return flat


def _filled(values: Values) -> Values:
    return {without_nul(key): value for key, value in values.items() if value is not None}
