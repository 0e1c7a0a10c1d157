"""Keeps one binding's tables in line with its schema and its documents."""

from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.state.commits import TableSchema
from ...settings.resource_id import RECORDS
from ..tabular.column_sources import ERRORED_SLOT, column_sources, row_id
from ..tabular.fields import add_field_columns, take_over_columns
from ..tabular.layout import Layout
from ..tabular.shape import DELETED_SLOT
from .binding_tables import BindingTables
from .catalog import Labels
from .children import declare_children, write_children
from .comparison import compare_rows
from .database import placeholders, quote
from .history import write_versions
from .retyping import fill_second_column, fit_columns
from .rows import RecordRows, RowMaker


class Replica:
    """The SQL copy of one binding, under one version of its schema."""

    def __init__(self, tables: BindingTables, layout: Layout, schema: TableSchema | None) -> None:
        self._tables = tables
        self._layout = layout
        self._schema = schema
        self._sources = {source.slot: source for source in column_sources(tables.resource_id, schema)}
        self._maker: RowMaker

    def declare(self, binding: Binding, base_name: str | None, now: str, retypes_all: bool) -> None:
        """Creates the binding's tables, and gives every field a column of its type, even an empty field."""
        tables = self._tables
        schema = self._schema
        tables.labels = Labels(base_name, sources=self._sources)
        if schema:
            tables.labels = Labels(base_name, schema.table_name, schema.description, self._sources)
        tables.name_own(binding, self._layout.schema)
        has_rows = tables.own.present
        second_slots = (
            take_over_columns(tables.own, tables.rename_slot, self._sources.values(), schema.field_ids, now)
            if schema
            else []
        )
        self._add_columns()
        tables.blocked = fit_columns(tables, self._sources, retypes_all)
        self._maker = RowMaker(tables, self._sources, self._layout.child_tables)
        for slot in second_slots:
            fill_second_column(tables, slot, self._maker)
        if not has_rows:
            tables.create_own(now)
        if self._layout.child_tables:
            declare_children(tables, self._sources.values(), has_rows)
        if self._layout.history:
            tables.history()
        tables.save()

    def write(self, documents: list[Json], now: str) -> int:
        """Stores whole records and tombstones, each for a different record.

        Returns how many values did not match their column's type.
        """
        resource_id = self._tables.resource_id
        gone = [row_id(resource_id, each) for each in documents if each["_meta"]["op"] == "d"]
        records = [self._maker.rows_of(each) for each in documents if each["_meta"]["op"] != "d"]
        mismatches_before = self._tables.own.mismatches
        self._write_rows(records, gone, now)
        return self._tables.own.mismatches - mismatches_before

    def repair(self, documents: list[Json], now: str) -> int:
        """Writes those of the records whose rows are missing or different, and returns how many they are."""
        records = [self._maker.rows_of(document) for document in documents]
        found = compare_rows(self._tables, self._sources, records)
        damaged_ids = found.missing | found.different
        damaged = [record for record in records if record.own["id"] in damaged_ids]
        if damaged:
            self._write_rows(damaged, [], now)
        return len(damaged)

    def _add_columns(self) -> None:
        own = self._tables.own
        if self._tables.resource_id.kind == RECORDS:
            own.add_column(ERRORED_SLOT, ERRORED_SLOT, "json")
        add_field_columns(own, self._sources, self._schema)
        if self._layout.soft_deletes:
            own.add_column(DELETED_SLOT, DELETED_SLOT, "datetime")

    def _write_rows(self, records: list[RecordRows], gone: list[str], now: str) -> None:
        tables = self._tables
        outline_before = tables.outline
        for record in records:
            record.own["_synced_at"] = now
        tables.own.write([record.own for record in records])
        if self._layout.child_tables:
            write_children(tables, self._sources, records, [] if self._layout.soft_deletes else gone)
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
            own.database.run(sql, now, now, *record_ids)
            # Child rows stay with their row, unless someone has deleted that.
            for child in self._tables.children:
                parent = f"SELECT 1 FROM {own.sql} AS parent WHERE parent.id = {child.sql}.record_id"
                is_orphan = f"record_id IN ({placeholders(record_ids)}) AND NOT EXISTS ({parent})"
                own.database.run(f"DELETE FROM {child.sql} WHERE {is_orphan}", *record_ids)
        else:
            own.database.run(f"DELETE FROM {own.sql} WHERE {is_gone}", *record_ids)
