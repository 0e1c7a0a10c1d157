"""Turns one binding's documents into rows."""

from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.commits import TableSchema
from .binding_tables import BindingTables
from .bookkeeping import Layout
from .children import declare_children, write_children
from .column_sources import column_sources, filled_values, row_id
from .database import placeholders, quote
from .history import write_versions
from .owned_table import Column, Labels, field_id_of


class Replica:
    """The SQL copy of one binding, under one version of its schema."""

    def __init__(self, tables: BindingTables, layout: Layout, schema: TableSchema | None) -> None:
        self._tables = tables
        self._layout = layout
        self._schema = schema
        self._sources = {source.slot: source for source in column_sources(tables.resource_id, schema)}

    def declare(self, binding: Binding, base_name: str | None, now: str) -> None:
        """Creates the binding's tables, and gives every field its column, even one that is empty."""
        tables = self._tables
        fields = {slot: source.field for slot, source in self._sources.items() if source.field}
        tables.labels = Labels(base_name, self._schema.table_name if self._schema else None, fields)
        tables.name_own(binding, self._layout.schema)
        self._inherit_columns()
        for source in self._sources.values():
            tables.own.add_column(source.slot, source.stem, source.kind)
        if self._layout.soft_deletes:
            tables.own.add_column("_deleted_at", "_deleted_at", "datetime")
        if not tables.own.present:
            tables.create_own(now)
        if self._layout.child_tables:
            declare_children(tables, self._sources.values())
        if self._layout.history:
            tables.history()
        tables.save()

    def write(self, documents: list[Json], now: str) -> None:
        """Stores whole records and tombstones, each for a different record."""
        tables = self._tables
        resource_id = tables.resource_id
        outline_before = tables.outline
        gone = []
        records = {}
        rows = []
        for document in documents:
            record_id = row_id(resource_id, document)
            if document["_meta"]["op"] == "d":
                gone.append(record_id)
                continue
            values = filled_values(resource_id, document)
            records[record_id] = values
            rows.append(
                {"id": record_id, "created_time": document.get("createdTime"), "_synced_at": now, **values}
            )

        if self._layout.child_tables:
            write_children(tables, self._sources, rows, [] if self._layout.soft_deletes else gone)
        tables.own.write(rows)
        if gone:
            self._delete(gone, now)
        if self._layout.history:
            write_versions(tables, records, gone, now)
        if tables.outline != outline_before:
            tables.save()

    def _delete(self, record_ids: list[str], now: str) -> None:
        own = self._tables.own
        is_gone = f"id IN ({placeholders(record_ids)})"
        if self._layout.soft_deletes:
            deleted_at = quote(own.columns["_deleted_at"].name)
            sql = f"UPDATE {own.sql} SET {deleted_at} = ?, _synced_at = ? WHERE {is_gone}"
            own.database.execute(sql, now, now, *record_ids)
        else:
            own.database.execute(f"DELETE FROM {own.sql} WHERE {is_gone}", *record_ids)

    def _inherit_columns(self) -> None:
        """Where the whole Airtable table has been replaced, its fields take the columns of their names."""
        columns = self._tables.own.columns
        old_fields = {
            column: slot
            for slot, column in columns.items()
            if slot.startswith("fld") and field_id_of(slot) == slot
        }
        if not self._schema or self._schema.field_ids.intersection(old_fields.values()):
            return
        for source in self._sources.values():
            if old_id := old_fields.pop(Column(source.stem, source.kind), None):
                self._tables.replace_field(old_id, source.slot)
