"""Keeps each column fit for its field: when that is retyped, or is deleted and created again."""

import logging

from ...safe_text import and_more
from ..errors import RowsRefused, TableBusy
from ..tabular.column_sources import ColumnSource
from ..tabular.columns import field_id_of
from ..tabular.fields import note_field_types, with_list
from ..tabular.shape import Values
from .binding_tables import BindingTables
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable
from .rows import RowMaker

log = logging.getLogger(__name__)


def fill_second_column(tables: BindingTables, slot: str, maker: RowMaker) -> None:
    """Copies a field's values into its second column, with its keys and child rows, where that is empty."""
    first = field_id_of(slot)
    for table in _tables_with(tables, slot):
        if not table.present or first not in table.columns:
            continue
        filled = {_key_of(row) for row in table.exact_values(slot)}
        rows = [row for row in table.exact_values(first) if _key_of(row) not in filled]
        keys = [each for each in table.columns if each.startswith(f"{slot}.") and ":" not in each]
        children = []
        for row in rows:
            row[slot] = row.pop(first)
            flattened, own_children = maker.parts_of_second_column(slot, row["id"], row[slot])
            row |= {key: value for key, value in flattened.items() if key in keys}
            children += own_children
        table.write(rows, [slot, *keys])
        if children and table.part == OWN_PART:
            tables.by_part[slot].write(children)


def _key_of(row: Values) -> tuple[object, ...]:
    return tuple(row.values())[:-1]


def fit_columns(tables: BindingTables, sources: dict[str, ColumnSource], retypes_all: bool) -> list[str]:
    """Retypes the columns that need it, and returns a sentence for each whose retype is blocked."""
    own = tables.own
    for slot in note_field_types(own, sources, retypes_all):
        source = sources[field_id_of(slot)]
        for table in _tables_with(tables, slot):
            table.columns[slot].takes_first = source.is_single
        if not source.is_single_link:
            own.set_index(own.columns[slot], is_wanted=False)  # An index limits the length of the values.
    blocked = retype_columns(tables)
    for slot, source in sources.items():
        own.set_index(own.columns[slot], source.is_single_link and own.columns[slot].kind == "text")
    return blocked


def retype_columns(tables: BindingTables) -> list[str]:
    """Gives columns the kinds that they await, and returns a sentence for each that is still blocked."""
    own = tables.own
    blocked = []
    for slot, column in list(own.columns.items()):
        kind = column.awaited_kind
        obstacle = _retype(tables, slot, kind) if kind else None
        if kind and obstacle:
            blocked.append(
                f"Column {own.name}.{column.name} can't become {own.database.types[kind]}, {obstacle}"
            )
        else:
            column.awaited_kind = None
    return blocked


def _retype(tables: BindingTables, slot: str, kind: str) -> str | None:
    """Retypes a column and its history together, and converts their values. Returns what prevents it."""
    database = tables.own.database
    existing = [table for table in _tables_with(tables, slot) if table.present]
    altered = [each for each in existing if database.types[each.columns[slot].kind] != database.types[kind]]
    views = [view for each in altered for view in database.views_of(each.identity, each.columns[slot].name)]
    if views:
        return (
            f"because of the view {and_more(views[:3], len(views))}. Drop the view, run `sync`, and "
            "create the view again."
        )
    values = [(table, list(table.exact_values(slot))) for table in altered]
    try:
        with database.savepoint():
            for table in altered:
                database.retype(table.identity, table.columns[slot].name, table.columns[slot].kind, kind)
    except TableBusy:
        raise
    except RowsRefused as refusal:
        return f"because something of yours depends on its type. {refusal}"
    for table in _tables_with(tables, slot):
        table.columns[slot].kind = kind
    holds_lists = tables.own.columns[slot].holds_lists
    for table, rows in values:
        table.write([with_list(row, slot) for row in rows] if holds_lists else rows, [slot])
    if altered:
        name = f"{tables.own.name}.{tables.own.columns[slot].name}"
        log.info("Column %s is now %s.", name, database.types[kind])
    return None


def _tables_with(tables: BindingTables, slot: str) -> list[OwnedTable]:
    parts = (tables.by_part.get(part) for part in (OWN_PART, HISTORY_PART))
    return [table for table in parts if table and slot in table.columns]
