"""A table's fields and records, with the edits that people make in Airtable."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from . import cells
from .calls import Json
from .functions import text
from .model import BaseLike, Record, TableLike
from .world import iso

_DATE_TIME = {"type": "dateTime", "options": {"timeZone": "utc"}}
_DEFAULT_OPTIONS: dict[str, Json] = {
    "number": {"precision": 0},
    "createdTime": {"result": _DATE_TIME},
    "lastModifiedTime": {"isValid": True, "referencedFieldIds": [], "result": _DATE_TIME},
    "formula": {"isValid": True, "result": {"type": "number", "options": {"precision": 2}}},
    "rollup": {"isValid": True, "result": {"type": "number", "options": {"precision": 2}}},
}


class Table:
    """A table whose methods make the edits that people make in Airtable."""

    def __init__(self, base: BaseLike, table_id: str, name: str) -> None:
        self.base = base
        self.world = base.world
        self.id = table_id
        self.name = name
        self.description = ""
        self.fields: dict[str, Json] = {}
        self.records: dict[str, Record] = {}
        self.views: dict[str, Json] = {}
        """By id: the name, and the filter as a formula."""
        self.comments: dict[str, list[Json]] = {}
        """By record id, oldest first."""
        self._trash: dict[str, Record] = {}
        self._lagging: dict[str, tuple[float, Record | None]] = {}  # what reads show, and until when
        self._sorted_ids: list[str] | None = None
        self._readers: dict[str, cells.Reader] = {}
        self._readers_version = -1

    # Reading

    def definition(self) -> Json:
        fields = list(self.fields.values())
        return {
            "id": self.id,
            "name": self.name,
            **({"description": self.description} if self.description else {}),
            "primaryFieldId": fields[0]["id"],
            "fields": fields,
            "views": [{"id": id, "name": view["name"], "type": "grid"} for id, view in self.views.items()],
        }

    def find_field(self, key: str) -> Json | None:
        by_name = (field for field in self.fields.values() if field["name"].lower() == key.lower())
        return self.fields.get(key) or next(by_name, None)

    def field(self, key: str) -> Json:
        if not (field := self.find_field(key)):
            raise KeyError(key)
        return field

    def sorted_ids(self) -> list[str]:
        if self._sorted_ids is None:
            self._sorted_ids = sorted(self.records)
        return self._sorted_ids

    def visible(self, record_id: str) -> Record | None:
        """The record as the API shows it now, which may be behind its latest edit."""
        if (lag := self._lagging.get(record_id)) and self.world.clock() < lag[0]:
            return lag[1]
        return self.records.get(record_id)

    def cell(self, record: Record, field_id: str) -> Any:
        read = self._cell_readers().get(field_id)
        return read(record) if read else record.cells.get(field_id)

    def shown(self, record: Record) -> Json:
        """Its cells by field id, without the empty ones."""
        if not (readers := self._cell_readers()):
            return record.cells
        shown = record.cells | {field_id: read(record) for field_id, read in readers.items()}
        return {key: value for key, value in shown.items() if key not in readers or not cells.is_empty(value)}

    def contents(self) -> dict[str, Json]:
        """Each record's cells by field name: the truth that a copy must equal."""
        names = {field_id: field["name"] for field_id, field in self.fields.items()}
        return {
            id: {names[key]: value for key, value in self.shown(r).items()} for id, r in self.records.items()
        }

    def _cell_readers(self) -> dict[str, cells.Reader]:
        if self._readers_version != self.base.schema_version:
            self._readers_version = self.base.schema_version
            readers = {field_id: cells.reader(self, field) for field_id, field in self.fields.items()}
            self._readers = {field_id: read for field_id, read in readers.items() if read}
        return self._readers

    # Editing records

    def create(self, values: Json, record_id: str | None = None) -> str:
        return self.create_many([values], [record_id] if record_id else None)[0]

    def create_many(self, rows: Iterable[Json], ids: list[str] | None = None) -> list[str]:
        names = {key: id for id, field in self.fields.items() for key in (field["name"], id)}
        records = [
            Record(
                ids[index] if ids else self.world.new_id("rec"),
                self.world.stamp(),
                {names[key]: value for key, value in row.items() if not cells.is_empty(value)},
            )
            for index, row in enumerate(rows)
        ]
        self._store(records)
        return [record.id for record in records]

    def update(self, record_id: str, values: Json) -> None:
        self.update_many({record_id: values})

    def update_many(self, rows: dict[str, Json]) -> None:
        edits = [
            (self.records[id], {self.field(k)["id"]: v for k, v in row.items()}) for id, row in rows.items()
        ]
        self._store([self._edited(record, values) for record, values in edits])

    def delete(self, record_id: str) -> None:
        with self.base.action(self, [record_id]):
            self._trash[record_id] = self.records.pop(record_id)
            self._lagging.pop(record_id, None)
            self._sorted_ids = None
            for table, field_id in self.base.links_to(self):
                links = {id: record.cells.get(field_id, ()) for id, record in table.records.items()}
                kept = {
                    id: [each for each in ids if each != record_id]
                    for id, ids in links.items()
                    if record_id in ids
                }
                table.update_many({id: {field_id: ids} for id, ids in kept.items()})

    def restore(self, record_id: str) -> None:
        """Brings a record back from the trash, with its old id and times."""
        record = self._trash.pop(record_id)
        self._store([replace(record, cells={k: v for k, v in record.cells.items() if k in self.fields})])

    def comment(self, record_id: str, text: str) -> Json:
        """Returns the comment, which can then be edited or removed in place."""
        author = {"id": "usrSandbox0000000", "email": "user@example.com"}
        times = {"createdTime": iso(self.world.stamp()), "lastUpdatedTime": None}
        comment = {"id": self.world.new_id("com"), "text": text, "author": author, **times}
        self.comments.setdefault(record_id, []).append(comment)
        return comment

    def _edited(self, record: Record, values: Json) -> Record:
        stored = {key: value for key, value in (record.cells | values).items() if not cells.is_empty(value)}
        return replace(
            record, cells=stored, edited=(record.edited or {}) | dict.fromkeys(values, self.world.stamp())
        )

    def _store(self, records: list[Record]) -> None:
        delay = self.world.switches.visibility_delay
        other_ends = self._other_ends(records)
        with self.base.action(self, (record.id for record in records)):
            for record in records:
                if delay:
                    self._lagging[record.id] = (self.world.clock() + delay, self.visible(record.id))
                else:
                    self._lagging.pop(record.id, None)
                if record.id not in self.records:
                    self._sorted_ids = None
                self.records[record.id] = record
        for other, record_id, inverse_id, own_id, is_linked in other_ends:
            linked = [id for id in other.records[record_id].cells.get(inverse_id, ()) if id != own_id]
            if is_linked != (own_id in other.records[record_id].cells.get(inverse_id, ())):
                other.update_many({record_id: {inverse_id: [*linked, own_id] if is_linked else linked}})

    def _other_ends(self, records: list[Record]) -> list[tuple[TableLike, str, str, str, bool]]:
        """Each link that these versions add or remove: its far table, record and field, and its record."""
        ends = []
        for field_id, field in self.fields.items():
            options = field.get("options") or {}
            other = self.base.tables.get(options.get("linkedTableId", ""))
            if not other or options.get("inverseLinkFieldId") not in other.fields:
                continue
            for record in records:
                before = (
                    set(self.records[record.id].cells.get(field_id, ()))
                    if record.id in self.records
                    else set()
                )
                after = set(record.cells.get(field_id, ()))
                for far_id in sorted((before ^ after) & other.records.keys()):
                    ends.append((other, far_id, options["inverseLinkFieldId"], record.id, far_id in after))
        return ends

    # Editing fields. None of this moves a modified time.

    def rename(self, name: str) -> None:
        with self.base.action():
            self.name = name

    def add_view(self, name: str, formula: str) -> str:
        view_id = self.world.new_id("viw")
        self.views[view_id] = {"name": name, "formula": self._by_ids(formula)}
        return view_id

    def add_field(self, name: str, type: str = "singleLineText", **options: Any) -> str:
        field_id = self.world.new_id("fld")
        with self.base.action():
            self._define(field_id, name, type, _DEFAULT_OPTIONS.get(type, {}) | options)
        return field_id

    def add_link(self, name: str, other: "Table", inverse_name: str) -> str:
        """Adds a link field and its other end. An edit to either end is an edit of the records at both."""
        with self.base.action():
            link_id = self.add_field(name, "multipleRecordLinks", linkedTableId=other.id)
            inverse_id = other.add_field(inverse_name, "multipleRecordLinks", linkedTableId=self.id)
            self.change_field(link_id, inverseLinkFieldId=inverse_id)
            other.change_field(inverse_id, inverseLinkFieldId=link_id)
        return link_id

    def change_field(self, key: str, *, name: str = "", type: str = "", **options: Any) -> None:
        """Renames it, edits its options, or gives it another type and converts its cells."""
        field = self.field(key)
        with self.base.action():
            if type:
                self._convert(field["id"], lambda record: _converted(self.cell(record, field["id"]), type))
            kept = _DEFAULT_OPTIONS.get(type, {}) if type else field.get("options", {})
            self._define(field["id"], name or field["name"], type or field["type"], kept | options)

    def rename_choice(self, key: str, old: str, new: str) -> None:
        field = self.field(key)

        def renamed(value: Any) -> Any:
            return (
                [renamed(item) for item in value]
                if isinstance(value, list)
                else new
                if value == old
                else value
            )

        with self.base.action():
            self._convert(field["id"], lambda record: renamed(record.cells.get(field["id"])))
            self.change_field(
                key, choices=[c | {"name": renamed(c["name"])} for c in field["options"]["choices"]]
            )

    def delete_field(self, key: str) -> None:
        field_id = self.field(key)["id"]
        with self.base.action():
            self._convert(field_id, lambda record: None)
            del self.fields[field_id]
            for table in self.base.tables.values():
                for id, field in table.fields.items():
                    if field["type"] != "lastModifiedTime" and field_id in str(field.get("options")):
                        table.fields[id] = field | {"options": field["options"] | {"isValid": False}}

    def _define(self, field_id: str, name: str, type: str, options: Json) -> None:
        if (other := self.find_field(name)) and other["id"] != field_id:
            raise ValueError(f"There is a field named {name} already.")
        if "formula" in options:
            formula = self._by_ids(options["formula"])
            options |= {"formula": formula, "referencedFieldIds": re.findall(r"\{(fld\w+)\}", formula)}
        if "choices" in options:
            options["choices"] = [
                {"id": self.world.new_id("sel"), "name": choice} if isinstance(choice, str) else choice
                for choice in options["choices"]
            ]
        self.fields[field_id] = {"id": field_id, "name": name, "type": type} | (
            {"options": options} if options else {}
        )

    def _by_ids(self, formula: str) -> str:
        """Airtable stores a formula with field ids, so that it survives renames."""
        return re.sub(
            r"\{([^}]*)\}", lambda m: f"{{{(self.find_field(m[1]) or {'id': m[1]})['id']}}}", formula
        )

    def _convert(self, field_id: str, convert: cells.Reader) -> None:
        self._lagging.clear()
        values = {record.id: convert(record) for record in self.records.values()}
        for record_id, value in values.items():
            record = self.records[record_id]
            stored = {key: kept for key, kept in record.cells.items() if key != field_id}
            self.records[record_id] = replace(
                record, cells=stored | ({} if cells.is_empty(value) else {field_id: value})
            )


def _converted(value: Any, type: str) -> Any:
    if type in ("singleLineText", "multilineText"):
        return text(value)
    if type == "number":
        return int(digits[0]) if (digits := re.search(r"-?\d{1,15}", text(value))) else None
    return bool(value) if type == "checkbox" else None
