"""One table that `sync` created: its columns, which only ever grow, and its rows in the bookkeeping."""

import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...airtable.schema import Field
from ...settings.resource_id import ResourceId
from .bookkeeping import bookkeeping_table, ledger_key
from .database import Database, Row, column_list, quote
from .names import free_name
from .values import CONVERTERS, as_json, has_nul, timestamp, without_nul

log = logging.getLogger(__name__)

Values = dict[str, Any]
"""A row, by slot."""

OWN_PART = ""
HISTORY_PART = "history"

_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}  # PostgreSQL keeps these names.
_IDENTITY_COLUMNS = [
    "capture",
    "resource_id",
    "part",
    "sql_schema",
    "sql_table",
    "key_name",
    "losses",
    "generation",
]
_CATALOG_COLUMNS = [
    *("sql_schema", "sql_table", "sql_column", "position", "kind", "slot"),
    *("base_id", "base_name", "table_id", "table_name", "field_id", "field_name", "field_type"),
]


@dataclass(frozen=True)
class Column:
    """A column's name, and the kind of value that it holds."""

    name: str
    kind: str


@dataclass(frozen=True)
class Labels:
    """Today's names in Airtable, for `_airtable_catalog`."""

    base: str | None = None
    table: str | None = None
    fields: Mapping[str, Field] = field(default_factory=dict)
    """By id."""


@dataclass
class OwnedTable:
    """A SQL table of ours. Each column has a slot, which says what it holds.

    A slot is a field's id, or `<field id>.<key>` for a key of its object. A sibling column, for values of
    another kind, has `:text` or `:json` after either.
    """

    database: Database
    capture: str
    resource_id: ResourceId
    part: str
    """OWN_PART, HISTORY_PART, or the id of the field whose child table it is."""
    schema: str
    name: str
    key_name: str = ""
    """The primary key's name. It proves that a table of our name is still the one that we created."""
    losses: int = 0
    """How often the table or a column of it was found dropped, or was purged."""
    generation: int = 0
    """How often the table itself was found dropped."""
    columns: dict[str, Column] = field(default_factory=dict)
    """By slot, with those of the key first."""
    present: bool = False
    """Whether the table existed when it was last looked for."""
    _saved_catalog: list[Row] = field(default_factory=list)

    @property
    def sql(self) -> str:
        """The table's quoted name."""
        return quote(self.schema, self.name)

    @property
    def key(self) -> list[Column]:
        """The columns of the primary key."""
        return list(self.columns.values())[: 1 if self.part == OWN_PART else 2]

    def placeholder_key(self) -> Values:
        """The key of a row that belongs to no record, by column name."""
        values = {"text": "", "integer": 0, "datetime": timestamp(0)}
        return {column.name: values[column.kind] for column in self.key}

    def exists(self) -> bool:
        """Asks the database whether the table is still there, and still ours."""
        return bool(self.key_name) and self.database.has_key(self.schema, self.name, self.key_name)

    def create(self) -> None:
        """Creates the table with the columns that it has so far."""
        key = self.key
        definitions = [
            self._definition(each) + (" NOT NULL" if each in key else "") for each in self.columns.values()
        ]
        self.key_name = f"_airtable_{secrets.token_hex(8)}"
        definitions.append(
            f"CONSTRAINT {self.key_name} PRIMARY KEY ({column_list(each.name for each in key)})"
        )
        self.database.ensure_schema(self.schema)
        self.database.execute(f"CREATE TABLE {self.sql} ({', '.join(definitions)})")
        self.present = True
        self._saved_catalog = []

    def lost_columns(self) -> list[Column]:
        """The columns that someone has dropped."""
        actual = self.database.column_names(self.schema, self.name)
        return [column for column in self.columns.values() if column.name not in actual]

    def audit(self) -> bool:
        """Restores dropped columns, and notes any loss so that the records are sent again.

        True if there was one.
        """
        self.present = self.exists()
        if self.present:
            lost = self.lost_columns()
            if not lost:
                return False
            self._restore_columns(lost)
        elif self.key_name:
            self.key_name = ""
            self.generation += 1
        else:
            return False  # Its loss has been noted before.
        self.note_loss()
        return True

    def note_loss(self) -> None:
        """Stores that values are gone, so that the engine sends every record again."""
        self.losses += 1
        self._save_identity()

    def add_column(self, slot: str, stem: str, kind: str, tail: str = "") -> None:
        """Gives the slot a column, unless it has one. A column is never renamed, retyped or dropped."""
        if slot in self.columns:
            return
        taken = _SYSTEM_COLUMNS | {column.name for column in self.columns.values()}
        if self.present:  # Users add columns of their own.
            taken.update(map(str.lower, self.database.column_names(self.schema, self.name)))
        self.columns[slot] = Column(free_name(stem, field_id_of(slot), taken.__contains__, tail), kind)
        if self.present:
            self._alter_to_add(self.columns[slot])

    def write(self, rows: list[Values]) -> None:
        """Inserts or replaces rows. A column that a row does not name becomes NULL."""
        converted = [self._convert(row) for row in rows]
        names = [column.name for column in self.columns.values()]
        self.database.upsert(
            self.sql, names, len(self.key), [tuple(map(row.get, self.columns)) for row in converted]
        )

    def save(self, labels: Labels) -> None:
        """Brings the table's bookkeeping up to date, if anything has changed."""
        rows = [self._catalog_row(position, slot, labels) for position, slot in enumerate(self.columns)]
        if rows != self._saved_catalog:
            self._saved_catalog = rows
            self._save_identity()
            self.database.upsert(bookkeeping_table(self.database, "catalog"), _CATALOG_COLUMNS, 3, rows)

    def rename(self, name: str) -> None:
        """Chooses another name for a table that is not there, and whose name someone else has taken."""
        catalog = bookkeeping_table(self.database, "catalog")
        self.database.execute(
            f"DELETE FROM {catalog} WHERE sql_schema = ? AND sql_table = ?", self.schema, self.name
        )
        self.name = name

    def reassign(self, resource_id: ResourceId, part: str) -> None:
        """Gives the table to another Airtable table or field."""
        tables = bookkeeping_table(self.database, "tables")
        self.database.execute(
            f"DELETE FROM {tables} WHERE sql_schema = ? AND sql_table = ?", self.schema, self.name
        )
        self.resource_id = resource_id
        self.part = part
        self._save_identity()

    def _convert(self, row: Values) -> Values:
        """The row as the driver takes it. A value that does not fit its column goes to a sibling."""
        converted = {}
        must_check_nul = not self.database.holds_nul
        for slot, value in row.items():
            if value is None:
                continue
            if must_check_nul and has_nul(value):
                converted[self._sibling(slot, "text")] = as_json(value)
            elif (fitting := CONVERTERS[self.columns[slot].kind](value)) is not None:
                converted[slot] = fitting
            elif isinstance(value, str):
                converted[self._sibling(slot, "text")] = value
            else:
                converted[self._sibling(slot, "json")] = as_json(value)
        return converted

    def _sibling(self, slot: str, kind: str) -> str:
        sibling = f"{slot}:{kind}"
        self.add_column(sibling, self.columns[slot].name, kind, tail=f"__{kind}")
        return sibling

    def _restore_columns(self, lost: list[Column]) -> None:
        for column in lost:
            log.warning("Column %s of %s was dropped, so it is loaded again.", column.name, self.name)
            self._alter_to_add(column)
        # Sending the records again would neither mark the deleted ones, nor count as a new version.
        deleted_at = self.columns.get("_deleted_at")
        if deleted_at and deleted_at in lost:
            ledger = bookkeeping_table(self.database, "ledger")
            is_live = f"SELECT 1 FROM {ledger} l WHERE l.binding = ? AND l.id = {self.sql}.id"
            sql = f"UPDATE {self.sql} SET {quote(deleted_at.name)} = _synced_at WHERE NOT EXISTS ({is_live})"
            self.database.execute(sql, ledger_key(self.capture, self.resource_id))
        if self.part == HISTORY_PART:
            self.database.execute(f"UPDATE {self.sql} SET _digest = '' WHERE _valid_to IS NULL")

    def _catalog_row(self, position: int, slot: str, labels: Labels) -> Row:
        column = self.columns[slot]
        field_id = next((id for id in (self.part, field_id_of(slot)) if id.startswith("fld")), None)
        described = labels.fields.get(field_id or "")
        origin = (
            *(self.resource_id.base_id, labels.base, self.resource_id.table_id, labels.table),
            *(field_id, described and described.name, described and described.type),
        )
        place = (self.schema, self.name, column.name, position, column.kind, slot)
        return (*place, *(without_nul(text) if text else None for text in origin))

    def _save_identity(self) -> None:
        owner = (self.capture, str(self.resource_id), self.part)
        row = (*owner, self.schema, self.name, self.key_name, self.losses, self.generation)
        self.database.upsert(bookkeeping_table(self.database, "tables"), _IDENTITY_COLUMNS, 3, [row])

    def _definition(self, column: Column) -> str:
        return f"{quote(column.name)} {self.database.types[column.kind]}"

    def _alter_to_add(self, column: Column) -> None:
        self.database.execute(f"ALTER TABLE {self.sql} ADD COLUMN {self._definition(column)}")


def load_owned_tables(database: Database) -> list[OwnedTable]:
    """The tables of every capture, as the bookkeeping lists them."""
    tables = {}
    sql = f"SELECT {column_list(_IDENTITY_COLUMNS)} FROM {bookkeeping_table(database, 'tables')}"
    for capture, resource_id, *rest in database.execute(sql):
        table = OwnedTable(database, capture, ResourceId.parse(resource_id), *rest)
        tables[table.schema, table.name] = table
    catalog = bookkeeping_table(database, "catalog")
    sql = f"SELECT sql_schema, sql_table, slot, sql_column, kind FROM {catalog} ORDER BY position"
    for schema, name, slot, column, kind in database.execute(sql):
        tables[schema, name].columns[slot] = Column(column, kind)
    return [tables[place] for place in sorted(tables)]


def field_id_of(slot: str) -> str:
    """The field whose values fill a slot."""
    return slot.partition(".")[0].partition(":")[0]
