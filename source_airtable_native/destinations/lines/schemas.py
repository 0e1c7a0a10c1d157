"""The JSON schemas of documents: the discovered one, and the column types sent while capturing."""

from ...airtable.responses import Json
from ...airtable.schema import Field
from ...engine.state.commits import TableSchema
from ...settings.resource_id import COMMENTS, RECORDS, ResourceId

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


def document_schema(resource_id: ResourceId) -> Json:
    """A collection's write schema.

    It leaves `fields` open: Airtable's types are only hints, and one invalid document stops a capture.
    """
    kind = resource_id.kind
    key = list(kind.key)
    properties: Json = dict.fromkeys(key, _TEXT)
    meta: Json = {"op": _OP}
    if kind == RECORDS:
        properties |= {"createdTime": _TIME, "fields": {"type": "object", "reduce": {"strategy": "merge"}}}
        meta["erroredFields"] = {"type": "array", "items": _TEXT}
    elif kind == COMMENTS:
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
        "else": {"reduce": {"strategy": "merge" if kind == RECORDS else "lastWriteWins"}},
        "x-infer-schema": True,
    }


def sourced_schema(table: TableSchema) -> Json:
    """Declares every column, even one that is empty so far. Flow widens it by what documents hold."""
    columns = {name: _cell_schema(field) for name, field in table.columns.items() if field.kind in _TYPES}
    meta = {"op": _TEXT, "uuid": _TEXT, "erroredFields": {"type": "array", "items": _TEXT}}
    properties = {"id": _TEXT, "createdTime": _TIME, "fields": _closed(columns), "_meta": _closed(meta)}
    if table.has_comment_count:
        properties["commentCount"] = {"type": "integer"}
    # A materialization without `flow_document` keeps only required objects, and a patch needs `fields` kept.
    return {**_closed(properties), "required": ["id", "fields"]}


def _cell_schema(field: Field) -> Json:
    schema = _nullable(field.kind)
    if field.kind == "list" and field.item_kind in _TYPES:
        # Only a computed list has gaps, where an item is empty or errored.
        schema["items"] = _nullable(field.item_kind) if field.computed else _TYPES[field.item_kind]
    return schema


def _nullable(kind: str) -> Json:
    return _TYPES[kind] | {"type": [_TYPES[kind]["type"], "null"]}


def _closed(properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}
