"""Turns one binding's documents into rows."""

from ..airtable.responses import Json
from ..engine.bindings import Binding
from ..engine.commits import TableSchema
from .books import Layout
from .children import declare_children, write_children
from .database import Database, marks, quote
from .history import write_versions
from .owned import Labels
from .parts import Parts
from .sources import Source, id_of, sources_of, values_of


class Replica:
    def __init__(self, db: Database, parts: Parts, layout: Layout) -> None:
        self._db, self._parts, self._layout = db, parts, layout
        self._sources: dict[str, Source] = {}

    def declare(self, binding: Binding, schema: TableSchema | None, base_name: str, now: str) -> None:
        """Gives every field its column, even one that is empty."""
        parts = self._parts
        self._sources = {source.slot: source for source in sources_of(binding.id, schema)}
        fields = {slot: (s.field.name, s.field.type) for slot, s in self._sources.items() if s.field}
        parts.labels = Labels(base_name or None, schema.table_name if schema else None, fields)

        own = parts.name_own(binding, self._layout.schema)
        for source in self._sources.values():
            own.add(source.slot, source.stem, source.kind)
        if self._layout.soft_deletes:
            own.add("_deleted_at", "_deleted_at", "datetime")
        if not own.present:
            parts.start_over(now)
        if self._layout.child_tables:
            declare_children(parts, self._sources.values())
        if self._layout.history:
            parts.history()
        parts.save()

    def write(self, documents: list[Json], now: str) -> None:
        resource_id, own = self._parts.resource_id, self._parts.own
        gone = [id_of(resource_id, doc) for doc in documents if doc["_meta"]["op"] == "d"]
        live = [doc for doc in documents if doc["_meta"]["op"] != "d"]
        records = {id_of(resource_id, doc): values_of(resource_id, doc) for doc in live}
        outline = self._parts.outline

        rows = [
            {"id": id, "created_time": doc.get("createdTime"), "_synced_at": now, **values}
            for (id, values), doc in zip(records.items(), live, strict=True)
        ]
        if self._layout.child_tables:
            write_children(self._parts, self._sources, rows, [] if self._layout.soft_deletes else gone)
        own.write(rows)
        if gone and self._layout.soft_deletes:
            mark = quote(own.columns["_deleted_at"].name)
            sql = f"UPDATE {own.sql} SET {mark} = ?, _synced_at = ? WHERE id IN ({marks(gone)})"
            self._db.execute(sql, now, now, *gone)
        elif gone:
            self._db.execute(f"DELETE FROM {own.sql} WHERE id IN ({marks(gone)})", *gone)
        if self._layout.history:
            write_versions(self._parts, records, gone, now)
        if outline != self._parts.outline:
            self._parts.save()
