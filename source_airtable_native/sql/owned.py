"""One table that `sync` created: its columns, which only ever grow, and its rows in the catalog."""

import logging
import secrets
from dataclasses import dataclass, field
from typing import Any

from ..settings.resource_id import ResourceId
from .books import book
from .database import Database, Row, listed, number_for, quote
from .names import free_name
from .values import FIT, as_json, has_nul, timestamp, without_nul

log = logging.getLogger(__name__)

Values = dict[str, Any]
"""A row, by slot."""

_RESERVED = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}  # PostgreSQL's own columns
_IDENTITY = "capture resource_id part sql_schema sql_table key_name losses generation"
_CATALOG = (
    "sql_schema sql_table sql_column position kind slot "
    "base_id base_name table_id table_name field_id field_name field_type"
)


@dataclass(frozen=True)
class Column:
    name: str
    kind: str


@dataclass
class Labels:
    """Today's names in Airtable, for the catalog."""

    base: str | None = None
    table: str | None = None
    fields: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Name and type, by id."""


@dataclass
class OwnedTable:
    """A slot says what a column holds: a field id, `<field id>.<key>`, or either with `:text` or `:json`."""

    db: Database
    capture: str
    resource_id: ResourceId
    part: str
    """Empty for a binding's own table, else `history` or the id of a field with a child table."""
    schema: str
    name: str
    key_name: str = ""
    """Of the primary key. It proves that a table of our name is still the one that we created."""
    losses: int = 0
    """How often it, or a column of it, was found dropped or was purged."""
    generation: int = 0
    """How often the table itself was."""
    columns: dict[str, Column] = field(default_factory=dict)
    """By slot, the key's first."""
    present: bool = False
    _saved: list[Row] = field(default_factory=list)

    @property
    def sql(self) -> str:
        return quote(self.schema, self.name)

    @property
    def key_size(self) -> int:
        return 2 if self.part else 1

    def placeholder_key(self) -> Values:
        """The key of a row that belongs to no record, by column name."""
        values = {"text": "", "integer": 0, "datetime": timestamp(0)}
        return {column.name: values[column.kind] for column in list(self.columns.values())[: self.key_size]}

    def is_there(self) -> bool:
        return bool(self.key_name) and self.db.has_key(self.schema, self.name, self.key_name)

    def create(self) -> None:
        key = list(self.columns.values())[: self.key_size]
        columns = [f"{self._definition(c)}{' NOT NULL' * (c in key)}" for c in self.columns.values()]
        self.key_name = f"_airtable_{secrets.token_hex(8)}"
        self.db.ensure_schema(self.schema)
        self.db.execute(
            f"CREATE TABLE {self.sql} ({', '.join(columns)}, "
            f"CONSTRAINT {self.key_name} PRIMARY KEY ({listed(column.name for column in key)}))"
        )
        self.present = True

    def lost_columns(self) -> list[Column]:
        actual = self.db.column_names(self.schema, self.name)
        return [column for column in self.columns.values() if column.name not in actual]

    def audit(self) -> None:
        """Notes what someone has dropped, so that the engine sends it again."""
        self.present = self.is_there()
        lost = self.lost_columns() if self.present else []
        for column in lost:
            log.warning("Column %s of %s was dropped, so it is loaded again.", column.name, self.name)
            self._alter(column)
        # Sending the records again would neither mark the deleted ones, nor count as a new version.
        if (mark := self.columns.get("_deleted_at")) in lost and mark:
            live = f"SELECT 1 FROM {book(self.db, 'ledger')} l WHERE l.binding = ? AND l.id = {self.sql}.id"
            sql = f"UPDATE {self.sql} SET {quote(mark.name)} = _synced_at WHERE NOT EXISTS ({live})"
            self.db.execute(sql, number_for(self.capture, str(self.resource_id)))
        if lost and "_digest" in self.columns:
            self.db.execute(f"UPDATE {self.sql} SET _digest = '' WHERE _valid_to IS NULL")
        if lost or (self.key_name and not self.present):
            if not self.present:
                self.key_name, self.generation = "", self.generation + 1
            self.note_loss()

    def note_loss(self) -> None:
        """Stores that values are gone, so that the engine sends every record again."""
        self.losses += 1
        self._save_identity()

    def add(self, slot: str, stem: str, kind: str, tail: str = "") -> None:
        """Gives the slot a column, unless it has one. A column is never renamed, retyped or dropped."""
        if slot not in self.columns:
            actual = self.db.column_names(self.schema, self.name) if self.present else ()  # Users add some.
            taken = {*_RESERVED, *map(str.lower, actual), *(column.name for column in self.columns.values())}
            self.columns[slot] = Column(free_name(stem, field_id_of(slot), taken.__contains__, tail), kind)
            if self.present:
                self._alter(self.columns[slot])

    def write(self, rows: list[Values]) -> None:
        """A column that a row does not name becomes NULL."""
        fitted = [self._fit(row) for row in rows]
        names = [column.name for column in self.columns.values()]
        self.db.upsert(self.sql, names, self.key_size, [tuple(map(row.get, self.columns)) for row in fitted])

    def _fit(self, row: Values) -> Values:
        fitted, check_nul = {}, not self.db.holds_nul
        for slot, value in row.items():
            if value is None:
                continue
            column = self.columns[slot]
            if check_nul and has_nul(value):
                kind, value = "text", as_json(value)
            elif (fit := FIT[column.kind](value)) is not None:
                fitted[slot] = fit
                continue
            else:
                kind = "text" if isinstance(value, str) else "json"
            self.add(f"{slot}:{kind}", column.name, kind, tail=f"__{kind}")
            fitted[f"{slot}:{kind}"] = FIT[kind](value)
        return fitted

    def save(self, labels: Labels) -> None:
        """Brings the bookkeeping up to date, if anything has changed."""
        place = (self.schema, self.name)
        source = (
            self.resource_id.base_id or None,
            labels.base,
            self.resource_id.table_id or None,
            labels.table,
        )
        rows: list[Row] = []
        for position, (slot, column) in enumerate(self.columns.items()):
            field_id = next((id for id in (self.part, field_id_of(slot)) if id.startswith("fld")), None)
            described = labels.fields.get(field_id or "", (None, None))
            about = [text and without_nul(text) for text in (*source, field_id, *described)]
            rows.append((*place, column.name, position, column.kind, slot, *about))
        if [(self.key_name,), *rows] != self._saved:
            self._saved = [(self.key_name,), *rows]
            self._save_identity()
            self.db.upsert(book(self.db, "catalog"), _CATALOG.split(), 3, rows)

    def rename(self, name: str) -> None:
        """For a table that is not there, and whose name someone else has taken."""
        sql = f"DELETE FROM {book(self.db, 'catalog')} WHERE sql_schema = ? AND sql_table = ?"
        self.db.execute(sql, self.schema, self.name)
        self.name = name

    def _save_identity(self) -> None:
        row = (self.capture, str(self.resource_id), self.part, self.schema, self.name, self.key_name)
        self.db.upsert(book(self.db, "tables"), _IDENTITY.split(), 3, [(*row, self.losses, self.generation)])

    def _definition(self, column: Column) -> str:
        return f"{quote(column.name)} {self.db.types[column.kind]}"

    def _alter(self, column: Column) -> None:
        self.db.execute(f"ALTER TABLE {self.sql} ADD COLUMN {self._definition(column)}")


def owned_tables(db: Database) -> list[OwnedTable]:
    """Those of every capture."""
    rows = db.execute(f"SELECT {listed(_IDENTITY.split())} FROM {book(db, 'tables')}")
    tables = {(row[3], row[4]): OwnedTable(db, row[0], ResourceId.parse(row[1]), *row[2:]) for row in rows}
    sql = f"SELECT sql_schema, sql_table, slot, sql_column, kind FROM {book(db, 'catalog')} ORDER BY position"
    for schema, name, slot, column, kind in db.execute(sql):
        tables[schema, name].columns[slot] = Column(column, kind)
    return [tables[place] for place in sorted(tables)]


def field_id_of(slot: str) -> str:
    """The field whose values fill a slot."""
    return slot.partition(".")[0].partition(":")[0]
