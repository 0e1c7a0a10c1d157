"""Names and creates the tables of one binding: its own, its history and its child tables."""

import logging

from ..engine.bindings import Binding
from ..errors import SettingsError
from ..settings.resource_id import ResourceId
from .database import Database
from .names import free_name, snake, snake_or_id
from .owned import Column, Labels, OwnedTable
from .sources import Source

log = logging.getLogger(__name__)

_HISTORY = "history"
_OWN_COLUMNS = {"id": "text", "created_time": "datetime", "_synced_at": "datetime"}
_HISTORY_COLUMNS = {"id": "text", "_valid_from": "datetime", "_valid_to": "datetime", "_digest": "text"}
_CHILD_COLUMNS = {"record_id": "text", "position": "integer"}


class Parts:
    def __init__(
        self, db: Database, capture: str, resource_id: ResourceId, ours: set[tuple[str, str]]
    ) -> None:
        """`ours` holds the schema and name of every table that any binding has, dropped ones too."""
        self.resource_id = resource_id
        self.tables: dict[str, OwnedTable] = {}
        self.labels = Labels()
        self._db, self._capture, self._ours = db, capture, ours

    @property
    def own(self) -> OwnedTable:
        return self.tables[""]

    @property
    def outline(self) -> list[tuple[str, int]]:
        """Changes when a table is created or gains a column."""
        return [(table.key_name, len(table.columns)) for table in self.tables.values()]

    def name_own(self, binding: Binding, schema_pattern: str | None) -> OwnedTable:
        """It is created by `start_over`, once it has its columns."""
        if "" in self.tables:
            return self.own
        base_id, table_id, comments = [*str(self.resource_id).split("/"), "", ""][:3]
        base = snake_or_id(self.labels.base or "", "base", base_id)
        schema = self._db.home
        if schema_pattern and "{base}" in schema_pattern:
            schema = free_name(schema_pattern.replace("{base}", base), base_id, lambda _: False)
        last = binding.target.rpartition("/")[2]
        name = "" if table_id and (table_id in last or last == comments) else snake(last)
        if name and table_id and (schema, name) not in self._ours and self._db.exists(schema, name):
            raise SettingsError(
                f"there is a table {name} already, and `sync` leaves it alone. "
                "Rename that table, or change the binding's target."
            )
        derived = (
            f"{base}__{snake_or_id(self.labels.table or '', 'table', table_id)}" if table_id else base_id
        )
        return self._new(
            "",
            schema,
            self._free(
                schema, name or derived, table_id or base_id, "__comments" if comments and not name else ""
            ),
            _OWN_COLUMNS,
        )

    def start_over(self, now: str) -> None:
        """Creates the binding's own table. Its ledger is empty, so no other part can be trusted either."""
        self._ensure(self.own)
        for table in self.children():
            self._db.execute(f"DELETE FROM {table.sql}")
        if (history := self.tables.get(_HISTORY)) and history.present:
            self._db.execute(f"UPDATE {history.sql} SET _valid_to = ? WHERE _valid_to IS NULL", now)

    def history(self) -> OwnedTable:
        """It has the columns that the binding's own table has now."""
        own = self.own
        if _HISTORY not in self.tables:
            name = self._free(own.schema, own.name, str(self.resource_id), tail="__history")
            self._new(_HISTORY, own.schema, name, _HISTORY_COLUMNS)
        for slot, column in own.columns.items():
            if not slot.startswith("_"):
                self.tables[_HISTORY].add(slot, column.name, column.kind)
        return self._ensure(self.tables[_HISTORY])

    def child(self, source: Source) -> OwnedTable:
        own, slot = self.own, source.slot
        if slot not in self.tables:
            name = self._free(own.schema, f"{own.name}__{own.columns[slot].name}", slot)
            table = self._new(slot, own.schema, name, _CHILD_COLUMNS)
            for key, kind in (source.keys or {"value": "json"}).items():
                table.add(f".{key}", snake(key), kind)
        return self._ensure(self.tables[slot])

    def children(self) -> list[OwnedTable]:
        return [table for part, table in self.tables.items() if part not in ("", _HISTORY) and table.present]

    def save(self) -> None:
        for table in self.tables.values():
            table.save(self.labels)

    def _new(self, part: str, schema: str, name: str, columns: dict[str, str]) -> OwnedTable:
        table = self.tables[part] = OwnedTable(self._db, self._capture, self.resource_id, part, schema, name)
        table.columns = {slot: Column(slot, kind) for slot, kind in columns.items()}
        return table

    def _free(self, schema: str, stem: str, airtable_id: str, tail: str = "") -> str:
        name = free_name(
            stem, airtable_id, lambda n: (schema, n) in self._ours or self._db.exists(schema, n), tail
        )
        wanted = stem + tail
        if name != wanted and (schema, wanted) not in self._ours and self._db.exists(schema, wanted):
            log.warning("`sync` did not create %s, so it leaves it alone and writes to %s.", wanted, name)
        self._ours.add((schema, name))
        return name

    def _ensure(self, table: OwnedTable) -> OwnedTable:
        if not table.present:
            if table.losses:
                log.warning("Table %s was dropped, so it is loaded again.", table.name)
            if self._db.exists(table.schema, table.name):
                self._ours.discard((table.schema, table.name))
                table.rename(self._free(table.schema, table.name, str(self.resource_id)))
            table.create()
        return table
