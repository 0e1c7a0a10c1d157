"""The columns of one table, and how values are stored in them. Nothing here does any I/O."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from .columns import SIBLING_KINDS, Column, field_id_of, root_of
from .names import free_name
from .values import CONVERTERS, as_ascii_json, as_json, natural_reading, stored_value

Values = dict[str, Any]
"""A row, by slot."""

OWN_COLUMNS = {"id": "text", "created_time": "datetime", "_synced_at": "datetime"}
"""The first columns of every table of records, with their kinds."""

DELETED_SLOT = "_deleted_at"

_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}  # PostgreSQL keeps these names.


@dataclass(kw_only=True)
class Shape:
    """A table's columns. Each kind of database says which text it can hold, and is told of new columns."""

    columns: dict[str, Column] = field(default_factory=dict)
    """By slot, with those of the key first."""
    mismatches: int = 0
    """How many of the values that were written to it in this run did not match their column's kind."""

    def can_hold(self, value: Any) -> bool:
        """Whether the database's text can hold every character of a value."""
        return True

    def escaped(self, value: Any) -> str:
        """A value as JSON text that the database can hold."""
        return as_ascii_json(value)

    def storable_stem(self, stem: str, field_id: str) -> str:
        """The stem of a column's name, without the letters that the database cannot hold."""
        return stem

    def existing_names(self) -> Iterable[str]:
        """The names that the table's columns really have, including any that users have added."""
        return ()

    def note_new_column(self, column: Column) -> None:
        """Is called for each column that is added."""

    def add_column(self, slot: str, stem: str, kind: str, tail: str = "") -> None:
        """Gives the slot a column, unless it has one."""
        self.add_columns([(slot, stem, kind)], tail=tail)

    def add_columns(
        self, wanted: list[tuple[str, str, str]], precedence: Iterable[str] = (), tail: str = ""
    ) -> None:
        """Gives a column to each (slot, stem, kind) that has none. A column is never renamed or dropped.

        The slots in `precedence` get their names first, in that order.
        """
        new = {slot: (stem, kind) for slot, stem, kind in wanted if slot not in self.columns}
        if not new:
            return
        own_names = (column.name for column in self.columns.values())
        # Some databases take `straße` and `strasse` for one name.
        taken = set(map(str.casefold, (*_SYSTEM_COLUMNS, *own_names, *self.existing_names())))
        names: dict[str, str] = {}
        for slot in (*precedence, *new):
            if slot in new and slot not in names:
                stem = self.storable_stem(new[slot][0], field_id_of(slot))
                names[slot] = free_name(stem, field_id_of(slot), lambda name: name.casefold() in taken, tail)
                taken.add(names[slot].casefold())
        for slot, (_, kind) in new.items():
            self.columns[slot] = Column(names[slot], kind)
            self.note_new_column(self.columns[slot])

    def rename_slot(self, old: str, new: str) -> None:
        """Gives a column, with its siblings and its flattened keys, to another slot."""
        self.columns = {
            new + slot.removeprefix(old) if root_of(slot) == old else slot: column
            for slot, column in self.columns.items()
        }

    def fit_all(self, rows: list[Values]) -> list[Values]:
        """Fits rows, and adds the sibling columns that they need."""
        checks_text = not self.can_hold(rows)
        fitted = [self.fit(row, checks_text) for row in rows]
        for sibling in sorted(set().union(*fitted) - self.columns.keys()):
            slot, _, kind = sibling.rpartition(":")
            self.add_column(sibling, self.columns[slot].name.rstrip("_"), kind, tail=f"__{kind}")
        return fitted

    def fit(self, row: Values, checks_text: bool = True) -> Values:
        """The row as the driver takes it. What a column cannot show exactly also goes to a sibling."""
        fitted = {}
        columns = self.columns
        for slot, value in row.items():
            if value is None:
                continue
            column = columns[slot]
            if checks_text and not self.can_hold(value):
                fitted[f"{slot}:text"] = self.escaped(value)
            elif (fitting := CONVERTERS[column.kind](value)) is not None:
                fitted[slot] = fitting
            else:
                fitted |= self._fit_mismatch(slot, column, value)
        return fitted

    def with_siblings(self, slot: str) -> list[str]:
        """A slot, and those of the siblings that it has."""
        siblings = (f"{slot}:{kind}" for kind in SIBLING_KINDS)
        return [slot, *(sibling for sibling in siblings if sibling in self.columns)]

    def exact_value(self, slot: str, stored: Values) -> Any:
        """The value that was fitted into a slot, given what its column and its siblings hold."""
        if stored.get(f"{slot}:json") is not None:
            return stored_value(stored[f"{slot}:json"], "json")
        text = stored.get(f"{slot}:text")
        if text is None:
            return stored_value(stored[slot], self.columns[slot].kind)
        with suppress(ValueError):
            if not self.can_hold(unescaped := orjson.loads(text)):
                return unescaped
        return text

    def _fit_mismatch(self, slot: str, column: Column, value: Any) -> Values:
        reading, is_exact = natural_reading(value, column.kind, column.takes_first)
        self.mismatches += not (is_exact and column.takes_first)
        fitted = {} if reading is None else {slot: reading}
        if is_exact:
            return fitted
        return fitted | (
            {f"{slot}:text": value} if isinstance(value, str) else {f"{slot}:json": as_json(value)}
        )
