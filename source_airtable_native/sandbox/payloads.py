"""Describes an action in a base as a webhook payload, by comparing the base before and after it."""

from dataclasses import dataclass
from typing import Any

from .calls import Json
from .cells import COMPUTED
from .functions import text
from .model import TableLike
from .world import iso


@dataclass(frozen=True)
class Snapshot:
    table: TableLike
    name: str
    fields: dict[str, Json]
    cells: dict[str, Json]
    """Of the records that the action can touch."""


def snapshot(table: TableLike, record_ids: set[str] | None) -> Snapshot:
    ids = table.records if record_ids is None else sorted(record_ids & table.records.keys())
    # Stored values come last, so that the changing URLs of attachments do not count.
    cells = {id: table.shown(table.records[id]) | table.records[id].cells for id in ids}
    return Snapshot(table, table.name, dict(table.fields), cells)


def difference(before: dict[str, Snapshot], after: dict[str, Snapshot]) -> Json:
    changed = {id: _table_change(before[id], after[id]) for id in after if id in before}
    return _filled(
        changedTablesById=_filled(**changed),
        createdTablesById={
            id: {
                "metadata": {"name": new.name},
                "fieldsById": {key: _field(field) for key, field in new.fields.items()},
                "recordsById": {key: _created(new, key) for key in new.cells},
            }
            for id, new in after.items()
            if id not in before
        },
        destroyedTableIds=[id for id in before if id not in after],
    )


def _table_change(old: Snapshot, new: Snapshot) -> Json:
    switches = new.table.world.switches
    edited = {id for id in new.fields if id in old.fields and old.fields[id] != new.fields[id]}
    options_only = {id for id in edited if _field(old.fields[id]) == _field(new.fields[id])}
    hidden = options_only if switches.silent_option_changes else set()
    if not switches.computed_in_payloads:
        hidden |= {id for id, field in new.fields.items() if field["type"] in COMPUTED}

    records = {}
    for record_id in (id for id in new.cells if id in old.cells):
        was, now = old.cells[record_id], new.cells[record_id]
        if keys := [key for key in new.fields if was.get(key) != now.get(key) and key not in hidden]:
            records[record_id] = {"current": {"cellValuesByFieldId": _cells(new, record_id, keys)}}
    return _filled(
        createdRecordsById={id: _created(new, id) for id in new.cells if id not in old.cells},
        changedRecordsById=records,
        destroyedRecordIds=[id for id in old.cells if id not in new.cells],
        createdFieldsById={id: _field(field) for id, field in new.fields.items() if id not in old.fields},
        changedFieldsById={
            id: {"current": dict(_field(new.fields[id]).items() - _field(old.fields[id]).items())}
            for id in sorted(edited - (options_only & hidden))
        },
        destroyedFieldIds=[id for id in old.fields if id not in new.fields],
        changedMetadata=old.name != new.name
        and {"current": {"name": new.name}, "previous": {"name": old.name}},
    )


def _field(field: Json) -> Json:
    """A payload never holds a field's options."""
    return {"name": field["name"], "type": field["type"]}


def _created(new: Snapshot, record_id: str) -> Json:
    cells = _cells(new, record_id, list(new.cells[record_id]))
    return {"createdTime": iso(new.table.records[record_id].created), "cellValuesByFieldId": cells}


def _cells(new: Snapshot, record_id: str, keys: list[str]) -> Json:
    return {key: _v2(new.table, record_id, new.fields[key], new.cells[record_id].get(key)) for key in keys}


def _v2(table: TableLike, record_id: str, field: Json, value: Any) -> Any:
    """A cell in the webhook format, which differs from the REST one."""
    options = field.get("options") or {}

    def choice(name: str) -> Json:
        return next((each for each in options.get("choices", ()) if each["name"] == name), {"name": name})

    def link(linked_id: str) -> Json:
        other = table.base.tables.get(options.get("linkedTableId", ""))
        record = other.records.get(linked_id) if other else None
        return {
            "id": linked_id,
            "name": text(other and record and other.cell(record, next(iter(other.fields)))),
        }

    if value is None:
        return None
    match field["type"]:
        case "singleSelect":
            return choice(value)
        case "multipleSelects":
            return [choice(name) for name in value]
        case "multipleRecordLinks":
            return [link(linked_id) for linked_id in value]
        case "multipleLookupValues":
            ids = table.records[record_id].cells.get(options.get("recordLinkFieldId", ""), [])
            values = {id: [each] for id, each in zip(ids, value, strict=False)}
            return {"linkedRecordIds": ids, "valuesByLinkedRecordId": values}
    return value


def _filled(**parts: Any) -> Json:
    return {key: value for key, value in parts.items() if value}
