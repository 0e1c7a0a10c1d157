"""Describes a resource as columns, and its documents as values for them."""

from dataclasses import dataclass
from typing import Any

from ..airtable.responses import Json
from ..airtable.schema import Field
from ..engine.commits import TableSchema
from ..settings.resource_id import BASES, COMMENTS, TABLES, TABLES_ID, ResourceId
from .names import snake, snake_or_id
from .values import FIT

_LISTINGS = {
    BASES: {"name": "text", "permissionLevel": "text"},
    TABLES: {"baseId": "text", "name": "text", "description": "text", "primaryFieldId": "text"}
    | {"fields": "json", "views": "json"},
    COMMENTS: {"recordId": "text", "text": "text", "author": "json", "lastUpdatedTime": "datetime"}
    | {"parentCommentId": "text", "mentioned": "json", "reactions": "json", "attachments": "json"},
}

_PERSON = {"id": "text", "email": "text", "name": "text"}
_KEYS = {
    **dict.fromkeys(("singleCollaborator", "multipleCollaborators", "createdBy", "lastModifiedBy"), _PERSON),
    "barcode": {"text": "text", "type": "text"},
    "button": {"label": "text", "url": "text"},
    "aiText": {"state": "text", "value": "text", "isStale": "boolean"},
    "multipleRecordLinks": {"linked_id": "text"},
    "multipleAttachments": {
        "id": "text",
        "filename": "text",
        "url": "text",
        "type": "text",
        "size": "number",
    },
}
"""The keys that objects are known to have. Others get their columns when they first appear."""


@dataclass(frozen=True)
class Source:
    """What fills one column."""

    slot: str
    stem: str
    kind: str
    field: Field | None = None

    @property
    def is_list(self) -> bool:
        return bool(self.field and self.field.kind == "list")

    @property
    def keys(self) -> dict[str, str]:
        """Of its object, or of each item of its list, with their kinds."""
        field = self.field
        return (
            _KEYS.get(field.result_type or field.type, {})
            if field and not (field.as_text or field.hashed)
            else {}
        )


def sources_of(resource_id: ResourceId, schema: TableSchema | None) -> list[Source]:
    if not schema or resource_id.kind in _LISTINGS:
        return [Source(key, snake(key), kind) for key, kind in _LISTINGS[resource_id.kind].items()]
    sources = [
        Source(id, snake_or_id(field.name, "field", id), field.kind if field.kind in FIT else "json", field)
        for id, field in schema.columns.items()
    ]
    return sources + [
        Source(key, snake(key), "integer") for key in ["commentCount"] if schema.has_comment_count
    ]


def id_of(resource_id: ResourceId, document: Json) -> str:
    """A copied base repeats its table ids, so a row of `tables` has the base's too."""
    return f"{document['baseId']}/{document['id']}" if resource_id == TABLES_ID else str(document["id"])


def values_of(resource_id: ResourceId, document: Json) -> dict[str, Any]:
    """By slot, without the empty and errored ones."""
    keys = _LISTINGS.get(resource_id.kind)
    cells = {key: document.get(key) for key in keys} if keys else document["fields"]
    cells = cells | {"commentCount": document["commentCount"]} if "commentCount" in document else cells
    return {slot: value for slot, value in cells.items() if value is not None}
