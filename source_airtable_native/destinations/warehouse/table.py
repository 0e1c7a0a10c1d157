"""One table in a warehouse: its definition for dlt, and its rows on the way there and back."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import orjson

from ...airtable.responses import Json
from ..tabular.columns import Column
from ..tabular.names import snake_case_or_id
from ..tabular.shape import DELETED_SLOT, Shape, Values
from ..tabular.values import CURRENCY_DIGITS, CURRENCY_SCALE

HINT = "x-airtable"
"""The key under which dlt's schema holds what we know of the dataset, a table or a column."""

DIGEST_SLOT = "_digest"

_TYPES: dict[str, Json] = {
    "text": {"data_type": "text"},
    "number": {"data_type": "double"},
    "currency": {"data_type": "decimal", "precision": CURRENCY_DIGITS, "scale": CURRENCY_SCALE},
    "integer": {"data_type": "bigint"},
    "boolean": {"data_type": "bool"},
    "date": {"data_type": "date"},
    "datetime": {"data_type": "timestamp"},
    "json": {"data_type": "json"},
}
_ID = {"primary_key": True, "nullable": False, "precision": 64}

# Some destinations drop a NUL, and dlt takes these private characters at the start of a text for type marks.
_UNSAFE_TEXT = re.compile(rb'\\u0000|"\xef\x80[\xa6-\xaf]')
_BACKSLASHES = b"\\\\"


@dataclass
class WarehouseTable(Shape):
    """A table of ours. dlt stores its schema before any row, so all that rows depend on is kept in there."""

    name: str
    resource_id: str = ""
    """Empty for a table that belongs to no binding."""
    generation: int = 0
    """How often it was found dropped."""
    losses: int = 0
    """How often a column of it was found dropped."""
    written_under: str = ""
    """The fields and settings that its newest rows were read with."""
    is_rebuilding: bool = False
    """Whether its rows are in their backup, so that the table itself may be gone or incomplete."""
    is_gone: bool = False
    """Whether it was found dropped, and has not been created again."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """By slot, with the table's own under the empty one."""
    present: bool = False
    found_names: set[str] = field(default_factory=set)
    """Whether it exists, and the columns that it was last found to have. These two are not stored."""

    def storable_stem(self, stem: str, field_id: str) -> str:
        return storable_stem(stem, field_id)

    def existing_names(self) -> Iterable[str]:
        return self.found_names

    def can_hold(self, value: Any) -> bool:
        return not _UNSAFE_TEXT.search(orjson.dumps(value).replace(_BACKSLASHES, b""))

    def definition(self, table_format: str | None, keeps_deleted: bool) -> Json:
        """The table in dlt's schema. Unless it `keeps_deleted`, a row with `_deleted_at` is a delete."""
        columns = {}
        for slot, column in self.columns.items():
            details = {key: value for key, value in asdict(column).items() if value and key != "name"}
            definition = {"name": column.name, "nullable": True, **_TYPES[column.kind]}
            definition[HINT] = {"slot": slot, **details}
            if slot in self.descriptions:
                definition["description"] = self.descriptions[slot]
            if slot in ("id", "base_id"):
                definition |= _ID
            if slot == DELETED_SLOT and not keeps_deleted:
                definition["hard_delete"] = True
            columns[column.name] = definition
        table: Json = {"name": self.name, "columns": columns, "write_disposition": "merge"}
        table[HINT] = {key: getattr(self, key) for key in _STORED}
        if "" in self.descriptions:
            table["description"] = self.descriptions[""]
        if table_format:
            table["table_format"] = table_format
        return table

    @classmethod
    def load(cls, definition: Mapping[str, Any]) -> "WarehouseTable":
        """Reads what `definition` gave."""
        table = cls(definition["name"], **definition[HINT])
        if "description" in definition:
            table.descriptions[""] = definition["description"]
        for name, column in definition["columns"].items():
            if HINT in column:
                details = dict(column[HINT])
                slot = details.pop("slot")
                table.columns[slot] = Column(name, **details)
                if "description" in column:
                    table.descriptions[slot] = column["description"]
        return table

    def fit_all(self, rows: list[Values]) -> list[Values]:
        fitted_rows = super().fit_all(rows)
        # dlt writes only lists and objects as JSON to every destination.
        for slot in [slot for slot, column in self.columns.items() if column.kind == "json"]:
            for row in fitted_rows:
                if slot in row and row[slot][0] not in "[{":
                    row[slot] = f"[{row[slot]}]"
        return fitted_rows

    def for_dlt(self, rows: list[Values]) -> list[Json]:
        """Rows by column name. Any sibling columns that they need are added."""
        fitted_rows = self.fit_all(rows)
        names = {slot: column.name for slot, column in self.columns.items()}
        return [{names[slot]: value for slot, value in row.items()} for row in fitted_rows]

    def exact_row(self, stored: Values) -> Values:
        """The values that a stored row was made from."""
        slots = {slot.partition(":")[0] for slot in stored}
        return {slot: self.exact_value(slot, stored) for slot in slots}


_STORED = ("resource_id", "generation", "losses", "written_under", "is_rebuilding", "is_gone")


def storable_stem(stem: str, airtable_id: str) -> str:
    """A name without the rare letters beyond U+FFFF, which MySQL allows in none."""
    shortened = re.sub("[\U00010000-\U0010ffff]", "", stem)
    return stem if shortened == stem else snake_case_or_id(shortened, "field", airtable_id)


def plain_table(name: str, kinds: Mapping[str, str]) -> WarehouseTable:
    """A table whose columns are named as their slots."""
    return WarehouseTable(name, columns={slot: Column(slot, kind) for slot, kind in kinds.items()})
