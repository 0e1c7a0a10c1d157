"""Describes an action in a base as webhook payloads, by comparing the base before and after it."""

from dataclasses import dataclass, field
from typing import Any

from .calls import Json
from .cells import COMPUTED
from .model import TableLike
from .payload_cells import in_payload
from .world import iso


@dataclass(frozen=True)
class Snapshot:
    table: TableLike
    name: str
    fields: dict[str, Json]
    cells: dict[str, Json]
    """Of the records that the action can touch, as the REST API shows them."""
    as_sent: dict[str, Json] = field(default_factory=dict)
    """The same in the payloads' form, where it has been worked out before the action changed their links."""


def snapshot(table: TableLike, record_ids: set[str] | None) -> Snapshot:
    ids = table.records if record_ids is None else sorted(record_ids & table.records.keys())
    cells = {id: table.shown(table.records[id]) for id in ids}
    taken = Snapshot(table, table.name, dict(table.fields), cells)
    if table.world.switches.stale_unchanged:
        taken.as_sent.update({id: _cells(taken, id, list(cells[id])) for id in ids})
    return taken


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


def changed_record(new: Snapshot, record_id: str, keys: list[str]) -> Json:
    """A record of which these fields have changed. A webhook without `includes` drops `unchanged`."""
    switches = new.table.world.switches
    others = [
        key
        for key in _told_fields(new, record_id)
        if key not in keys
        and _travels(new, key)
        and new.fields[key]["type"] not in switches.left_out_of_unchanged
    ]
    return {
        "current": {"cellValuesByFieldId": _cells(new, record_id, keys)},
        "unchanged": {"cellValuesByFieldId": _cells(new, record_id, others)},
    }


def split(changes: Json, before: dict[str, Snapshot]) -> list[Json]:
    """The pieces of one transaction: one for each kind of change to a table, and its computed cells apart."""
    pieces = []
    for table_id, change in changes.get("changedTablesById", {}).items():
        parts = [{key: value} for key, value in change.items() if key != "changedRecordsById"]
        for is_computed in (False, True):
            records = {
                record_id: _piece(record, before[table_id], record_id, is_computed)
                for record_id, record in change.get("changedRecordsById", {}).items()
            }
            parts.append(_filled(changedRecordsById=_filled(**records)))
        pieces += [{"changedTablesById": {table_id: part}} for part in parts if part]
    return [*pieces, {key: value for key, value in changes.items() if key != "changedTablesById"}]


def _piece(record: Json, old: Snapshot, record_id: str, is_computed: bool) -> Json | None:
    """The record's change to its computed cells, or to the others. The rest counts as unchanged."""
    current = record["current"]["cellValuesByFieldId"]
    own = {key: current[key] for key in current if (old.table.fields[key]["type"] in COMPUTED) == is_computed}
    source = old.as_sent.get(record_id, current)
    rest = {key: source[key] for key in current if key not in own and source.get(key) is not None}
    unchanged = record["unchanged"]["cellValuesByFieldId"] | rest
    return (
        {"current": {"cellValuesByFieldId": own}, "unchanged": {"cellValuesByFieldId": unchanged}}
        if own
        else None
    )


def _table_change(old: Snapshot, new: Snapshot) -> Json:
    edited = {id for id in new.fields if id in old.fields and old.fields[id] != new.fields[id]}
    options_only = {id for id in edited if _field(old.fields[id]) == _field(new.fields[id])}
    silent = options_only if new.table.world.switches.silent_option_changes else set()
    told = [key for key in new.fields if key not in silent and _travels(new, key)]

    records = {}
    for record_id in (id for id in new.cells if id in old.cells):
        was, now = old.cells[record_id], new.cells[record_id]
        differing = (key for key in told if was.get(key) != now.get(key))
        if keys := [key for key in differing if _without_urls(was.get(key)) != _without_urls(now.get(key))]:
            records[record_id] = changed_record(new, record_id, keys)
    return _filled(
        createdRecordsById={id: _created(new, id) for id in new.cells if id not in old.cells},
        changedRecordsById=records,
        destroyedRecordIds=[id for id in old.cells if id not in new.cells],
        createdFieldsById={id: _field(field) for id, field in new.fields.items() if id not in old.fields},
        changedFieldsById={
            id: {"current": dict(_field(new.fields[id]).items() - _field(old.fields[id]).items())}
            for id in sorted(edited - silent)
        },
        destroyedFieldIds=[id for id in old.fields if id not in new.fields],
        changedMetadata=old.name != new.name
        and {"current": {"name": new.name}, "previous": {"name": old.name}},
    )


def _travels(new: Snapshot, key: str) -> bool:
    return new.table.world.switches.computed_in_payloads or new.fields[key]["type"] not in COMPUTED


def _told_fields(new: Snapshot, record_id: str) -> list[str]:
    return list(new.fields if new.table.world.switches.empty_cells_are_null else new.cells[record_id])


def _field(field: Json) -> Json:
    """A payload never holds a field's options."""
    return {"name": field["name"], "type": field["type"]}


def _created(new: Snapshot, record_id: str) -> Json:
    cells = _cells(new, record_id, [key for key in _told_fields(new, record_id) if _travels(new, key)])
    return {"createdTime": iso(new.table.records[record_id].created), "cellValuesByFieldId": cells}


def _cells(new: Snapshot, record_id: str, keys: list[str]) -> Json:
    record = new.table.records[record_id]
    shown = new.cells[record_id]
    return {key: in_payload(new.table, record, new.fields[key], shown.get(key)) for key in keys}


def _without_urls(value: Any) -> Any:
    """The URLs of attachments differ from read to read, which is no change."""
    if not isinstance(value, list):
        return value
    blank = {"url": None, "thumbnails": None}
    return [item | blank if isinstance(item, dict) and "filename" in item else item for item in value]


def _filled(**parts: Any) -> Json:
    return {key: value for key, value in parts.items() if value}
