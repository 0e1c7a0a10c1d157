"""Keeps each column fit for its field: when that is retyped, or is deleted and created again."""

import logging
from collections.abc import Collection, Iterable

from ...safe_text import and_more
from ..tabular.column_sources import ColumnSource
from ..tabular.columns import Column, field_id_of, root_of
from ..tabular.values import CONVERTERS
from .binding_tables import BindingTables
from .database import RowsRefused, TableBusy
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable, Values
from .rows import RowMaker

log = logging.getLogger(__name__)


def take_over_columns(
    tables: BindingTables, sources: Iterable[ColumnSource], field_ids: Collection[str], now: str
) -> list[str]:
    """Gives the columns of each deleted field to the field that now has its name.

    Returns the new slots of those that have become a field's second column.
    """
    own = tables.own
    second_slots = []
    roots = [slot for slot in own.columns if slot.startswith("fld") and root_of(slot) == slot]
    orphans = [slot for slot in roots if field_id_of(slot) not in field_ids]
    for source in sources if orphans else ():
        for slot in [slot for slot in orphans if _had_name_of(own.columns[slot], source)]:
            orphans.remove(slot)
            own.columns[slot].former_fields[field_id_of(slot)] = now
            if source.slot not in own.columns:
                tables.rename_slot(slot, source.slot)
                continue
            # The field has a column already, which queries may use. So it fills both.
            second_slots.append(f"{source.slot}={slot}")
            tables.rename_slot(slot, second_slots[-1])
    return second_slots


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


def _had_name_of(column: Column, source: ColumnSource) -> bool:
    if not source.field:
        return False
    if column.field_name:
        return column.field_name.casefold() == source.field.name.casefold()
    return column.name.strip("_") == source.stem


def _key_of(row: Values) -> tuple[object, ...]:
    return tuple(row.values())[:-1]


def wanted_kind(column: Column, source: ColumnSource, retypes_all: bool) -> str:
    """The kind that a column should have. It keeps its own until its field's type changes."""
    if not source.field or source.type_name is None:
        return column.awaited_kind or column.kind
    if column.chosen_for is None:
        # Format 1 did not note the type. But the kind that it would have chosen for today's is known.
        has_changed = column.kind != (source.field.kind if source.field.kind in CONVERTERS else "json")
    else:
        has_changed = column.chosen_for != source.type_name
    is_no_longer_single = source.kind == "json"
    if retypes_all or has_changed or is_no_longer_single or column.awaited_kind:
        # A column of format 1 whose field is back at its old type has nothing to wait for.
        is_back = column.awaited_kind and has_changed and (column.kind, source.kind) == ("number", "decimal")
        return column.kind if is_back and not retypes_all else source.kind
    return column.kind


def fit_columns(tables: BindingTables, sources: dict[str, ColumnSource], retypes_all: bool) -> list[str]:
    """Retypes the columns that need it, and returns a sentence for each whose retype is blocked."""
    own = tables.own
    for slot, column in list(own.columns.items()):
        source = sources.get(field_id_of(slot))
        if root_of(slot) != slot or not source or not source.field:
            column.awaited_kind = None
            continue
        kind = wanted_kind(column, source, retypes_all)
        column.awaited_kind = kind if kind != column.kind else None
        column.chosen_for = source.type_name or column.chosen_for or "no type"
        column.field_name = source.field.name
        column.holds_lists = source.is_list
        for table in _tables_with(tables, slot):
            table.columns[slot].takes_first = source.is_single
        if not source.is_single_link:
            own.set_index(column, is_wanted=False)  # An index limits the length of the values.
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
        table.write([_as_list(row, slot) for row in rows] if holds_lists else rows, [slot])
    if altered:
        name = f"{tables.own.name}.{tables.own.columns[slot].name}"
        log.info("Column %s is now %s.", name, database.types[kind])
    return None


def _as_list(row: Values, slot: str) -> Values:
    """A column that was not JSON showed a list of one as its item."""
    return row if isinstance(row[slot], list) else row | {slot: [row[slot]]}


def _tables_with(tables: BindingTables, slot: str) -> list[OwnedTable]:
    parts = (tables.by_part.get(part) for part in (OWN_PART, HISTORY_PART))
    return [table for table in parts if table and slot in table.columns]
