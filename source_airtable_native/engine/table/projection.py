"""Works out what a binding reads of its table, and under which names it is sent."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from ...airtable.api import Query
from ...airtable.formulas import PAGE_SIZE
from ...airtable.responses import Json
from ...airtable.schema import Field, Table
from ...settings.models import Resource
from ..privacy.rules import PrivateSource, TablePrivacy
from ..state.commits import DocumentForm
from ..state.model import Entry
from .fingerprint import Fingerprint, fingerprint_of, hash_files_url
from .selection import Selection
from .strategy import CursorField, find_cursor_field

Slot = tuple[str, str, bool | None]
"""A name in the document, the id of the field that fills it, and its value when the cell is empty."""


@dataclass(frozen=True)
class Projection:
    """How one version of a table's schema, with a binding's settings, turns records into documents."""

    table: Table
    resource: Resource
    privacy: TablePrivacy
    query: Query
    """The query for all of the binding's records."""
    columns: dict[str, Field]
    """The captured fields, in the table's order, by their names in the documents."""
    editable: list[Slot]
    """The editable fields, and the names that were once sent and are now cleared."""
    computed: list[Slot]
    read_fields: list[Field]
    """The captured fields, and the links that are read only to find the records that depend on this one."""
    field_ids: frozenset[str]
    """The ids of all of the table's fields."""
    withheld: list[tuple[Field, PrivateSource]]
    """The fields that would be captured, were they not derived from a private one."""
    any_field: str
    """The id of the field to ask for where only record ids are wanted."""
    cursor_field: CursorField
    sends_comment_count: bool
    """Whether documents hold `commentCount`, if only to clear it."""
    whole_records: bool
    salt: bytes
    fingerprint: Fingerprint
    files_url: str
    """Where the files of the binding's attachments are copied to, or empty text."""

    @cached_property
    def names(self) -> list[str]:
        """Every name that a whole record holds."""
        return [name for name, _, _ in self.editable + self.computed]

    @cached_property
    def through_links(self) -> set[str]:
        """The ids of the captured lookups, rollups and counts."""
        return {field.id for field in self.columns.values() if "recordLinkFieldId" in field.options}

    @cached_property
    def hashed_fields(self) -> list[Field]:
        """The captured fields whose values are hashed."""
        return [field for field in self.columns.values() if field.hashed]

    @cached_property
    def file_fields(self) -> list[Field]:
        """The captured fields whose cells can hold attachments with their links."""
        return [
            field
            for field in self.columns.values()
            if not (field.as_text or field.hashed)
            and (
                field.holds_attachments or (field.computed and field.kind == "list" and not field.result_type)
            )
        ]

    @cached_property
    def files_hash(self) -> str:
        """Changes when the table must be scanned to have its files copied, or their locations removed."""
        return hash_files_url(self.files_url if self.file_fields else "")

    @cached_property
    def attachment_texts(self) -> list[str]:
        """The names of the cells in which attachments stand as text."""
        return [name for name, field in self.columns.items() if field.as_text and field.holds_attachments]

    @cached_property
    def _choice_names(self) -> dict[str, set[str]]:
        comparable = [field for field in self.columns.values() if not (field.as_text or field.hashed)]
        return {
            field.id: {choice.get("name", "") for choice in field.choices}
            for field in comparable
            if field.choices
        }

    def has_unknown_choice(self, records: list[Json]) -> bool:
        """Whether a record holds a select choice that the schema did not list."""
        for field_id, names in self._choice_names.items():
            for record in records:
                cell = record["fields"].get(field_id)
                for value in cell if isinstance(cell, list) else (cell,):
                    if isinstance(value, str) and value not in names:
                        return True
        return False

    def ids_only(self, query: Query) -> Query:
        """The query with a single field, because Airtable has no way to ask for none."""
        return query.having(fields=[self.any_field])


def project(
    table: Table,
    resource: Resource,
    entry: Entry,
    privacy: TablePrivacy,
    form: DocumentForm | None = None,
    files_url: str = "",
) -> Projection:
    """Applies the settings to the table, and adds to the entry's pins.

    Raises UnknownName if they do not fit.
    """
    form = form or DocumentForm()
    selection = Selection(table, resource, entry.fields.pins, privacy)
    as_text = resource.cell_format == "string"
    fields = [
        replace(field, as_text=as_text, hashed=field.id in privacy.hashed) for field in selection.fields
    ]
    by_id = form.by_field_id or resource.return_fields_by_field_id
    columns = {field.id: field for field in fields} if by_id else _by_name(fields)
    # A merge would keep the last value under a name that is no longer sent.
    cleared: list[Slot] = [(name, "", None) for name in entry.sent.names if name not in columns]
    query = _query(table, resource, selection, privacy)
    cursor_field = find_cursor_field(selection.all_fields)
    # A filter can rest on any field, captured or not.
    relevant = selection.all_fields if resource.filtered else selection.fields
    return Projection(
        table=table,
        resource=resource,
        privacy=privacy,
        query=query,
        columns=columns,
        editable=[_slot(name, field) for name, field in columns.items() if not field.computed] + cleared,
        computed=[_slot(name, field) for name, field in columns.items() if field.computed],
        read_fields=fields + selection.further_links,
        field_ids=frozenset(field.id for field in selection.all_fields),
        withheld=selection.withheld,
        any_field=selection.any_field_id(cursor_field.id),
        cursor_field=cursor_field,
        sends_comment_count=bool(resource.record_metadata) or entry.sent.comment_count,
        whole_records=form.whole_records,
        salt=entry.sent.salt,
        fingerprint=fingerprint_of(resource, query, columns, relevant, entry.sent.epoch, privacy.hash_key),
        files_url=files_url if resource.copy_attachments else "",
    )


def _slot(name: str, field: Field) -> Slot:
    is_boolean = field.type == "checkbox" and not (field.as_text or field.hashed)
    return name, field.id, False if is_boolean else None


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
    chosen = [field.id for field in selection.fields + selection.further_links] or [
        selection.any_field_id(None)
    ]
    options: Json = {
        "view": selection.view_id(),
        # Asking by id means that a field which is left out, or was added just now, never even arrives.
        "fields": chosen if resource.fields or privacy.guarded else None,
        # Airtable documents only names here.
        "sort": [{"field": field.name, "direction": direction} for field, direction in selection.sort()],
        "maxRecords": resource.max_records,
        "pageSize": resource.page_size if resource.page_size < PAGE_SIZE else None,
        "cellFormat": "string" if resource.cell_format == "string" else None,
        "timeZone": resource.time_zone,
        "userLocale": resource.user_locale,
        "recordMetadata": resource.record_metadata,
    }
    formula = selection.filter()
    # The settings have made sure that the formula cannot close this parenthesis.
    conditions = (f"({formula})",) if formula else ()
    return Query(table.base_id, table.id, conditions, {key: value for key, value in options.items() if value})
