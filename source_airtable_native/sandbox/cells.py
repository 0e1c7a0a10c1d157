"""Works out the cells of a record as the REST API shows them."""

import math
from collections.abc import Callable
from typing import Any

from .calls import Json
from .files import signed
from .formulas import Evaluate, InvalidFormula, compile_node, parse
from .functions import CellError, text
from .model import Record, TableLike
from .world import iso

ERROR = {"error": "#ERROR!"}
COMPUTED = ("formula", "rollup", "count", "multipleLookupValues", "createdTime", "lastModifiedTime")

Reader = Callable[[Record], Any]


def is_empty(value: Any) -> bool:
    return value is None or value is False or value == "" or value == []


def reader(table: TableLike, field: Json) -> Reader | None:
    """How to get the field's cell. None if it is shown as it is stored."""
    field_id, options, world = field["id"], field.get("options") or {}, table.world
    match field["type"]:
        case "formula" if "formula" in options:
            return _formula(table, options["formula"])
        case "count" if "recordLinkFieldId" in options:
            return _through_link(table, "count", options)
        case "rollup" | "multipleLookupValues" if "fieldIdInLinkedTable" in options:
            return _through_link(table, field["type"], options)
        case "createdTime":
            return lambda record: iso(record.created)
        case "lastModifiedTime":
            length = 10 if (options.get("result") or {}).get("type") == "date" else None
            watched = options.get("referencedFieldIds") or ()
            return lambda record: (modified_time(table, record, watched) or "")[:length]
        case "multipleAttachments":
            return lambda record: [signed(world, file) for file in record.cells.get(field_id, ())]
    return None


def modified_time(table: TableLike, record: Record, watched: Any = ()) -> str | None:
    edits = [time for field_id, time in (record.edited or {}).items() if not watched or field_id in watched]
    if not edits and table.world.switches.blank_modified_times:
        return None
    return iso(max(edits, default=record.created))


def linked_table(table: TableLike, link: Json) -> TableLike | None:
    return table.base.tables.get((link.get("options") or {}).get("linkedTableId", ""))


def with_link_names(table: TableLike, field_id: str, value: Any) -> Any:
    """The cell as people and formulas see it. A link shows the primary field of each linked record."""
    options = table.fields[field_id].get("options") or {}
    link = table.fields.get(options.get("recordLinkFieldId", field_id), {})
    other = linked_table(table, link)
    if not other or not isinstance(value, list):
        return value
    if looked_up := options.get("fieldIdInLinkedTable"):
        return with_link_names(other, looked_up, value) if looked_up in other.fields else value
    primary_id = next(iter(other.fields))
    return [other.cell(other.records[id], primary_id) for id in value if id in other.records]


def evaluator(table: TableLike, formula: str) -> Evaluate:
    """Raises InvalidFormula now, and CellError for a record that the formula fails on."""
    root = parse(formula)
    if unknown := [name.lower() for name in root.fields() if not table.find_field(name)]:
        raise InvalidFormula(f"Unknown field names: {', '.join(unknown)}")

    def cell(name: str) -> Evaluate:
        field_id = table.field(name)["id"]

        def read(record: Record) -> Any:
            value = with_link_names(table, field_id, table.cell(record, field_id))
            if is_error(value):
                raise CellError
            return value

        return read

    builtins: dict[str, Evaluate] = {
        "RECORD_ID": lambda record: record.id,
        "CREATED_TIME": lambda record: iso(record.created),
        "LAST_MODIFIED_TIME": lambda record: modified_time(table, record),
        "NOW": lambda record: iso(table.world.stamp()),
        "TODAY": lambda record: iso(table.world.stamp())[:10],
    }
    return compile_node(root, cell, builtins)


def _formula(table: TableLike, formula: str) -> Reader:
    try:
        evaluate = evaluator(table, formula)
    except InvalidFormula:
        return lambda record: ERROR

    def read(record: Record) -> Any:
        try:
            return _as_json(evaluate(record))
        except (CellError, RecursionError):
            return ERROR

    return read


def _through_link(table: TableLike, kind: str, options: Json) -> Reader:
    link = table.find_field(options["recordLinkFieldId"])
    other = linked_table(table, link or {})

    def read(record: Record) -> Any:
        if not link or not other:
            return None
        linked = [other.records[id] for id in record.cells.get(link["id"], ()) if id in other.records]
        if kind == "count":
            return len(linked)
        cells = [other.cell(each, options["fieldIdInLinkedTable"]) for each in linked]
        values = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
        if kind == "multipleLookupValues":
            return values
        if any(map(is_error, values)):
            return ERROR
        # The API does not say which aggregate a rollup has. Here it joins text, and otherwise adds up.
        if (options.get("result") or {}).get("type") == "singleLineText":
            return ", ".join(text(value) for value in values if value is not None)
        return sum(value for value in values if isinstance(value, int | float))

    return read


def is_error(value: Any) -> bool:
    return isinstance(value, dict) and list(value) in (["error"], ["specialValue"])


def _as_json(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, float):
        return value
    if math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return {"specialValue": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
