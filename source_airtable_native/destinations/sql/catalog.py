"""Stores which tables and columns are ours, and what they hold."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import orjson

from ...settings.resource_id import ResourceId
from ..tabular.column_sources import ColumnSource
from ..tabular.columns import Column, field_id_of
from ..tabular.values import as_ascii_json
from .database import Database, column_list
from .formats import FORMAT, FORMAT_2_CATALOG, bookkeeping_table
from .owned_table import OWN_PART, OwnedTable

_IDENTITY_KINDS = {
    **dict.fromkeys(("capture", "resource_id", "part", "sql_schema", "sql_table", "key_name"), "text"),
    **dict.fromkeys(("losses", "generation"), "integer"),
}


class CatalogRow(NamedTuple):
    """A row of `_airtable_catalog`, which describes one column."""

    sql_schema: str
    sql_table: str
    sql_column: str
    position: int
    kind: str
    slot: str
    base_id: str | None = None
    base_name: str | None = None
    table_id: str | None = None
    table_name: str | None = None
    field_id: str | None = None
    field_name: str | None = None
    field_type: str | None = None
    description: str | None = None
    table_description: str | None = None
    linked_table_id: str | None = None
    linked_sql_table: str | None = None
    details: str | None = None
    """The rest of the `Column`, as JSON."""


_CATALOG_KINDS = dict.fromkeys(CatalogRow._fields, "text") | {"position": "integer"}


@dataclass(frozen=True)
class Labels:
    """Today's names and descriptions in Airtable."""

    base: str | None = None
    table: str | None = None
    description: str | None = None
    sources: Mapping[str, ColumnSource] = field(default_factory=dict)
    """By slot."""


def load_owned_tables(database: Database, version: int = FORMAT) -> list[OwnedTable]:
    """The tables of every capture, as the bookkeeping lists them."""
    tables = {}
    sql = f"SELECT {column_list(_IDENTITY_KINDS)} FROM {bookkeeping_table(database, 'tables')}"
    for capture, resource_id, *rest in database.execute(sql):
        table = OwnedTable(database, capture, ResourceId.parse(resource_id), *rest)
        tables[table.schema, table.name] = table
    names = [name for name in CatalogRow._fields if version > 1 or name not in FORMAT_2_CATALOG]
    sql = f"SELECT {column_list(names)} FROM {bookkeeping_table(database, 'catalog')} ORDER BY position"
    for stored in database.execute(sql):
        row = CatalogRow(*stored)
        table = tables[row.sql_schema, row.sql_table]
        of_format_1 = {"field_name": row.field_name, "false_is_a_value": True}
        details = orjson.loads(row.details) if row.details else of_format_1
        table.columns[row.slot] = Column(row.sql_column, row.kind, **details)
        table.saved_catalog[row.sql_column] = row
    return [tables[place] for place in sorted(tables)]


def catalog_rows(table: OwnedTable) -> list[CatalogRow]:
    """The table's stored rows of the catalog, in the order of its columns."""
    return [CatalogRow(*row) for row in table.saved_catalog.values()]


def save_identity(table: OwnedTable) -> None:
    """Stores whose table it is, and what it has lost."""
    owner = (table.capture, str(table.resource_id), table.part)
    row = (*owner, table.schema, table.name, table.key_name, table.losses, table.generation)
    table.database.upsert(bookkeeping_table(table.database, "tables"), _IDENTITY_KINDS, 3, [row])


def forget_name(table: OwnedTable, bookkeeping: str) -> None:
    """Deletes the rows that `tables` or `catalog` holds under the table's present name."""
    sql = (
        f"DELETE FROM {bookkeeping_table(table.database, bookkeeping)} WHERE sql_schema = ? AND sql_table = ?"
    )
    table.database.run(sql, table.schema, table.name)


def save_table(table: OwnedTable, labels: Labels | None = None) -> bool:
    """Brings a table's bookkeeping and comments up to date. Without `labels`, the stored ones stay.

    Returns whether anything had changed.
    """
    saved = {row.sql_column: row for row in catalog_rows(table)}
    rows = [_row(table, position, slot, labels, saved) for position, slot in enumerate(table.columns)]
    changed = [row for row in rows if row != saved.get(row.sql_column)]
    if not changed:
        return False
    save_identity(table)
    table.database.upsert(
        bookkeeping_table(table.database, "catalog"), _CATALOG_KINDS, 3, list(map(tuple, changed))
    )
    table.saved_catalog = {row.sql_column: row for row in rows}
    if table.present:
        _write_comments(table, changed, saved)
    return True


def name_link_targets(database: Database, capture: str) -> None:
    """Notes the SQL table that each link leads to, once that has been created."""
    tables = bookkeeping_table(database, "tables")
    target = (
        f"SELECT target.sql_table FROM {tables} AS target WHERE capture = ? AND part = '' "
        "AND resource_id = link.base_id || '/' || link.linked_table_id"
    )
    database.run(
        f"UPDATE {bookkeeping_table(database, 'catalog')} AS link SET linked_sql_table = ({target}) "
        f"WHERE linked_table_id IS NOT NULL AND linked_sql_table IS NULL AND EXISTS ({target}) "
        f"AND (sql_schema, sql_table) IN (SELECT sql_schema, sql_table FROM {tables} WHERE capture = ?)",
        *[capture] * 3,
    )


def _row(
    table: OwnedTable, position: int, slot: str, labels: Labels | None, saved: Mapping[str, CatalogRow]
) -> CatalogRow:
    column = table.columns[slot]
    blank = CatalogRow(table.schema, table.name, column.name, position, column.kind, slot)
    before = saved.get(column.name, blank)
    details = {key: value for key, value in asdict(column).items() if value and key not in ("name", "kind")}
    row = before._replace(position=position, kind=column.kind, slot=slot, details=as_ascii_json(details))
    if not labels:
        return row
    field_id = next((id for id in (field_id_of(table.part), field_id_of(slot)) if id.startswith("fld")), None)
    source = labels.sources.get(field_id or "")
    described = source.field if source else None
    holds_link = slot == ".linked_id" or (
        "." not in slot and ":" not in slot and field_id_of(table.part) != field_id
    )
    linked_table_id = source.linked_table_id if source and holds_link else None
    texts = {
        "base_id": table.resource_id.base_id,
        "base_name": labels.base or before.base_name,
        "table_id": table.resource_id.table_id,
        "table_name": labels.table,
        "field_id": field_id,
        "field_name": described and described.name,
        "field_type": described and described.type,
        "description": described.description if described and slot == field_id else None,
        "table_description": labels.description if table.part == OWN_PART and position == 0 else None,
        "linked_table_id": linked_table_id,
        "linked_sql_table": before.linked_sql_table if linked_table_id == before.linked_table_id else None,
    }
    storable: dict[str, Any] = {
        key: table.database.storable(text) if text else None for key, text in texts.items()
    }
    return row._replace(**storable)


def _write_comments(table: OwnedTable, changed: list[CatalogRow], saved: Mapping[str, CatalogRow]) -> None:
    """A comment that a user has written stays until the description in Airtable changes."""
    for row in changed:
        before = saved.get(row.sql_column)
        if row.description != (before and before.description):
            table.database.comment(table.identity, row.sql_column, row.description)
        if row.table_description != (before and before.table_description):
            table.database.comment(table.identity, None, row.table_description)
