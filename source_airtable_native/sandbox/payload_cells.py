"""Gives a cell the form that it has in a webhook's payload, which differs from the REST one."""

from typing import Any

from .calls import Json
from .cells import is_empty, is_error, linked_table
from .functions import text
from .model import Record, TableLike

_COLLABORATORS = ("singleCollaborator", "multipleCollaborators", "createdBy", "lastModifiedBy")


def in_payload(table: TableLike, record: Record, field: Json, value: Any) -> Any:
    """The payload's form of a record's cell, which the REST API shows as `value`."""
    switches = table.world.switches
    if is_empty(value):
        return False if field["type"] == "checkbox" and switches.unchecked_is_false else None
    if field["type"] == "multipleLookupValues":
        return _lookup(table, record, field, value)
    if field["type"] == "rollup" and isinstance(value, str) and switches.text_rollups_are_lists:
        return value.split(", ")
    if isinstance(value, list):
        return [_item(table, field, item) for item in value]
    return _item(table, field, value)


def _item(table: TableLike, field: Json, value: Any) -> Any:
    switches = table.world.switches
    options = field.get("options") or {}
    if is_error(value):
        return {"object": value, "text": next(iter(value.values())), "null": None}[switches.error_form]
    match field["type"]:
        case "singleSelect" | "multipleSelects" | "externalSyncSource":
            choices = options.get("choices", ())
            return next((choice for choice in choices if choice["name"] == value), {"name": value})
        case "multipleRecordLinks":
            other = linked_table(table, field)
            linked = other.records.get(value) if other else None
            return {
                "id": value,
                "name": text(other and linked and other.cell(linked, next(iter(other.fields)))),
            }
        case "richText" if switches.rich_text_loses_newline:
            return value.removesuffix("\n")
        case kind if kind in _COLLABORATORS and isinstance(value, dict):
            known = {"id": value.get("id")} if switches.terse_collaborators else value
            return known | {"permissionLevel": "edit", "profilePicUrl": f"{table.world.origin}/picture.png"}
    return value


def _lookup(table: TableLike, record: Record, field: Json, value: list[Any]) -> Json:
    options = field.get("options") or {}
    link = table.fields.get(options.get("recordLinkFieldId", ""), {})
    other = linked_table(table, link)
    source = other.fields.get(options.get("fieldIdInLinkedTable", "")) if other else None
    ids = record.cells.get(link.get("id", ""), [])
    if other and source:
        linked = [other.records[id] for id in ids if id in other.records]
        entries = {
            each.id: in_payload(other, each, source, other.cell(each, source["id"])) for each in linked
        }
    else:  # A test has stored the values by hand.
        entries = dict(zip(ids, value, strict=False))
    switches = table.world.switches
    if switches.lookup_entries_are_lists:
        entries = {id: [] if each is None else _as_list(each) for id, each in entries.items()}
    # The map is in no order that a reader could rely on.
    return {"linkedRecordIds": list(entries), "valuesByLinkedRecordId": dict(sorted(entries.items()))}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
