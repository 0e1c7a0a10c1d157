"""Reads what a webhook's payload says has changed. Its cells keep the form that they have there."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .responses import Json, Malformed

_SCHEMA_KEYS = {"createdFieldsById", "changedFieldsById", "destroyedFieldIds", "changedMetadata"}


@dataclass(frozen=True, slots=True)
class RecordChange:
    """A created or changed record's cells, by field id."""

    current: Json
    unchanged: Json
    """The other cells, if the webhook asks for them."""
    created_time: str = ""
    """Only a created record has it."""


@dataclass(frozen=True)
class TableChange:
    """The records and fields of one table that a payload names."""

    created: dict[str, RecordChange]
    changed: dict[str, RecordChange]
    destroyed: list[str]
    remade_fields: set[str]
    """The fields that were created, restored or retyped, which can change every cell."""
    by_system: bool
    """Whether Airtable itself made the change, as when it recomputes a formula."""


@dataclass(frozen=True)
class Payload:
    """One action in a base, or a part of one."""

    time: float = 0.0
    transaction: int = 0
    """The same in all parts of one action, and higher in a later one. It is 0 if Airtable has left it out."""
    error: bool = False
    """Whether it reports that the webhook has stopped for good."""
    unreadable: bool = False
    """Whether its shape is unknown, so that anything in the base may have changed."""
    schema_changed: bool = False
    tables: dict[str, TableChange] = field(default_factory=dict)
    created_tables: list[str] = field(default_factory=list)


def read_payload(body: Any) -> Payload:
    """Reads one payload. It never fails, because a payload stays as it is however often it is read."""
    try:
        return _read(body)
    except (AttributeError, KeyError, TypeError, ValueError, Malformed):
        return Payload(unreadable=True, schema_changed=True)


def _read(body: Json) -> Payload:
    if body.get("error"):
        return Payload(error=True)
    changed_tables = _part(body, "changedTablesById")
    created_tables = list(_part(body, "createdTablesById"))
    by_system = _part(body, "actionMetadata").get("source") == "system"
    fields_changed = any(change.keys() & _SCHEMA_KEYS for change in changed_tables.values())
    return Payload(
        time=datetime.fromisoformat(body["timestamp"]).timestamp(),
        transaction=int(body.get("baseTransactionNumber") or 0),
        schema_changed=bool(fields_changed or created_tables or body.get("destroyedTableIds")),
        tables={table_id: _table_change(change, by_system) for table_id, change in changed_tables.items()},
        created_tables=created_tables,
    )


def _table_change(change: Json, by_system: bool) -> TableChange:
    changed_fields = _part(change, "changedFieldsById")
    retyped = {field_id for field_id, each in changed_fields.items() if "type" in _part(each, "current")}
    destroyed = change.get("destroyedRecordIds") or []
    if not isinstance(destroyed, list) or not all(isinstance(record_id, str) for record_id in destroyed):
        raise Malformed("`destroyedRecordIds` has an unexpected type")
    return TableChange(
        created={
            record_id: RecordChange(_cells(record), {}, str(record.get("createdTime") or ""))
            for record_id, record in _part(change, "createdRecordsById").items()
        },
        changed={
            record_id: RecordChange(_cells(_part(record, "current")), _cells(_part(record, "unchanged")))
            for record_id, record in _part(change, "changedRecordsById").items()
        },
        destroyed=destroyed,
        remade_fields=retyped.union(_part(change, "createdFieldsById")),
        by_system=by_system,
    )


def _cells(record: Json) -> Json:
    return _part(record, "cellValuesByFieldId")


def _part(body: Json, key: str) -> Json:
    """An optional object, which may be missing or null."""
    part = body.get(key) or {}
    if not isinstance(part, dict):
        raise Malformed(f"`{key}` has an unexpected type")
    return part
