"""Decides which column each field fills, and which kind that column should have."""

from collections.abc import Callable, Collection, Iterable, Mapping

from ...engine.state.commits import TableSchema
from .column_sources import ColumnSource
from .columns import Column, field_id_of, root_of
from .names import is_plainly_spelled
from .shape import Shape, Values
from .values import CONVERTERS


def add_field_columns(own: Shape, sources: Mapping[str, ColumnSource], schema: TableSchema | None) -> None:
    """Gives every source a column of its kind."""
    new_slots = sources.keys() - own.columns.keys()
    # Where two names come out alike, the order of the fields must not decide who gets which.
    claims = sorted(
        (not is_plainly_spelled(each.field.name), each.slot) for each in sources.values() if each.field
    )
    wanted = [(each.slot, each.stem, each.kind) for each in sources.values()]
    own.add_columns(wanted, [slot for _, slot in claims])
    for slot in new_slots:
        own.columns[slot].chosen_for = sources[slot].type_name
    for slot, column in own.columns.items():
        if field_id_of(slot) in (schema.field_ids if schema else ()):
            column.field_name = None  # That of a captured field is noted again, and no other may be kept.


def take_over_columns(
    own: Shape,
    rename_slot: Callable[[str, str], None],
    sources: Iterable[ColumnSource],
    field_ids: Collection[str],
    now: str,
) -> list[str]:
    """Gives the columns of each deleted field to the field that now has its name.

    Returns the new slots of those that have become a field's second column.
    """
    second_slots = []
    roots = [slot for slot in own.columns if slot.startswith("fld") and root_of(slot) == slot]
    orphans = [slot for slot in roots if field_id_of(slot) not in field_ids]
    for source in sources if orphans else ():
        for slot in [slot for slot in orphans if _had_name_of(own.columns[slot], source)]:
            orphans.remove(slot)
            own.columns[slot].former_fields[field_id_of(slot)] = now
            if source.slot not in own.columns:
                rename_slot(slot, source.slot)
                continue
            # The field has a column already, which queries may use. So it fills both.
            second_slots.append(f"{source.slot}={slot}")
            rename_slot(slot, second_slots[-1])
    return second_slots


def _had_name_of(column: Column, source: ColumnSource) -> bool:
    if not source.field:
        return False
    if column.field_name:
        return column.field_name.casefold() == source.field.name.casefold()
    return column.name.strip("_") == source.stem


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


def note_field_types(own: Shape, sources: Mapping[str, ColumnSource], retypes_all: bool) -> list[str]:
    """Notes on each field's columns what the field is now, and which kind they await. Returns their slots."""
    slots = []
    for slot, column in own.columns.items():
        source = sources.get(field_id_of(slot))
        if root_of(slot) != slot or not source or not source.field:
            column.awaited_kind = None
            continue
        kind = wanted_kind(column, source, retypes_all)
        column.awaited_kind = kind if kind != column.kind else None
        column.chosen_for = source.type_name or column.chosen_for or "no type"
        column.field_name = source.field.name
        column.holds_lists = source.is_list
        column.takes_first = source.is_single
        slots.append(slot)
    return slots


def with_list(row: Values, slot: str) -> Values:
    """A column that was not JSON showed a list of one as its item."""
    return row if isinstance(row[slot], list) else row | {slot: [row[slot]]}
