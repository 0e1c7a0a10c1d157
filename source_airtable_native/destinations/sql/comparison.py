"""Compares the rows that are really stored with those that records should have."""

from collections import defaultdict

from ..tabular.column_sources import ColumnSource
from ..tabular.columns import field_id_of
from ..tabular.findings import Differences, comparable, url_text_fields
from ..tabular.shape import Values
from .binding_tables import BindingTables
from .database import column_list, placeholders, quote
from .losses import is_not_in_ledger
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable
from .rows import RecordRows


def compare_rows(
    tables: BindingTables, sources: dict[str, ColumnSource], records: list[RecordRows]
) -> Differences:
    """Compares records with their rows, cell by cell, child rows included."""
    by_id = {record.own["id"]: record for record in records}
    url_texts = url_text_fields(sources.values())
    found = Differences()
    for part, table in tables.by_part.items():
        if part == HISTORY_PART:
            continue
        stored = _stored_rows(table, list(by_id))
        for record_id, record in by_id.items():
            expected = [record.own] if part == OWN_PART else record.children.get(part, [])
            if part == OWN_PART and record_id not in stored:
                found.missing.add(record_id)
            elif not _are_equal(table, expected, stored.get(record_id, []), url_texts):
                found.different.add(record_id)
    found.different -= found.missing
    return found


def foreign_row_ids(tables: BindingTables) -> set[str]:
    """The ids in a table of records that neither the ledger nor a soft delete accounts for."""
    own = tables.own
    if not own.present:
        return set()
    deleted_at = own.columns.get("_deleted_at")
    is_live = f"{quote(deleted_at.name)} IS NULL" if deleted_at else "1 = 1"
    queries = [f"SELECT id FROM {own.sql} WHERE {is_live} AND {is_not_in_ledger(own)}"]
    for child in tables.children:
        parent = f"SELECT 1 FROM {own.sql} AS parent WHERE parent.id = child.record_id"
        queries.append(f"SELECT record_id FROM {child.sql} AS child WHERE NOT EXISTS ({parent})")
    return {row_id for (row_id,) in own.database.stream(" UNION ".join(queries))}


def _stored_rows(table: OwnedTable, record_ids: list[str]) -> dict[str, list[Values]]:
    """The filled columns of each record's rows, by slot."""
    rows = defaultdict[str, list[Values]](list)
    if not table.present:
        return rows
    slots = [slot for slot in table.columns if slot != "_synced_at"]
    key = [column.name for column in table.key]
    sql = (
        f"SELECT {column_list(table.columns[slot].name for slot in slots)} FROM {table.sql} "
        f"WHERE {quote(key[0])} IN ({placeholders(record_ids)}) ORDER BY {column_list(key)}"
    )
    for row in table.database.execute(sql, *record_ids):
        rows[row[0]].append(
            {slot: value for slot, value in zip(slots, row, strict=True) if value is not None}
        )
    return rows


def _are_equal(table: OwnedTable, expected: list[Values], stored: list[Values], url_texts: set[str]) -> bool:
    if len(expected) != len(stored):
        return False
    for row, stored_row in zip(expected, stored, strict=True):
        if any(value is not None and slot not in table.columns for slot, value in row.items()):
            return False
        fitted = table.fit(row)
        if fitted.keys() != stored_row.keys():
            return False
        is_attachment = str(fitted.get(".id")).startswith("att")
        for slot, value in fitted.items():
            if value == stored_row[slot] or (is_attachment and slot == ".url"):
                continue
            kind = table.columns[slot].kind
            is_url_text = field_id_of(slot) in url_texts
            wanted = comparable(value, kind, is_attachment, is_url_text)
            if wanted != comparable(stored_row[slot], kind, is_attachment, is_url_text):
                return False
    return True
