"""Finds the tables and columns that someone has dropped."""

import logging

from ..tabular.columns import Column
from .catalog import save_identity
from .database import Database, TableIdentity, quote
from .formats import bookkeeping_table, ledger_key
from .owned_table import HISTORY_PART, OwnedTable

log = logging.getLogger(__name__)


def look_for_tables(database: Database, tables: list[OwnedTable]) -> dict[TableIdentity, list[Column]]:
    """Sets `present` on each table, and returns the columns that each has lost. It writes nothing."""
    actual = database.describe([table.identity for table in tables if table.key_name])
    lost = {}
    for table in tables:
        table.present = table.identity in actual
        names = actual.get(table.identity)
        lost[table.identity] = [each for each in table.columns.values() if names and each.name not in names]
    return lost


def audit(database: Database, tables: list[OwnedTable]) -> list[OwnedTable]:
    """Restores dropped columns, and notes each loss. Returns the tables in which it found a new one."""
    lost_columns = look_for_tables(database, tables)
    damaged = []
    for table in tables:
        if lost := lost_columns[table.identity]:
            _restore_columns(table, lost)
        elif table.key_name and not table.present:
            table.key_name = ""
            table.generation += 1
        else:
            continue
        note_loss(table)
        damaged.append(table)
    return damaged


def note_loss(table: OwnedTable) -> None:
    """Stores that values are gone, so that the engine sends every record again."""
    table.losses += 1
    save_identity(table)


def _restore_columns(table: OwnedTable, lost: list[Column]) -> None:
    database = table.database
    for column in lost:
        log.warning("Column %s of %s was dropped, so it is loaded again.", column.name, table.name)
        table.restore_column(column)
    # Sending the records again would neither mark the deleted ones, nor count as a new version.
    deleted_at = table.columns.get("_deleted_at")
    if deleted_at and deleted_at in lost:
        sql = f"UPDATE {table.sql} SET {quote(deleted_at.name)} = _synced_at WHERE {is_not_in_ledger(table)}"
        database.run(sql)
    if table.part == HISTORY_PART:
        database.run(f"UPDATE {table.sql} SET _digest = '' WHERE _valid_to IS NULL")


def is_not_in_ledger(table: OwnedTable) -> str:
    """The condition for the rows of a table of records that the ledger does not list."""
    ledger = bookkeeping_table(table.database, "ledger")
    binding = ledger_key(table.capture, table.resource_id)
    is_its_entry = f"sent.binding = {binding} AND sent.id = {table.sql}.id"
    return f"NOT EXISTS (SELECT 1 FROM {ledger} AS sent WHERE {is_its_entry})"
