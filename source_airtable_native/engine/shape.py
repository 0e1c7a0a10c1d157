"""Works out what a binding reads of its table, and under which names it is sent."""

import hmac
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import orjson

from ..airtable.api import Query
from ..airtable.responses import Json
from ..airtable.schema import Field, Table
from ..config import Resource
from .privacy import PrivateSource, TablePrivacy
from .selection import Selection
from .state import Entry
from .strategy import CursorField, find_cursor_field

Slot = tuple[str, str, bool | None]
"""A name in the document, the id of the field that fills it, and its value when the cell is empty."""

# Field options that change no cell, or only one that is read as text. Choices are compared apart.
_UNSEEN = {"color", "icon", "choices", "viewIdForRecordSelection", "prefersSingleRecordLink"}
_DISPLAY = {"precision", "symbol", "dateFormat", "timeFormat", "durationFormat"}

# These decide when a table is read, but not what comes back.
_TIMING = {"name", "id", "interval", "schedule", "sync_mode", "page_size"}


@dataclass(frozen=True)
class Shape:
    table: Table
    resource: Resource
    query: Query
    editable: list[Slot]
    computed: list[Slot]
    url_texts: list[str]
    """Names of the cells in which attachments stand as text."""
    clears_comment_count: bool
    field_ids: frozenset[str]
    """All of the table's."""
    always_whole: bool
    salt: bytes
    fingerprint: str
    """Of all that can change how records read although nobody edits them, but for the choices."""
    choices: str
    """A short digest of each select choice."""
    choice_names: dict[str, set[str]]
    """By field id."""
    cursor_field: CursorField
    any_field: str
    """The id of the field to ask for where only record ids are wanted."""
    privacy: TablePrivacy
    hashed_fields: list[Field]
    withheld: list[tuple[Field, PrivateSource]]
    """The fields that would be captured, were they not derived from a private one."""

    def outdates(self, entry: Entry) -> bool:
        """Whether the last scan's records may read differently now. A new choice changes none."""
        lost_choice = entry.choices != self.choices and not {*entry.choices.split()} <= {
            *self.choices.split()
        }
        return lost_choice or entry.fingerprint != self.fingerprint

    def lacks_a_choice(self, records: list[Json]) -> bool:
        for field_id, names in self.choice_names.items() if self.resource.cell_format == "json" else ():
            for record in records:
                cell = record.get("fields", {}).get(field_id)
                for value in cell if isinstance(cell, list) else (cell,):
                    if isinstance(value, str) and value not in names:
                        return True
        return False

    def names(self) -> list[str]:
        return [name for name, _, _ in self.editable + self.computed]

    def columns(self) -> dict[str, Field]:
        """The selected fields, in the table's order, by their names in the documents."""
        names = {field_id: name for name, field_id, _ in self.editable + self.computed}
        as_text = self.resource.cell_format == "string"
        return {
            names[field.id]: replace(field, as_text=as_text, hashed=field.id in self.privacy.hashed)
            for field in self.table.fields()
            if field.id in names
        }

    def ids_only(self, query: Query) -> Query:
        """Airtable has no way to ask for no fields, so this asks for one."""
        return query.having(fields=[self.any_field])


def shape_of(
    table: Table, resource: Resource, entry: Entry, privacy: TablePrivacy, as_rows: bool = False
) -> Shape:
    """Adds to the entry's pins."""
    selection = Selection(table, resource, entry.pins, privacy)
    as_text = resource.cell_format == "string"
    hashed_fields = [
        replace(field, as_text=as_text) for field in selection.fields if field.id in privacy.hashed
    ]
    by_id = as_rows or resource.return_fields_by_field_id
    columns = {field.id: field for field in selection.fields} if by_id else _by_name(selection.fields)

    editable: list[Slot] = []
    computed: list[Slot] = []
    for name, field in columns.items():
        is_boolean = field.type == "checkbox" and not as_text and field.id not in privacy.hashed
        empty = False if is_boolean else None
        (computed if field.computed else editable).append((name, field.id, empty))
    # A merge would keep the last value under a name that is no longer sent.
    editable += [(name, "", None) for name in entry.sent_names if name not in columns]

    query = _query(table, resource, selection, privacy)
    # A filter can rest on any field, selected or not.
    relevant = selection.all_fields if resource.filtered else selection.fields
    facts = [
        entry.epoch,
        {name: field.id for name, field in columns.items()},
        {
            field.id: (field.type, _without(field.options, _UNSEEN if as_text else _UNSEEN | _DISPLAY))
            for field in relevant
        },
        resource.model_dump(exclude=_TIMING, exclude_defaults=True),
        query.options.get("view"),
        query.conditions,
        bool(resource.schedule),
    ]
    if hashed_fields:
        key_digest = hmac.digest(privacy.hash_key, b"fingerprint", "sha256").hex()
        facts.append([key_digest, *(field.id for field in hashed_fields)])
    cursor = find_cursor_field(selection.all_fields)
    return Shape(
        table=table,
        resource=resource,
        query=query,
        editable=editable,
        computed=computed,
        url_texts=[n for n, f in columns.items() if as_text and f.holds_attachments],
        clears_comment_count=entry.sent_comment_count and not resource.record_metadata,
        field_ids=frozenset(field.id for field in selection.all_fields),
        always_whole=as_rows,
        salt=entry.salt,
        fingerprint=_short_digest(facts, 8),
        choices=" ".join(
            _short_digest([f.id, c.get("id"), c.get("name")], 4) for f in relevant for c in _choices(f)
        ),
        choice_names={
            field.id: names
            for field in selection.fields
            if field.id not in privacy.hashed and (names := {c.get("name", "") for c in _choices(field)})
        },
        cursor_field=cursor,
        any_field=selection.any_field_id(cursor.id),
        privacy=privacy,
        hashed_fields=hashed_fields,
        withheld=[
            (field, selection.withheld[field.id])
            for field in selection.all_fields
            if field.id in selection.withheld and field.id in selection.wanted
        ],
    )


def _by_name(fields: list[Field]) -> dict[str, Field]:
    """The fields by their names in documents. Those that share a name each get their id after it."""
    uses = Counter(field.name for field in fields)
    columns = {}
    for field in fields:
        name = field.name
        while uses[field.name] > 1 and name in uses:
            name += f" ({field.id})"
        columns[name] = field
    return columns


def _query(table: Table, resource: Resource, selection: Selection, privacy: TablePrivacy) -> Query:
    chosen = [field.id for field in selection.fields] or [selection.any_field_id(None)]
    options: Json = {
        "view": selection.view_id(),
        # Asking by id means that a field which is left out, or was added just now, never even arrives.
        "fields": chosen if resource.fields or privacy.guarded else None,
        # Airtable documents only names here.
        "sort": [{"field": field.name, "direction": direction} for field, direction in selection.sort()],
        "maxRecords": resource.max_records,
        "pageSize": resource.page_size if resource.page_size < 100 else None,
        "cellFormat": "string" if resource.cell_format == "string" else None,
        "timeZone": resource.time_zone,
        "userLocale": resource.user_locale,
        "recordMetadata": resource.record_metadata,
    }
    # The settings have made sure that the formula cannot close this parenthesis.
    conditions = (f"({formula})",) if (formula := selection.filter()) else ()
    return Query(table.base_id, table.id, conditions, {key: value for key, value in options.items() if value})


def _without(options: Any, keys: set[str]) -> Any:
    if isinstance(options, dict):
        return {key: _without(value, keys) for key, value in options.items() if key not in keys}
    return options


def _choices(field: Field) -> list[Json]:
    """Of a select field, or of one that a lookup shows."""
    holders = (field.options, (field.options.get("result") or {}).get("options") or {})
    return [choice for options in holders for choice in options.get("choices") or ()]


def _short_digest(facts: Any, size: int) -> str:
    return blake2b(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS), digest_size=size).hexdigest()
