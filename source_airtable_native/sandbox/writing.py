"""The endpoints that create tables and fields, and that create, update and delete records."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from .bases import Base
from .calls import Call, Json, Reply, not_found, refusal
from .cells import COMPUTED, evaluator, is_empty, linked_table
from .formulas import InvalidFormula, parse
from .listing import show
from .tables import Table
from .world import USER

_MOST_RECORDS = 10
_TEXT_RESULT = {"type": "singleLineText"}

_EDITABLE_TYPES = (
    "barcode",
    "checkbox",
    "currency",
    "date",
    "dateTime",
    "duration",
    "email",
    "multilineText",
    "multipleAttachments",
    "multipleCollaborators",
    "multipleRecordLinks",
    "multipleSelects",
    "number",
    "percent",
    "phoneNumber",
    "rating",
    "richText",
    "singleCollaborator",
    "singleLineText",
    "singleSelect",
    "url",
)
_ADDABLE_TYPES = (*_EDITABLE_TYPES, "formula", "count", "multipleLookupValues", "rollup")
"""What an existing table can be given. Nobody has confirmed the last three."""


def create_table(base: Base, call: Call) -> Json:
    """Creates a table with editable fields, and returns its definition."""
    with _through_api(base, "create"):
        body = _body(call)
        name = body.get("name")
        fields = _objects(body.get("fields"))
        if not name or not isinstance(name, str) or base.table(name):
            raise _invalid("A table needs a name that no other table has.")
        for field in fields:
            _check_field(base, field, _EDITABLE_TYPES)
        if len({field["name"].lower() for field in fields}) < len(fields):
            raise _invalid("Two fields have the same name.")
        with base.action():
            table = base.add_table(name, {})
            table.description = body.get("description", "")
            for field in fields:
                _add_field(base, table, field)
    return table.definition()


def create_field(base: Base, table: Table, call: Call) -> Json:
    """Adds a field to a table, and returns its definition."""
    with _through_api(base, "create"):
        field = _body(call)
        _check_field(base, field, _ADDABLE_TYPES)
        if table.find_field(field["name"]):
            raise _invalid(f"There is a field named {field['name']} already.")
        return table.fields[_add_field(base, table, field)]


def write_records(base: Base, table: Table, call: Call, record_id: str) -> Json:
    """Creates, updates or deletes one record, or up to ten in one action. A refused call changes nothing."""
    with _through_api(base, "edit", "create"):
        if call.method == "DELETE":
            deleted = _delete(table, [record_id] if record_id else call.query.get("records[]", []))
            return deleted[0] if record_id else {"records": deleted}
        body = _body(call)
        is_batch = "records" in body and not record_id
        records = _objects(body["records"]) if is_batch else [body | {"id": record_id}]
        _check_count(len(records))
        rows = [_stored_cells(table, record.get("fields", {})) for record in records]
        if call.method == "POST":
            ids = table.create_many(rows)
        else:
            ids = [str(record.get("id")) for record in records]
            _check_ids(table, ids)
            table.update_many(dict(zip(ids, rows, strict=True)))
    options = {"returnFieldsByFieldId": body.get("returnFieldsByFieldId")}
    shown = [show(table, table.records[id], options, set()) for id in ids]
    return {"records": shown} if is_batch else shown[0]


@contextmanager
def _through_api(base: Base, *roles: str) -> Iterator[None]:
    """Checks the role of the token's owner, and has the payloads name that user and the API."""
    if base.permission not in roles:
        raise refusal(403, "INVALID_PERMISSIONS", "You are not permitted to perform this operation")
    actor = base.world.actor
    base.world.actor = {"source": "publicApi", "sourceMetadata": {"user": USER}}
    try:
        yield
    finally:
        base.world.actor = actor


# Fields


def _check_field(base: Base, field: Json, types: tuple[str, ...]) -> None:
    options = field.get("options", {})
    if not field.get("name") or not isinstance(field["name"], str) or not isinstance(options, dict):
        raise _invalid("A field needs a name, and its options must be an object.")
    if field.get("type") not in types:
        message = f"Creating {field.get('type')} fields is not supported."
        raise refusal(422, "UNSUPPORTED_FIELD_TYPE_FOR_CREATE", message)
    if options.keys() & {"name", "type"}:
        raise _invalid("A field's name and type are not options.")
    if options.get("choices") and not all("name" in choice for choice in _objects(options["choices"])):
        raise _invalid("A choice needs a name.")
    is_link = field["type"] == "multipleRecordLinks"
    if is_link and (list(options) != ["linkedTableId"] or str(options["linkedTableId"]) not in base.tables):
        raise _invalid("A link's only option is linkedTableId, which must name a table.")


def _add_field(base: Base, table: Table, field: Json) -> str:
    name = field["name"]
    options = field.get("options", {})
    match field["type"]:
        case "multipleRecordLinks" if options["linkedTableId"] != table.id:
            other = base.tables[options["linkedTableId"]]
            return table.add_link(name, other, _unused_name(other, table.name))
        case "singleSelect" | "multipleSelects":
            choices = [{"id": base.world.new_id("sel"), **choice} for choice in options.get("choices") or ()]
            options = {"choices": choices}
        case "formula":
            options = _formula_options(table, str(options.get("formula", "")))
        case "count" | "multipleLookupValues" | "rollup":
            options = _options_through_link(table, field["type"], options)
    return table.add_field(name, field["type"], **options)


def _unused_name(table: Table, wanted: str) -> str:
    name = wanted
    number = 1
    while table.find_field(name):
        number += 1
        name = f"{wanted} {number}"
    return name


def _formula_options(table: Table, formula: str) -> Json:
    """Takes a formula's result for text if it joins text, and otherwise for a number."""
    try:
        evaluator(table, formula)
    except InvalidFormula as error:
        raise _invalid(str(error)) from None
    return {"formula": formula} | ({"result": _TEXT_RESULT} if parse(formula).kind == "&" else {})


def _options_through_link(table: Table, type: str, given: Json) -> Json:
    """The options of a count, a lookup or a rollup. They never show a rollup's aggregate."""
    link = table.fields.get(given.get("recordLinkFieldId", ""), {})
    other = linked_table(table, link)
    if not other:
        raise _invalid("recordLinkFieldId must name a link field.")
    options = {"isValid": True, "recordLinkFieldId": link["id"]}
    if type == "count":
        return options
    source = other.fields.get(given.get("fieldIdInLinkedTable", ""))
    if not source:
        raise _invalid("fieldIdInLinkedTable must name a field of the linked table.")
    options["fieldIdInLinkedTable"] = source["id"]
    if type == "multipleLookupValues":
        options["result"] = {key: source[key] for key in ("type", "options") if key in source}
    elif "ARRAYJOIN" in given.get("formula", ""):
        options["result"] = _TEXT_RESULT
    return options


# Records


def _delete(table: Table, ids: list[str]) -> list[Json]:
    _check_count(len(ids))
    _check_ids(table, ids)
    with table.base.action(table, ids):
        for record_id in ids:
            table.delete(record_id)
    return [{"id": record_id, "deleted": True} for record_id in ids]


def _stored_cells(table: Table, values: Any) -> Json:
    if not isinstance(values, dict):
        raise _invalid("fields must be an object.")
    cells = {}
    for key, value in values.items():
        field = table.find_field(key)
        if not field:
            raise refusal(422, "UNKNOWN_FIELD_NAME", f'Unknown field name: "{key}"')
        if field["type"] in COMPUTED:
            raise _invalid(f"The field {field['name']} is computed, so it takes no value.")
        cells[field["id"]] = None if is_empty(value) else _stored_value(field, value)
    return cells


def _stored_value(field: Json, value: Any) -> Any:
    """The value as a read will show it."""
    match field["type"], value:
        case "richText", str():
            return value.removesuffix("\n") + "\n"
        case "singleCollaborator", _:
            return _collaborator(value)
        case "multipleCollaborators", list():
            return [_collaborator(each) for each in value]
    return value


def _collaborator(given: Any) -> Json:
    if not isinstance(given, dict) or given.get("id") != USER["id"]:
        raise _invalid("The base has no such collaborator.")
    return {key: USER[key] for key in ("id", "email", "name")}


def _check_count(count: int) -> None:
    if not 0 < count <= _MOST_RECORDS:
        raise _invalid(f"A call takes 1 to {_MOST_RECORDS} records.")


def _check_ids(table: Table, ids: list[str]) -> None:
    if set(ids) - table.records.keys():
        raise not_found()
    if len(set(ids)) < len(ids):
        raise _invalid("A record is named twice.")


# Requests


def _body(call: Call) -> Json:
    return _objects([orjson.loads(call.content)])[0]


def _objects(value: Any) -> list[Json]:
    if not value or not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise _invalid("parameter validation failed.")
    return value


def _invalid(reason: str) -> Reply:
    """Airtable has finer types for some of these refusals, but none of them is confirmed."""
    return refusal(422, "INVALID_REQUEST_UNKNOWN", f"Invalid request: {reason}")
