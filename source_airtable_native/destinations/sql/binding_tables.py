"""Names and creates the tables of one binding: its own, its history and its child tables."""

import logging

from ...engine.bindings import Binding
from ...settings.resource_id import ResourceId
from ..tabular.column_sources import ColumnSource
from ..tabular.columns import Column
from ..tabular.names import free_name, snake_case_or_id
from ..tabular.shape import OWN_COLUMNS
from ..tabular.table_names import wanted_name
from .catalog import Labels, forget_name, save_identity, save_table
from .database import Database
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable, storable_name

log = logging.getLogger(__name__)

_HISTORY_COLUMNS = {"id": "text", "_valid_from": "datetime", "_valid_to": "datetime", "_digest": "text"}
_CHILD_COLUMNS = {"record_id": "text", "position": "integer"}


class BindingTables:
    """The SQL tables of one binding."""

    def __init__(
        self, database: Database, capture: str, resource_id: ResourceId, our_names: set[tuple[str, str]]
    ) -> None:
        """`our_names` holds the schema and name of every table that any binding has, dropped ones too."""
        self.resource_id = resource_id
        self.by_part: dict[str, OwnedTable] = {}
        self.labels = Labels()
        self.blocked: list[str] | None = None
        """A sentence for each column that could not be retyped, if that was tried since the writer looked."""
        self.catalog_changed = False
        """Whether the catalog has been written since the writer last looked."""
        self._database = database
        self._capture = capture
        self._our_names = our_names

    @property
    def own(self) -> OwnedTable:
        """The table with a row for each record."""
        return self.by_part[OWN_PART]

    @property
    def present(self) -> list[OwnedTable]:
        """The tables that exist."""
        return [table for table in self.by_part.values() if table.present]

    @property
    def children(self) -> list[OwnedTable]:
        """The child tables that exist."""
        return [table for table in self.present if table.part not in (OWN_PART, HISTORY_PART)]

    @property
    def outline(self) -> list[tuple[str, int]]:
        """A value that changes when a table is created or gains a column."""
        return [(table.key_name, len(table.columns)) for table in self.by_part.values()]

    def name_own(self, binding: Binding, schema_pattern: str | None) -> None:
        """Names the binding's own table, unless it has one.

        `create_own` creates it, once it has its columns.
        """
        if OWN_PART in self.by_part:
            return
        resource_id = self.resource_id
        airtable_id = resource_id.table_id or str(resource_id)
        base = self._name_of(self.labels.base, "base", resource_id.base_id or airtable_id)
        schema = self._database.home
        if schema_pattern and "{base}" in schema_pattern:
            schema = free_name(schema_pattern.replace("{base}", base), resource_id.base_id, lambda _: False)

        wanted = wanted_name(binding, base, self._name_of(self.labels.table, "table", airtable_id))
        stem = storable_name(self._database, wanted.stem, "table", airtable_id)
        if wanted.is_chosen and self._is_foreign(schema, stem):
            raise wanted.taken_error()
        name = self._claim_name(schema, stem, airtable_id, wanted.tail)
        self._add(OWN_PART, schema, name, OWN_COLUMNS)

    def create_own(self, now: str) -> None:
        """Creates the binding's own table. Its ledger is empty, so no other part can be trusted either."""
        self._ensure_created(self.own)
        for table in self.children:
            self._database.run(f"DELETE FROM {table.sql}")
        history = self.by_part.get(HISTORY_PART)
        if history and history.present:
            self._database.run(f"UPDATE {history.sql} SET _valid_to = ? WHERE _valid_to IS NULL", now)

    def history(self) -> OwnedTable:
        """The history table, created if need be, with the columns that the binding's own table has now."""
        own = self.own
        if HISTORY_PART not in self.by_part:
            name = self._claim_name(own.schema, own.name, str(self.resource_id), tail="__history")
            self._add(HISTORY_PART, own.schema, name, _HISTORY_COLUMNS)
        history = self.by_part[HISTORY_PART]
        kept = [(slot, column.name, column.kind) for slot, column in own.columns.items()]
        history.add_columns([each for each in kept if not each[0].startswith("_")])
        return self._ensure_created(history)

    def child(self, source: ColumnSource) -> OwnedTable:
        """The child table of a list, created if need be."""
        own = self.own
        if source.slot not in self.by_part:
            stem = f"{own.name.rstrip('_')}__{own.columns[source.slot].name.strip('_')}"
            self._add(
                source.slot, own.schema, self._claim_name(own.schema, stem, source.slot), _CHILD_COLUMNS
            )
        table = self.by_part[source.slot]
        for key, kind in (source.keys or {"value": "json"}).items():
            table.add_key_column(f".{key}", kind)
        if ".linked_id" in table.columns:
            table.set_index(table.columns[".linked_id"], is_wanted=True)
        return self._ensure_created(table)

    def take_over(self, previous: "BindingTables") -> None:
        """Takes the tables of the deleted Airtable table that this binding's table replaces."""
        self.by_part = previous.by_part
        previous.by_part = {}
        for part, table in self.by_part.items():
            self._reassign(table, part)

    def rename_slot(self, old: str, new: str) -> None:
        """Gives a column, with its siblings, its flattened keys and its child table, to another slot."""
        for table in self.by_part.values():
            table.rename_slot(old, new)
        if old in self.by_part:
            self.by_part[new] = self.by_part.pop(old)
            self._reassign(self.by_part[new], new)

    def save(self) -> None:
        """Brings the bookkeeping of every table up to date."""
        for table in self.by_part.values():
            self.catalog_changed |= save_table(table, self.labels)

    def save_columns(self) -> None:
        """The same, with the stored names and descriptions, for when today's are not known."""
        for table in self.by_part.values():
            save_table(table)

    def _name_of(self, label: str | None, noun: str, airtable_id: str) -> str:
        return storable_name(
            self._database, snake_case_or_id(label or "", noun, airtable_id), noun, airtable_id
        )

    def _reassign(self, table: OwnedTable, part: str) -> None:
        forget_name(table, "tables")
        table.resource_id = self.resource_id
        table.part = part
        save_identity(table)

    def _add(self, part: str, schema: str, name: str, kinds: dict[str, str]) -> OwnedTable:
        columns = {slot: Column(slot, kind) for slot, kind in kinds.items()}
        table = OwnedTable(
            self._database, self._capture, self.resource_id, part, schema, name, columns=columns
        )
        self.by_part[part] = table
        return table

    def _is_foreign(self, schema: str, name: str) -> bool:
        return (schema, name) not in self._our_names and self._database.exists(schema, name)

    def _claim_name(self, schema: str, stem: str, airtable_id: str, tail: str = "") -> str:
        def is_taken(name: str) -> bool:
            return (schema, name) in self._our_names or self._database.exists(schema, name)

        name = free_name(stem, airtable_id, is_taken, tail)
        wanted = stem + tail
        if name != wanted and self._is_foreign(schema, wanted):
            log.warning("`sync` did not create %s, so it leaves it alone and writes to %s.", wanted, name)
        self._our_names.add((schema, name))
        return name

    def _ensure_created(self, table: OwnedTable) -> OwnedTable:
        if table.present:
            return table
        if table.losses:
            log.warning("Table %s was dropped, so it is loaded again.", table.name)
        if self._database.exists(table.schema, table.name):
            self._our_names.discard((table.schema, table.name))
            forget_name(table, "catalog")
            table.name = self._claim_name(table.schema, table.name, str(self.resource_id))
        table.create()
        return table
