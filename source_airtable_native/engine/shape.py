"""Works out what a binding reads of its table, and under which names it is sent."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import orjson

from ..airtable.api import Query
from ..airtable.schema import Field, Table
from ..config import Resource
from .state import Entry

FEED_WHY = "its base's webhook names what changed"

Slot = tuple[str, str, bool | None]
"""A name in the document, the id of the field that fills it, and its value when the cell is empty."""


@dataclass(frozen=True)
class Shape:
    table: Table
    query: Query
    editable: list[Slot]
    computed: list[Slot]
    field_ids: frozenset[str]
    """All of the table's."""
    always_whole: bool
    salt: bytes
    fingerprint: str
    """Changes when records may read differently although nobody edited them."""
    mode: str
    """`poll` or `scan`."""
    why: str
    cursor_field: str | None

    def names(self) -> list[str]:
        return [name for name, _, _ in self.editable + self.computed]

    def columns(self) -> dict[str, Field]:
        """The selected fields, in the table's order, by their names in the documents."""
        names = {field_id: name for name, field_id, _ in self.editable + self.computed}
        return {names[field.id]: field for field in self.table.fields() if field.id in names}


def shape_of(table: Table, resource: Resource, entry: Entry, as_rows: bool = False) -> Shape:
    fields = table.fields()
    columns = {field.id if as_rows else field.name: field for field in fields}

    editable: list[Slot] = []
    computed: list[Slot] = []
    for name, field in columns.items():
        empty = False if field.type == "checkbox" else None
        (computed if field.computed else editable).append((name, field.id, empty))
    # A merge would keep the last value under a name that is no longer sent.
    editable += [(name, "", None) for name in entry.sent_names if name not in columns]

    definitions = {name: (f.id, f.type, _without_colors(f.options)) for name, f in columns.items()}
    facts = [entry.epoch, definitions, bool(resource.schedule)]
    cursor, why = _cursor_field(fields)
    return Shape(
        table=table,
        query=Query(table.base_id, table.id),
        editable=editable,
        computed=computed,
        field_ids=frozenset(field.id for field in fields),
        always_whole=as_rows,
        salt=b"%d" % entry.epoch,
        fingerprint=blake2b(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest(),
        mode="poll" if cursor else "scan",
        why=why,
        cursor_field=cursor,
    )


def _cursor_field(fields: list[Field]) -> tuple[str | None, str]:
    """The id of a field that moves with every edit, and the reason for the choice."""
    why = "it has no Last modified time field"
    for field in fields:
        if field.type != "lastModifiedTime":
            continue
        label = "its Last modified time field"
        if field.options.get("referencedFieldIds"):
            why = f"{label} watches only some fields"
        elif field.result_type == "date":
            why = f"{label} holds the date but not the time"
        elif field.result_type != "dateTime" or field.options.get("isValid") is False:
            why = f"{label} is not valid"
        else:
            return field.id, f"{label} shows what changed"
    return None, why


def _without_colors(options: Any) -> Any:
    if isinstance(options, dict):
        return {key: _without_colors(value) for key, value in options.items() if key != "color"}
    return [_without_colors(item) for item in options] if isinstance(options, list) else options
