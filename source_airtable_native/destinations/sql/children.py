"""`--child-tables`: gives lists of links, choices and objects their own rows, and flattens single objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..tabular.column_sources import ColumnSource
from ..tabular.shape import Values
from .binding_tables import BindingTables
from .database import placeholders, value_by_key
from .owned_table import OwnedTable
from .rows import RecordRows, child_rows


def declare_children(tables: BindingTables, sources: Iterable[ColumnSource], has_rows: bool) -> None:
    """Creates the child tables and flattened columns that the schema foretells."""
    for source in sources:
        if not source.is_list:
            for key, kind in source.keys.items():
                tables.own.add_key_column(f"{source.slot}.{key}", kind)
        elif source.keys:
            is_new = source.slot not in tables.by_part
            table = tables.child(source)
            if is_new and has_rows:
                _fill_from_column(tables.own, source, table)


def _fill_from_column(own: OwnedTable, source: ColumnSource, table: OwnedTable) -> None:
    rows = []
    for stored in own.exact_values(source.slot):
        if isinstance(stored[source.slot], list):
            rows += child_rows(source, stored["id"], stored[source.slot])
    table.write(rows)


def write_children(
    tables: BindingTables, sources: Mapping[str, ColumnSource], records: list[RecordRows], gone: list[str]
) -> None:
    """Makes the child rows of these records right, and leaves alone those that already are."""
    rows_by_slot = defaultdict[str, list[Values]](list)
    for record in records:
        for slot, rows in record.children.items():
            rows_by_slot[slot] += rows
    for slot in rows_by_slot:
        if slot not in tables.by_part or not tables.by_part[slot].present:
            tables.child(sources[slot])
    record_ids = [record.own["id"] for record in records] + gone
    if not record_ids:
        return
    for table in tables.children:
        lengths = {
            each.own["id"]: len(each.children[table.part]) for each in records if table.part in each.children
        }
        length, parameters = value_by_key("record_id", lengths, otherwise="0")
        table.database.run(
            f"DELETE FROM {table.sql} WHERE record_id IN ({placeholders(record_ids)}) "
            f"AND (position < 1 OR position > {length})",
            *record_ids,
            *parameters,
        )
        table.write(rows_by_slot[table.part], spare_equal=True)
