"""One table that `sync` has created: its definition, and the writing of its rows."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...settings.resource_id import ResourceId
from ..tabular.columns import Column
from ..tabular.names import snake_case, snake_case_or_id
from ..tabular.shape import Shape, Values
from ..tabular.values import kind_of_value, stored_value, timestamp
from .database import Database, Row, TableIdentity, column_list, quote, stable_number

OWN_PART = ""
HISTORY_PART = "history"


@dataclass
class OwnedTable(Shape):
    """A SQL table of ours."""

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
    present: bool = False
    """Whether the table existed when it was last looked for."""
    saved_catalog: dict[str, Row] = field(default_factory=dict)
    """Its rows of `_airtable_catalog` as they are stored, by column name."""

    @property
    def identity(self) -> TableIdentity:
        """What the database knows it by."""
        return TableIdentity(self.schema, self.name, self.key_name)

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
        self.database.run(f"CREATE TABLE {self.sql} ({', '.join(definitions)})")
        self.present = True
        self.saved_catalog = {}
        for column in self.columns.values():
            self._restore_index(column)

    def can_hold(self, value: Any) -> bool:
        return self.database.can_hold(value)

    def escaped(self, value: Any) -> str:
        return self.database.escaped(value)

    def storable_stem(self, stem: str, field_id: str) -> str:
        return storable_name(self.database, stem, "field", field_id)

    def existing_names(self) -> Iterable[str]:
        return self.database.describe([self.identity]).get(self.identity, ()) if self.present else ()

    def note_new_column(self, column: Column) -> None:
        if self.present:
            self.restore_column(column)

    def add_key_column(self, slot: str, kind: str) -> None:
        """Gives a column to the key of an object: a flattened one, or that of a child table's item."""
        parent, _, key = slot.partition(".")
        stem = snake_case(key) or "key"
        self.add_column(slot, f"{self.columns[parent].name.rstrip('_')}_{stem}" if parent else stem, kind)

    def restore_column(self, column: Column) -> None:
        """Adds a column that the table lacks."""
        self.database.alter(f"ALTER TABLE {self.sql} ADD COLUMN {self._definition(column)}")
        self._restore_index(column)

    def set_index(self, column: Column, is_wanted: bool) -> None:
        """Creates or drops our index on a column."""
        if column.is_indexed == is_wanted:
            return
        column.is_indexed = is_wanted
        if self.present and is_wanted:
            self._restore_index(column)
        elif self.present:
            self.database.alter(f"DROP INDEX IF EXISTS {quote(self.schema, self._index_name(column))}")

    def write(self, rows: list[Values], slots: list[str] | None = None, *, spare_equal: bool = False) -> None:
        """Inserts or replaces rows. A column that a row does not name becomes NULL.

        With `slots`, only those columns and their siblings are written, besides the key.
        """
        if new_slots := set().union(*rows) - self.columns.keys():
            cells = (cell for row in rows for cell in row.items())
            for slot, value in cells:
                if slot in new_slots and slot not in self.columns:
                    self.add_key_column(slot, kind_of_value(value))
        fitted = self.fit_all(rows)
        written = list(self.columns)
        if slots is not None:
            written = written[: len(self.key)] + [each for slot in slots for each in self.with_siblings(slot)]
        kinds = {self.columns[slot].name: self.columns[slot].kind for slot in written}
        tuples = [tuple(map(row.get, written)) for row in fitted]
        self.database.upsert(self.sql, kinds, len(self.key), tuples, spare_equal=spare_equal)

    def exact_values(self, slot: str, *, only_mismatched: bool = False) -> Iterator[Values]:
        """The key and the exact value of each row that has one in a slot, as `write` would take them."""
        key_slots = list(self.columns)[: len(self.key)]
        slots = self.with_siblings(slot)
        names = [self.columns[each].name for each in (*key_slots, *slots)]
        filled = [self.columns[each].name for each in (slots[1:] if only_mismatched else slots)]
        condition = " OR ".join(f"{quote(name)} IS NOT NULL" for name in filled) or "1 = 0"
        for row in self.database.stream(f"SELECT {column_list(names)} FROM {self.sql} WHERE {condition}"):
            stored = dict(zip((*key_slots, *slots), row, strict=True))
            # SQLite compares the text of a time, so a key must go back as it came.
            key = {each: _key_value(stored[each], self.columns[each].kind) for each in key_slots}
            yield key | {slot: self.exact_value(slot, stored)}

    def _definition(self, column: Column) -> str:
        return f"{quote(column.name)} {self.database.types[column.kind]}"

    def _index_name(self, column: Column) -> str:
        return f"_airtable_{stable_number(self.key_name, column.name) % 2**64:016x}"

    def _restore_index(self, column: Column) -> None:
        if column.is_indexed:
            self.database.create_index(self.identity, self._index_name(column), column.name)


def storable_name(database: Database, stem: str, noun: str, airtable_id: str) -> str:
    """The stem, without the letters that the database's encoding lacks."""
    if database.can_hold(stem):
        return stem
    return snake_case_or_id(database.storable(stem), noun, airtable_id)


def _key_value(stored: Any, kind: str) -> Any:
    return stored_value(stored, kind) if kind == "datetime" and not stored.endswith("Z") else stored
