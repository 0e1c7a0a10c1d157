"""Retypes columns. dlt cannot alter a column, so the table is made anew from a backup of its rows.

The backup is complete before the table is marked as rebuilding, and goes only after that mark. So after a
kill, the next run either finds the table untouched, or repeats the second half.
"""

import logging
import zlib

import orjson

from ..tabular.column_sources import second_slots
from ..tabular.columns import field_id_of
from ..tabular.fields import with_list
from ..tabular.groups import in_groups
from ..tabular.shape import Values
from ..tabular.values import as_ascii_json
from .catalog import Catalog
from .dataset import Dataset
from .loading import load
from .table import WarehouseTable, plain_table

log = logging.getLogger(__name__)


def rebuild(dataset: Dataset, catalog: Catalog, table: WarehouseTable) -> None:
    """Gives the columns the kinds that they await, and converts every row, the soft-deleted ones too."""
    backup = plain_table(
        f"_airtable_backup_{zlib.crc32(table.name.encode()):08x}", {"id": "text", "cells": "text"}
    )
    backup = catalog.tables.setdefault(backup.name, backup)
    if not table.is_rebuilding:
        dataset.drop(catalog, [backup.name])
        backup.present = False
        copies = (
            {"id": row["id"], "cells": as_ascii_json(table.exact_row(row))}
            for row in dataset.rows(catalog, table)
        )
        load(dataset, catalog, {backup.name: in_groups(copies)})
        table.is_rebuilding = True
        _store_definition(dataset, catalog, table, backup)

    dataset.drop(catalog, [table.name])
    table.found_names = set()
    retyped = take_awaited_kinds(table)
    catalog.begin_revision()
    rows = (_converted(table, orjson.loads(row["cells"])) for row in dataset.rows(catalog, backup))
    load(dataset, catalog, {table.name: in_groups(rows)})
    table.is_rebuilding = False
    _store_definition(dataset, catalog, table, backup)
    dataset.drop(catalog, [backup.name])
    catalog.forget(backup.name)
    for name in retyped:
        log.info("Column %s.%s has its field's new type.", table.name, name)


def _store_definition(
    dataset: Dataset, catalog: Catalog, table: WarehouseTable, backup: WarehouseTable
) -> None:
    """Stores what the catalog says of a table, without touching it. dlt skips a load that names no table."""
    catalog.note_stored([table.name])
    catalog.begin_revision()
    load(dataset, catalog, {backup.name: ()})


def take_awaited_kinds(table: WarehouseTable) -> list[str]:
    """Changes the kinds in the table's definition, and returns the names of those columns."""
    retyped = [column for column in table.columns.values() if column.awaited_kind]
    for column in retyped:
        column.kind = column.awaited_kind or column.kind
        column.awaited_kind = None
    return [column.name for column in retyped]


def _converted(table: WarehouseTable, row: Values) -> Values:
    for slot in second_slots(table.columns):
        if slot not in row and field_id_of(slot) in row:
            row[slot] = row[field_id_of(slot)]
    for slot in list(row):
        if table.columns[slot].holds_lists:
            row = with_list(row, slot)
    return row
