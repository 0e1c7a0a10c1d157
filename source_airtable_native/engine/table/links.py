"""Finds the records of other tables whose lookups and rollups follow a changed record."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ...airtable.responses import Json
from ...airtable.schema import Schema
from ...settings.filters import reads_clock
from ...settings.resource_id import ResourceId
from ..privacy.derivation import Derivation
from ..state.ledger import Ledger, Update
from .documents import was_edited


@dataclass(frozen=True)
class Dependent:
    """A table that computes something from another's records, through one link."""

    table_id: str
    link_id: str
    """The source table's end of the link, whose cell names the records to fetch."""
    source_ids: frozenset[str]
    """The source table's fields that it reads."""
    reads_computed: bool
    """Whether it reads a computed field that can change without an edit, and not just with the clock."""


@dataclass(frozen=True)
class BaseLinks:
    """How the computed fields of one base depend on other records, and on the clock."""

    dependents: Mapping[str, list[Dependent]]
    """By the source table's id."""
    clock_fields: frozenset[str]
    """The ids of the fields that change as time passes."""


def analyze_links(schema: Schema) -> BaseLinks:
    """Reads the dependencies out of a base's schema."""
    fields_by_table = {table.id: table.fields() for table in schema.values()}
    fields = {field.id: field for table_fields in fields_by_table.values() for field in table_fields}
    clocks = {id: id for id, field in fields.items() if reads_clock(str(field.options.get("formula") or ""))}
    following_clocks = Derivation(schema).reach(clocks) if clocks else {}
    clock_fields = frozenset(clocks).union(form.id for form in following_clocks if form.of == "value")

    dependents = defaultdict[str, list[Dependent]](list)
    for table_id, table_fields in fields_by_table.items():
        sources = defaultdict[str, list[str]](list)
        for field in table_fields:
            if link_id := field.options.get("recordLinkFieldId"):
                sources[link_id] += [field.options.get("fieldIdInLinkedTable") or "", *field.condition_inputs]
        for link_id, source_ids in sources.items():
            options = fields[link_id].options if link_id in fields else {}
            if options.get("inverseLinkFieldId"):
                reads_computed = any(
                    id in fields and fields[id].computed and id not in clock_fields for id in source_ids
                )
                dependent = Dependent(
                    table_id, options["inverseLinkFieldId"], frozenset(source_ids), reads_computed
                )
                dependents[options.get("linkedTableId", "")].append(dependent)
    return BaseLinks(dependents, clock_fields)


class Links:
    """Passes the news of changed records from one table of a capture to the others."""

    def __init__(self, notify: Callable[[ResourceId, set[str]], None]) -> None:
        """`notify` is given a table, and the ids of its records that should be fetched."""
        self._notify = notify
        self._latest: dict[str, tuple[Schema, BaseLinks]] = {}

    def of_base(self, base_id: str, schema: Schema) -> BaseLinks:
        """The dependencies in a base that has this schema."""
        latest = self._latest.get(base_id)
        links = (
            latest[1] if latest and (latest[0] is schema or latest[0] == schema) else analyze_links(schema)
        )
        self._latest[base_id] = schema, links
        return links

    def announce(
        self,
        ledger: Ledger,
        records: list[Json],
        updates: dict[str, Update],
        changed_fields: Mapping[str, frozenset[str]],
    ) -> None:
        """Tells the dependent tables of updates that the ledger is about to send.

        `changed_fields` has the ids of the fields that have changed, for the records where that is known.
        """
        source = ledger.binding.id
        _, links = self._latest[source.base_id]
        for dependent in links.dependents.get(source.table_id, ()):
            linked_ids: set[str] = set()
            for record in records:
                update = updates.get(record["id"])
                cell = record["fields"].get(dependent.link_id)
                if not update or not isinstance(cell, list):
                    continue
                if record["id"] in changed_fields and changed_fields[record["id"]].isdisjoint(
                    dependent.source_ids
                ):
                    continue
                if dependent.reads_computed or was_edited(ledger.digests.get(record["id"]), update[1]):
                    linked_ids.update(
                        item for item in cell if isinstance(item, str) and item.startswith("rec")
                    )
            if linked_ids:
                self._notify(replace(source, table_id=dependent.table_id), linked_ids)
