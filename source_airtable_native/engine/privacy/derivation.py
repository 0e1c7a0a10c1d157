"""Finds the fields of a base whose cells can reveal other fields."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ...airtable.schema import Field, Schema

_LINK = "multipleRecordLinks"
_LOOKUPS = ("multipleLookupValues", "lookup")
_THROUGH_A_LINK = ("count", "rollup", *_LOOKUPS)
_FROM_OWN_RECORD = ("formula", "aiText", "button")


class Form(NamedTuple):
    """Something that can hold a private value.

    A field's `value` is its JSON cell, and its `text` is what Airtable displays and what formulas read.
    They differ for a link, whose value is record ids and whose text is the linked records' primary field.
    A `table` stands for any of its fields, and the `base` for any field at all.
    """

    of: Literal["value", "text", "table", "base"]
    id: str = ""


class Derivation:
    """Which forms of a base are computed from which."""

    def __init__(self, tables: Schema) -> None:
        fields_by_table = {table.id: table.fields() for table in tables.values()}
        self.fields = {field.id: field for fields in fields_by_table.values() for field in fields}
        self._primary_fields = {
            table.id: table.definition().get("primaryFieldId") for table in tables.values()
        }
        self._readers = defaultdict[Form, list[Form]](list)
        for table_id, fields in fields_by_table.items():
            links = [field for field in fields if field.type == _LINK]
            self._readers[Form("table", table_id)].append(Form("base"))
            for field in fields:
                value = Form("value", field.id)
                text = Form("text", field.id)
                self._readers[value].append(text)
                self._readers[text].append(Form("table", table_id))
                for source in self._value_sources(field, table_id, links):
                    self._readers[source].append(value)
                for source in self._text_sources(field):
                    self._readers[source].append(text)

    def reach(self, origins: Mapping[str, str]) -> dict[Form, str]:
        """Every form that is computed from the fields in `origins`, with the origin of the nearest one."""
        reached: dict[Form, str] = {}
        queue = deque((Form("value", field_id), origin) for field_id, origin in origins.items())
        while queue:
            form, origin = queue.popleft()
            for reader in self._readers.get(form, ()):
                # A field without named inputs can read its whole table, but it does not reveal itself.
                if reader not in reached and reader != Form("value", origin):
                    reached[reader] = origin
                    queue.append((reader, origin))
        return reached

    def _value_sources(self, field: Field, table_id: str, links: list[Field]) -> Iterator[Form]:
        link_id = field.options.get("recordLinkFieldId")
        for input_id in field.inputs:
            # A lookup copies values, and a link only chooses the records. All else reads its inputs as text.
            is_looked_up = field.type in _LOOKUPS and input_id not in field.condition_inputs
            is_copied = is_looked_up or input_id == link_id
            yield Form("value" if is_copied else "text", input_id)
        if field.broken:
            return

        # Where the schema does not name the inputs, they can be anything that the field could read.
        if field.type in _THROUGH_A_LINK:
            for link in [link for link in links if link.id == link_id] or links:
                yield Form("value", link.id)
                if field.type != "count" and not field.options.get("fieldIdInLinkedTable"):
                    target = link.options.get("linkedTableId")
                    yield Form("table", target) if target else Form("base")
            return
        may_read_own_record = field.type in _FROM_OWN_RECORD or not field.has_known_type
        if may_read_own_record and field.options.get("referencedFieldIds") is None:
            yield Form("table", table_id)

    def _text_sources(self, field: Field) -> Iterator[Form]:
        if field.type == _LINK:
            target = field.options.get("linkedTableId")
            for table_id in [target] if target else self._primary_fields:
                if primary_id := self._primary_fields.get(table_id):
                    yield Form("text", primary_id)
        elif field.type in _LOOKUPS and (looked_up := field.options.get("fieldIdInLinkedTable")):
            yield Form("text", looked_up)
