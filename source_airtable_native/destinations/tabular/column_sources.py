"""Describes a resource as columns, and its documents as values for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...airtable.responses import Json
from ...airtable.schema import Field
from ...engine.state.commits import TableSchema
from ...settings.resource_id import BASES, COMMENTS, RECORDS, TABLES, ResourceId
from .columns import Column, field_id_of, root_of
from .names import snake_case, snake_case_or_id
from .values import CONVERTERS

ERRORED_SLOT = "_errored_fields"

_LISTING_COLUMNS = {
    BASES: {"name": "text", "permissionLevel": "text"},
    TABLES: {
        "baseId": "text",
        "name": "text",
        "description": "text",
        "primaryFieldId": "text",
        "fields": "json",
        "views": "json",
    },
    COMMENTS: {
        "recordId": "text",
        "text": "text",
        "author": "json",
        "lastUpdatedTime": "datetime",
        "parentCommentId": "text",
        "mentioned": "json",
        "reactions": "json",
        "attachments": "json",
    },
}

_PERSON = {"id": "text", "email": "text", "name": "text"}
_KEYS = {
    **dict.fromkeys(("singleCollaborator", "multipleCollaborators", "createdBy", "lastModifiedBy"), _PERSON),
    "barcode": {"text": "text", "type": "text"},
    "button": {"label": "text", "url": "text"},
    "aiText": {"state": "text", "value": "text", "isStale": "boolean"},
    "multipleSelects": {"value": "text"},
    "multipleRecordLinks": {"linked_id": "text"},
    "multipleAttachments": {
        "id": "text",
        "filename": "text",
        "url": "text",
        "type": "text",
        "size": "integer",
    },
}
"""The keys that objects are known to have. Others get their columns when they first appear."""


@dataclass(frozen=True)
class ColumnSource:
    """What fills one column."""

    slot: str
    """A field's id, or a document's key."""
    stem: str
    """The name that its column gets, if that is free."""
    kind: str
    """The kind of a new column for it."""
    field: Field | None = None
    is_single: bool = False
    """Whether it is a link that is limited to one record, or the lookup of a scalar through one."""

    @property
    def is_list(self) -> bool:
        """Whether Airtable gives its values as lists."""
        return bool(self.field and self.field.kind == "list")

    @property
    def is_single_link(self) -> bool:
        """Whether its value is the id of one record."""
        return self.is_single and self.linked_table_id is not None

    @property
    def linked_table_id(self) -> str | None:
        """The table whose record ids it holds, if it is a link."""
        is_link = self.field and self.field.type == "multipleRecordLinks" and self.keys
        return self.field.options.get("linkedTableId") if self.field and is_link else None

    @property
    def type_name(self) -> str | None:
        """A text that changes when the field's type does.

        None while the type is unknown, or is no field's.
        """
        field = self.field
        if not field or field.broken or (field.computed and field.kind == "unknown"):
            return None
        return f"{field.type} {field.result_type} {field.kind}"

    @property
    def keys(self) -> dict[str, str]:
        """The keys of its object, or of each item of its list, with their kinds."""
        if not self.field or self.field.as_text or self.field.hashed:
            return {}
        return _KEYS.get(self.field.result_type or self.field.type, {})


def column_sources(resource_id: ResourceId, schema: TableSchema | None) -> list[ColumnSource]:
    """The sources of a binding's columns. Metadata has no schema."""
    if resource_id.kind != RECORDS or not schema:
        return [
            ColumnSource(key, snake_case(key), kind)
            for key, kind in _LISTING_COLUMNS[resource_id.kind].items()
        ]
    sources = [_source_of(field, field.id in schema.single_valued) for field in schema.columns.values()]
    if schema.has_comment_count:
        sources.append(ColumnSource("commentCount", "comment_count", "integer"))
    return sources


def _source_of(field: Field, is_single_valued: bool) -> ColumnSource:
    is_single = is_single_valued and field.kind == "list" and field.item_kind in CONVERTERS
    kind = field.item_kind if is_single else field.kind
    if kind == "number":
        kind = "decimal"
    stem = snake_case_or_id(field.name, "field", field.id)
    return ColumnSource(field.id, stem, kind if kind in CONVERTERS else "json", field, is_single)


def fixed_scale_kind(kind: str, type_name: str | None) -> str:
    """The kind where decimals have a fixed scale, which suits only money. Other numbers are doubles there."""
    if kind not in ("decimal", "number"):
        return kind
    return "currency" if "currency" in (type_name or "").split() else "number"


def row_id(resource_id: ResourceId, document: Json) -> str:
    """A document's key. A copied base repeats its table ids, so a row of `tables` has the base's too."""
    return f"{document['baseId']}/{document['id']}" if resource_id.kind is TABLES else str(document["id"])


def filled_values(resource_id: ResourceId, document: Json) -> dict[str, Any]:
    """A document's values by slot, without the empty and errored ones."""
    if resource_id.kind is RECORDS:
        values = {slot: value for slot, value in document["fields"].items() if value is not None}
        if document.get("commentCount") is not None:
            values["commentCount"] = document["commentCount"]
        return values
    return {key: document[key] for key in _LISTING_COLUMNS[resource_id.kind] if document.get(key) is not None}


def second_slots(columns: Iterable[str]) -> list[str]:
    """The slots of the columns that a field fills besides its own."""
    return [slot for slot in columns if "=" in slot and root_of(slot) == slot]


def own_row(
    record_id: str, document: Json, values: Json, columns: Mapping[str, Column], seconds: list[str]
) -> Json:
    """A record's row by slot, given its `filled_values` and the table's `second_slots`."""
    row = {"id": record_id, "created_time": document.get("createdTime"), **values}
    for slot in seconds:
        row[slot] = values.get(field_id_of(slot))
    if errored := document["_meta"].get("erroredFields"):
        row[ERRORED_SLOT] = sorted(columns[slot].name for slot in errored if slot in columns)
    return row
