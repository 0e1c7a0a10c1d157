"""Lists a database's tables for `export`."""

from functools import partial

from ..export.tables import ExportedTable
from .catalog import load_owned_tables
from .database import Database, column_list, quote
from .formats import readable_format
from .losses import look_for_tables


def exported_tables(database: Database) -> list[ExportedTable]:
    """The tables that exist, with their rows in the order of their keys. It needs an open transaction."""
    tables = load_owned_tables(database, readable_format(database))
    lost_columns = look_for_tables(database, tables)
    exported = []
    for table in tables:
        if not table.present:
            continue
        columns = {
            slot: each for slot, each in table.columns.items() if each not in lost_columns[table.identity]
        }
        first, *rest = (quote(column.name) for column in table.key)
        order = ", ".join([f"{first} {database.byte_order}", *rest])
        sql = (
            f"SELECT {column_list(each.name for each in columns.values())} FROM {table.sql} ORDER BY {order}"
        )
        prefix = "" if table.schema == database.home else f"{table.schema}."
        exported.append(ExportedTable(prefix + table.name, columns, partial(database.stream, sql)))
    return exported
