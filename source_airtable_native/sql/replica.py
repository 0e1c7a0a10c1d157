"""Turns one binding's documents into rows, child rows and versions."""

from typing import Any

import orjson

from ..airtable.client import Json
from ..engine.commits import Binding
from ..engine.documents import digest
from ..engine.shape import Shape
from .books import Layout
from .database import Database, listed, marks
from .names import snake
from .owned import Column, Labels
from .parts import Parts
from .sources import Source, id_of, sources_of, values_of
from .values import kind_of_value


class Replica:
    def __init__(self, db: Database, parts: Parts, layout: Layout) -> None:
        self._db, self._parts, self._layout = db, parts, layout
        self._sources: dict[str, Source] = {}

    def declare(self, binding: Binding, shape: Shape | None, base_name: str, now: str) -> None:
        """Gives every field its column, even one that is empty."""
        parts = self._parts
        self._sources = {source.slot: source for source in sources_of(binding.id, shape)}
        fields = {slot: (s.field.name, s.field.type) for slot, s in self._sources.items() if s.field}
        parts.labels = Labels(base_name or None, shape.table.name if shape else None, fields)

        main = parts.main(binding, self._layout.schema)
        for source in self._sources.values():
            main.add(source.slot, source.stem, source.kind)
        if self._layout.soft_deletes:
            main.adopt("_deleted_at", Column("_deleted_at", "datetime"))
        if not main.present:
            parts.start_over(now)
        for source in self._sources.values() if self._layout.child_tables else ():
            if source.is_list and source.keys:
                parts.child(source)
            elif not source.is_list:
                for key, kind in source.keys.items():
                    self._flattened(source.slot, key, kind)
        if self._layout.history:
            parts.history()
        parts.save()

    def write(self, documents: list[Json], now: str) -> None:
        resource_id, main = self._parts.resource_id, self._parts.tables[""]
        gone = [id_of(resource_id, doc) for doc in documents if doc["_meta"]["op"] == "d"]
        live = [doc for doc in documents if doc["_meta"]["op"] != "d"]
        records = {id_of(resource_id, doc): values_of(resource_id, doc) for doc in live}
        columns = sum(len(table.columns) for table in self._parts.tables.values())

        rows = [
            {"id": id, "created_time": doc.get("createdTime"), "_synced_at": now, **values}
            for (id, values), doc in zip(records.items(), live, strict=True)
        ]
        if self._layout.child_tables:
            self._write_children(rows, [*records, *([] if self._layout.soft_deletes else gone)])
        main.write(rows)
        if gone and self._layout.soft_deletes:
            sql = f"UPDATE {main.sql} SET _deleted_at = ?, _synced_at = ? WHERE id IN ({marks(gone)})"
            self._db.execute(sql, now, now, *gone)
        elif gone:
            self._db.execute(f"DELETE FROM {main.sql} WHERE id IN ({marks(gone)})", *gone)
        if self._layout.history:
            self._write_versions(records, gone, now)
        if columns != sum(len(table.columns) for table in self._parts.tables.values()):
            self._parts.save()

    # Child tables

    def _write_children(self, rows: list[dict[str, Any]], replaced: list[str]) -> None:
        """Also adds the flattened keys to the rows."""
        children: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            for slot, value in list(row.items()):
                if isinstance(value, dict):
                    row |= {
                        self._flattened(slot, k, kind_of_value(v)): v
                        for k, v in value.items()
                        if v is not None
                    }
                elif isinstance(value, list) and (
                    self._sources[slot].keys or any(isinstance(v, dict) for v in value)
                ):
                    children.setdefault(slot, []).extend(self._child_rows(slot, row["id"], value))
        for table in self._parts.children() if replaced else ():
            self._db.execute(f"DELETE FROM {table.sql} WHERE record_id IN ({marks(replaced)})", *replaced)
            table.write(children.get(table.part, []))

    def _child_rows(self, slot: str, record_id: str, items: list[Any]) -> list[dict[str, Any]]:
        table, rows = self._parts.child(self._sources[slot]), []
        plain = "linked_id" if "linked_id" in self._sources[slot].keys else "value"
        for position, item in enumerate(items, 1):
            values = {
                k: v for k, v in (item if isinstance(item, dict) else {plain: item}).items() if v is not None
            }
            for key, value in values.items():
                table.add(f".{key}", snake(key) or "key", kind_of_value(value))
            rows.append(
                {"record_id": record_id, "position": position} | {f".{k}": v for k, v in values.items()}
            )
        return rows

    def _flattened(self, slot: str, key: str, kind: str) -> str:
        main = self._parts.tables[""]
        if f"{slot}.{key}" not in main.columns:
            main.add(f"{slot}.{key}", f"{main.columns[slot].name}_{snake(key) or 'key'}", kind)
        return f"{slot}.{key}"

    # History

    def _write_versions(self, records: dict[str, dict[str, Any]], gone: list[str], now: str) -> None:
        """A record that is merely sent again gets no new version."""
        db, table = self._db, self._parts.history()
        history, columns = (
            table.sql,
            listed(c.name for slot, c in table.columns.items() if not slot.startswith("_")),
        )
        ids = [*records, *gone]
        where = "_valid_to IS NULL AND id IN"
        current = dict[str, str](
            db.execute(f"SELECT id, _digest FROM {history} WHERE {where} ({marks(ids)})", *ids)
        )
        digests = {
            id: digest(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)) for id, values in records.items()
        }
        if ended := [id for id in current if current[id] != digests.get(id)]:
            db.execute(f"UPDATE {history} SET _valid_to = ? WHERE {where} ({marks(ended)})", now, *ended)
        db.execute_many(
            f"INSERT INTO {history} (_valid_from, _digest, {columns}) "
            f"SELECT _synced_at, ?, {columns} FROM {self._parts.tables[''].sql} WHERE id = ?",
            [(new, id) for id, new in digests.items() if new != current.get(id)],
        )
