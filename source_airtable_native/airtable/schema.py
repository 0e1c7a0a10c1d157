"""Bases, tables and fields, as Airtable describes them."""

import re
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson

COMPUTED_TYPES = frozenset(
    {
        "aiText",
        "autoNumber",
        "button",
        "count",
        "createdBy",
        "createdTime",
        "externalSyncSource",
        "formula",
        "lastModifiedBy",
        "lastModifiedTime",
        "lookup",
        "manualSort",
        "multipleLookupValues",
        "rollup",
    }
)

_LOOKUPS = ("multipleLookupValues", "lookup")
_LONGEST_LOOKUP_CHAIN = 20
_FIELD_ID = re.compile(r"fld[0-9A-Za-z]{14}")

_TYPES_BY_KIND = {
    "text": (
        *("singleLineText", "multilineText", "richText", "email", "url", "phoneNumber"),
        *("singleSelect", "externalSyncSource", "manualSort"),
    ),
    "number": ("number", "percent", "currency", "duration"),
    "integer": ("rating", "autoNumber", "count"),
    "boolean": ("checkbox",),
    "date": ("date",),
    "datetime": ("dateTime", "createdTime", "lastModifiedTime"),
    "list": (
        *("multipleSelects", "multipleRecordLinks", "multipleCollaborators", "multipleAttachments"),
        *("multipleLookupValues", "lookup"),
    ),
    "object": ("singleCollaborator", "createdBy", "lastModifiedBy", "barcode", "button", "aiText"),
}
_ITEM_KINDS = {
    "multipleSelects": "text",
    "multipleRecordLinks": "text",
    "multipleCollaborators": "object",
    "multipleAttachments": "object",
}
_KINDS = {name: kind for kind, names in _TYPES_BY_KIND.items() for name in names}


@dataclass(frozen=True, slots=True)
class Base:
    """A base, with the token's permission level in it."""

    id: str
    name: str
    permission: str

    @property
    def readable(self) -> bool:
        """Whether the permission level allows reading tables."""
        return self.permission not in ("", "none", "interfaceOnly")


@dataclass(frozen=True, slots=True)
class Field:
    """A table's field, and how its cells are captured."""

    id: str
    name: str
    type: str
    options: dict[str, Any]
    as_text: bool = False
    """Its cells are read as Airtable displays them."""
    hashed: bool = False
    """Its values are replaced with their hashes."""
    description: str = ""

    @property
    def inputs(self) -> list[str]:
        """The ids of the fields that its value is worked out from, in this table or a linked one."""
        linked = [self.options.get(key) for key in ("recordLinkFieldId", "fieldIdInLinkedTable")]
        # A formula's text and an AI prompt name fields too.
        mentioned = _FIELD_ID.findall(f"{self.options.get('formula')} {self.options.get('prompt')}")
        referenced = self.options.get("referencedFieldIds") or ()
        return [id for id in (*referenced, *linked, *mentioned, *self.condition_inputs) if id]

    @property
    def condition_inputs(self) -> list[str]:
        """The ids of the fields by which a lookup, rollup or count chooses among its linked records."""
        return _FIELD_ID.findall(str(self.options.get("filters")))

    @property
    def broken(self) -> bool:
        """Whether Airtable reports that its configuration is invalid."""
        return self.options.get("isValid") is False

    @property
    def has_known_type(self) -> bool:
        """False for a type that Airtable has added since this release."""
        return self.type in _KINDS or self.computed

    @property
    def computed(self) -> bool:
        """Whether Airtable works out its cells, so that they can change without an edit."""
        return self.type in COMPUTED_TYPES

    @property
    def result_type(self) -> str:
        """The field type of a computed field's values, or empty text if Airtable names none."""
        return str((self.options.get("result") or {}).get("type", ""))

    @property
    def holds_attachments(self) -> bool:
        """Whether its cells are attachments, its own or looked up."""
        return "multipleAttachments" in (self.type, self.result_type)

    @property
    def choices(self) -> list[dict[str, Any]]:
        """The choices of a select field, or of the one that a lookup shows."""
        result_options = (self.options.get("result") or {}).get("options") or {}
        return [*(self.options.get("choices") or ()), *(result_options.get("choices") or ())]

    @property
    def kind(self) -> str:
        """What its cells should hold. Only a hint: a numeric formula can yield a list."""
        if self.as_text:
            return "text"
        derived = self.type in ("formula", "rollup", "createdTime", "lastModifiedTime")
        kind = _KINDS.get(self.result_type if derived and self.result_type else self.type, "unknown")
        return "text" if self.hashed and kind != "list" else kind

    @property
    def item_kind(self) -> str:
        """What each item of a list should hold. A lookup's result describes one item, and is flattened."""
        if self.hashed:
            return "text"
        item_type = self.result_type or self.type
        kind = _ITEM_KINDS.get(item_type) or _KINDS.get(item_type, "unknown")
        return "unknown" if kind == "list" else kind


@dataclass(frozen=True, slots=True)
class Table:
    """A table's schema. Two are equal if Airtable described them alike."""

    base_id: str
    id: str
    name: str
    packed: bytes
    """Its definition. Parsed, the schemas of a few hundred wide bases would fill the memory."""

    @classmethod
    def of(cls, base_id: str, definition: dict[str, Any]) -> "Table":
        """Packs a definition as Airtable gives it."""
        return cls(base_id, definition["id"], definition["name"], zlib.compress(orjson.dumps(definition), 1))

    def definition(self) -> dict[str, Any]:
        """A new copy of the definition as Airtable gave it."""
        definition: dict[str, Any] = orjson.loads(zlib.decompress(self.packed))
        return definition

    @property
    def description(self) -> str:
        """What its authors say about it."""
        return str(self.definition().get("description") or "")

    def fields(self) -> list[Field]:
        """The fields, in the table's order."""
        return [
            Field(
                id=field["id"],
                name=field["name"],
                type=field["type"],
                options=field.get("options") or {},
                description=str(field.get("description") or ""),
            )
            for field in self.definition()["fields"]
        ]


Schema = dict[str, Table]
"""A base's tables, by id."""


def single_valued_fields(table: Table, schema: Schema) -> frozenset[str]:
    """The ids of the links that are limited to one record, and of the lookups of a scalar through them."""

    @cache
    def fields_of(table_id: str) -> dict[str, Field]:
        return {field.id: field for field in schema[table_id].fields()} if table_id in schema else {}

    def is_single_lookup(field: Field, table_id: str, depth: int) -> bool:
        link = fields_of(table_id).get(field.options.get("recordLinkFieldId", ""))
        if field.type not in _LOOKUPS or not link or not link.options.get("prefersSingleRecordLink"):
            return False
        other_id = link.options.get("linkedTableId", "")
        source = fields_of(other_id).get(field.options.get("fieldIdInLinkedTable", ""))
        if not source or depth > _LONGEST_LOOKUP_CHAIN:
            return False
        return source.kind != "list" or is_single_lookup(source, other_id, depth + 1)

    return frozenset(
        field.id
        for field in fields_of(table.id).values()
        if field.options.get("prefersSingleRecordLink") or is_single_lookup(field, table.id, 0)
    )
