"""Converts a cell from the form that it has in a webhook's payload to the form of the REST API.

Airtable documents these forms only in part. So a caller checks the result against real reads, for each
shape of value, before it relies on it.
"""

import re
from typing import Any

from .schema import Field

_CHOICES = ("singleSelect", "multipleSelects", "externalSyncSource")
_COLLABORATORS = ("singleCollaborator", "multipleCollaborators", "createdBy", "lastModifiedBy")
_ONLY_IN_PAYLOADS = ("permissionLevel", "profilePicUrl")
_SPECIAL_NUMBERS = ("NaN", "Infinity", "-Infinity")
_ERROR = re.compile("#ERROR|#[A-Z/0 ]+[!?]")
_LINKED_IDS = "linkedRecordIds"
_LINKED_VALUES = "valuesByLinkedRecordId"


def to_rest(field: Field, value: Any) -> Any:
    """The cell as the REST API would give it, or None if that would leave it out."""
    converted = _convert(field.result_type or field.type, value)
    return None if converted is False or converted in ("", []) else converted


def shape_of(value: Any, is_computed: bool) -> str:
    """Describes a value without its contents. Values of one shape are assumed to convert alike."""
    if entries := _lookup_entries(value):
        return f"lookup of {shape_of(entries, is_computed)}"
    match value:
        case list([_, *others]):
            shapes = " or ".join(sorted({shape_of(item, is_computed) for item in value}))
            return f"[{shapes}, ...]" if others else f"[{shapes}]"
        case list():
            return "[]"
        case dict():
            return "{" + ", ".join(sorted(value)) + "}"
        case str() if is_computed and (value in _SPECIAL_NUMBERS or _ERROR.match(value)):
            return "text like an error"
        case str() if is_computed and value.startswith("#"):
            return "text after #"  # An order number such as #7 must not earn the trust for errors.
        case str():
            return "text" if value else "empty text"
        case bool():
            return "true" if value else "false"
    return "null" if value is None else "number"


def _convert(field_type: str, value: Any) -> Any:
    """`field_type` is that of the items, which for a lookup or a rollup is its result's."""
    if (entries := _lookup_entries(value)) is not None:
        converted = (_convert(field_type, entry) for entry in entries)
        return [item for entry in converted for item in (entry if isinstance(entry, list) else [entry])]
    if isinstance(value, list):
        return [_convert(field_type, item) for item in value]
    if not isinstance(value, dict):
        return value
    if field_type in _CHOICES:
        return value.get("name", value)
    if field_type == "multipleRecordLinks":
        return value.get("id", value)
    if field_type in _COLLABORATORS:
        return {key: item for key, item in value.items() if key not in _ONLY_IN_PAYLOADS}
    return value


def _lookup_entries(value: Any) -> list[Any] | None:
    """What each linked record adds to a lookup, in the order of the links. None if the value is no lookup."""
    if not isinstance(value, dict):
        return None
    record_ids = value.get(_LINKED_IDS)
    values = value.get(_LINKED_VALUES)
    if not isinstance(record_ids, list) or not isinstance(values, dict):
        return None
    return [values.get(str(record_id), []) for record_id in record_ids]
