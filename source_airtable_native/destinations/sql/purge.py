"""`--purge-excluded`: erases the values of private fields that were stored before they became private."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import orjson

from ...engine.erasures import Erasure
from ...engine.table.hashing import could_be_hashed
from ...settings.resource_id import TABLES_ID, ResourceId
from ..tabular.columns import Column, field_id_of, root_of
from ..tabular.shape import Values
from ..tabular.values import as_json, timestamp
from .capture_tables import CaptureTables
from .database import Database, column_list, quote
from .formats import bookkeeping_table, ledger_key
from .losses import note_loss
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable

log = logging.getLogger(__name__)

_RECORD_ID = re.compile("rec[0-9A-Za-z]{14}")


def purge(tables: CaptureTables, erasures: Mapping[ResourceId, Erasure]) -> int:
    """Erases private values from a capture's tables, and returns how many there were."""
    erased = _purge_metadata(tables.of(TABLES_ID).by_part, erasures)
    for resource_id, erasure in erasures.items():
        erased += _purge_records(tables.of(resource_id).by_part, erasure)
    return erased


def compact_after_purge(database: Database, tables: CaptureTables, purged: Iterable[ResourceId]) -> None:
    """Rewrites the storage that still holds the erased values. It runs outside a transaction."""
    present = [table for resource_id in (*purged, TABLES_ID) for table in tables.of(resource_id).present]
    bookkeeping: dict[str, Values] = {bookkeeping_table(database, name): {} for name in ("catalog", "ledger")}
    database.compact({table.sql: table.placeholder_key() for table in present} | bookkeeping)


def _purge_records(tables: Mapping[str, OwnedTable], erasure: Erasure) -> int:
    """Erases from one binding's tables, given by part. Returns the number of values and child rows erased."""
    erased = 0
    for part, table in tables.items():
        if not table.present:
            continue
        if part in (OWN_PART, HISTORY_PART):
            erased += _purge_columns(table, erasure) + _purge_former_fields(table, tables[OWN_PART], erasure)
        else:
            erased += _purge_child_rows(table, tables[OWN_PART], erasure)
    if erased:
        _send_again(tables[OWN_PART])
    return erased


def _purge_columns(table: OwnedTable, erasure: Erasure) -> int:
    erased = 0
    for slot, column in table.columns.items():
        field_id = field_id_of(slot)
        since = erasure.hashed.get(field_id)
        if field_id in erasure.removed or (field_id in erasure.hashed and since is None):
            erased += _erase(table, column, "1 = 1")
        elif since is not None:
            # A clear value can look like a hash, and a row's time can be later than its values.
            written = "_valid_from" if table.part else "_synced_at"
            erased += _erase(table, column, f"{written} < ?", timestamp(since))
            erased += _erase_values(table, column, lambda value: not could_be_hashed(value))
        elif field_id in erasure.private_as_text:
            erased += _erase_values(table, column, _shows_names)
        elif field_id in erasure.formerly_derived:
            erased += _erase(table, column, "1 = 1")  # The current values are read again.
        elif field_id.startswith("fld") and field_id not in erasure.existing:
            _warn_of_deleted_field(table, column, field_id)
    return erased


def _purge_child_rows(table: OwnedTable, own: OwnedTable, erasure: Erasure) -> int:
    private = {*erasure.removed, *erasure.hashed}  # A hashed field has no child rows.
    conditions = ["1 = 1"] if field_id_of(table.part) in private else []
    column = own.columns.get(table.part)
    for field_id, until in column.former_fields.items() if column else ():
        if field_id in private:
            conditions.append(f"record_id IN (SELECT id FROM {own.sql} WHERE {_may_be_older(own, until)})")
    condition = " OR ".join(conditions) or "1 = 0"
    count = _count(table, condition)
    table.database.run(f"DELETE FROM {table.sql} WHERE {condition}")
    return count


def _may_be_older(table: OwnedTable, time: str) -> str:
    """The condition for the rows whose values may be from before a time. A soft delete hides a row's age."""
    if table.part == HISTORY_PART:
        return f"_valid_from < '{time}'"
    deleted_at = table.columns.get("_deleted_at")
    is_deleted = f"{quote(deleted_at.name)} IS NOT NULL" if deleted_at else "1 = 0"
    return f"(_synced_at < '{time}' OR {is_deleted})"


def _shows_names(link: Any) -> bool:
    """Whether a link's value was captured as text, whatever type its column has had since."""
    items = link if isinstance(link, list) else [link]
    return any(isinstance(item, str) and not _RECORD_ID.fullmatch(item) for item in items)


def _purge_former_fields(table: OwnedTable, own: OwnedTable, erasure: Erasure) -> int:
    """A column that another field has taken over still holds the deleted one's values in its older rows."""
    erased = 0
    for slot, column in table.columns.items():
        root = own.columns.get(root_of(slot))
        for field_id, until in root.former_fields.items() if root else ():
            is_older = _may_be_older(table, until)
            if field_id in erasure.removed or field_id in erasure.hashed:
                erased += _erase(table, column, is_older)
            else:
                _warn_of_deleted_field(table, column, field_id, is_older)
    return erased


def _warn_of_deleted_field(
    table: OwnedTable, column: Column, field_id: str, condition: str = "1 = 1"
) -> None:
    if _count(table, f"{quote(column.name)} IS NOT NULL AND {condition}"):
        log.warning(
            "%s.%s holds values of a field that was deleted in Airtable, so what it was computed from is "
            "unknown. To erase them, add %s to the table's exclude_fields, and purge again.",
            table.name,
            column.name,
            field_id,
        )


def _erase(table: OwnedTable, column: Column, condition: str, *parameters: str) -> int:
    condition = f"{quote(column.name)} IS NOT NULL AND {condition}"
    count = _count(table, condition, *parameters)
    if count:
        table.database.execute(f"{_update(table, column)} WHERE {condition}", *parameters)
    return count


def _erase_values(table: OwnedTable, column: Column, is_private: Callable[[Any], bool]) -> int:
    clear = [
        tuple(key)
        for value, *key in table.database.stream(_select_filled(table, quote(column.name)))
        if is_private(orjson.loads(value) if column.kind == "json" else value)
    ]
    table.database.run_many(f"{_update(table, column)} WHERE {_by_key(table)}", clear)
    return len(clear)


def _update(table: OwnedTable, column: Column) -> str:
    """A version's digest goes with the value, because guesses at the value could be tested against it."""
    digest = ", _digest = ''" if table.part else ""
    return f"UPDATE {table.sql} SET {quote(column.name)} = NULL{digest}"


def _count(table: OwnedTable, condition: str, *parameters: str) -> int:
    return int(
        table.database.execute(f"SELECT count(*) FROM {table.sql} WHERE {condition}", *parameters)[0][0]
    )


def _send_again(table: OwnedTable) -> None:
    """The rows no longer hold what the ledger says, so the table is read again."""
    binding = ledger_key(table.capture, table.resource_id)
    table.database.execute(
        f"UPDATE {bookkeeping_table(table.database, 'ledger')} SET digest = '-' WHERE binding = ?", binding
    )
    note_loss(table)


def _purge_metadata(tables: Mapping[str, OwnedTable], erasures: Mapping[ResourceId, Erasure]) -> int:
    """Erases private fields' definitions from the `tables` binding, whose row ids are resource ids."""
    erased = 0
    for part, table in tables.items():
        if table.present and part in (OWN_PART, HISTORY_PART):
            erased += _purge_definitions(table, erasures)
        elif table.present and part == "fields" and ".id" in table.columns:
            erased += _purge_definition_rows(table, erasures)
    return erased


def _purge_definitions(table: OwnedTable, erasures: Mapping[ResourceId, Erasure]) -> int:
    name = quote(table.columns["fields"].name)
    changed = []
    for stored, *key in table.database.stream(_select_filled(table, name)):
        if erasure := erasures.get(ResourceId.parse(key[0])):
            fields = [field for field in orjson.loads(stored) if field["id"] not in erasure.removed]
            for field in fields:
                if field["id"] in erasure.hashed:
                    field.pop("options", None)
            if fields != orjson.loads(stored):
                changed.append((as_json(fields), *key))
    table.database.run_many(f"UPDATE {table.sql} SET {name} = ? WHERE {_by_key(table)}", changed)
    return len(changed)


def _purge_definition_rows(table: OwnedTable, erasures: Mapping[ResourceId, Erasure]) -> int:
    """Under `--child-tables` each field's definition is also a row."""
    field_column = quote(table.columns[".id"].name)
    rows = table.database.execute(f"SELECT record_id, {field_column} FROM {table.sql}")
    guarded = [(row, erasure) for row in rows if (erasure := erasures.get(ResourceId.parse(row[0])))]
    removed = [row for row, erasure in guarded if row[1] in erasure.removed]
    hashed = [row for row, erasure in guarded if row[1] in erasure.hashed]
    condition = f"record_id = ? AND {field_column} = ?"
    table.database.run_many(f"DELETE FROM {table.sql} WHERE {condition}", removed)
    for slot, column in table.columns.items():
        if slot.startswith(".options"):
            sql = f"UPDATE {table.sql} SET {quote(column.name)} = NULL WHERE {condition}"
            table.database.run_many(sql, hashed)
    return len(removed)


def _select_filled(table: OwnedTable, column: str) -> str:
    key = column_list(each.name for each in table.key)
    return f"SELECT {column}, {key} FROM {table.sql} WHERE {column} IS NOT NULL"


def _by_key(table: OwnedTable) -> str:
    return " AND ".join(f"{quote(column.name)} = ?" for column in table.key)
