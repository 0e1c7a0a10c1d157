"""The JSON schemas of documents: the discovered one, and the column types sent while capturing."""

from ..airtable.client import Json
from ..engine.discovery import kind_of
from ..engine.shape import Shape

_TEXT: Json = {"type": "string"}
_TIME: Json = {"type": "string", "format": "date-time"}
_OP: Json = {"type": "string", "enum": ["c", "u", "d"]}
_TYPES: dict[str, Json] = {
    "text": _TEXT,
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "datetime": _TIME,
    "list": {"type": "array"},
    "object": {"type": "object"},
}


def document_schema(resource_id: str) -> Json:
    """Leaves `fields` open: Airtable's types are only hints, and one invalid document stops a capture."""
    kind = kind_of(resource_id)
    key = ["baseId", "id"] if kind == "tables" else ["id"]
    properties: Json = dict.fromkeys(key, _TEXT)
    meta: Json = {"op": _OP}
    if kind == "records":
        properties |= {"createdTime": _TIME, "fields": {"type": "object", "reduce": {"strategy": "merge"}}}
        meta["erroredFields"] = {"type": "array", "items": _TEXT}
    elif kind == "comments":
        properties["recordId"] = _TEXT
    properties["_meta"] = {"type": "object", "properties": meta}
    return {
        "type": "object",
        "properties": properties,
        "required": key,
        # The condition is inline, because Flow relaxes whatever stands behind a $ref.
        "if": {
            "properties": {"_meta": {"properties": {"op": {"const": "d"}}, "required": ["op"]}},
            "required": ["_meta"],
        },
        "then": {"reduce": {"strategy": "merge", "delete": True}},
        "else": {"reduce": {"strategy": "merge" if kind == "records" else "lastWriteWins"}},
        "x-infer-schema": True,
    }


def sourced_schema(shape: Shape) -> Json:
    """Declares every column, even one that is empty so far. Flow widens it by what documents hold."""
    columns = {
        name: {**(declared := _TYPES[field.kind]), "type": [declared["type"], "null"]}
        for name, field in shape.columns().items()
        if field.kind in _TYPES
    }
    meta = {"op": _TEXT, "uuid": _TEXT, "erroredFields": {"type": "array", "items": _TEXT}}
    properties = {"id": _TEXT, "createdTime": _TIME, "fields": _closed(columns), "_meta": _closed(meta)}
    if shape.resource.record_metadata:
        properties["commentCount"] = {"type": "integer"}
    return {**_closed(properties), "required": ["id"]}


def _closed(properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}
