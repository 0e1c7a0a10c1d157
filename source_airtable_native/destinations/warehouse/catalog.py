"""Which tables of a dataset are ours, and what their columns hold. It is stored within dlt's schema."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from dlt.common.schema import Schema
from dlt.common.schema.normalizers import configured_normalizers
from dlt.common.schema.utils import dlt_id_column, dlt_load_id_column

from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.state.commits import TableSchema
from ...errors import SettingsError
from ...settings.resource_id import RECORDS, ResourceId
from ..tabular.column_sources import ERRORED_SLOT, ColumnSource, column_sources, fixed_scale_kind
from ..tabular.columns import field_id_of
from ..tabular.fields import add_field_columns, note_field_types, take_over_columns
from ..tabular.findings import url_text_fields
from ..tabular.names import free_name
from ..tabular.shape import DELETED_SLOT, OWN_COLUMNS
from ..tabular.table_names import wanted_name
from . import naming
from .table import DIGEST_SLOT, HINT, WarehouseTable, plain_table, storable_stem

log = logging.getLogger(__name__)

SCHEMA_NAME = "airtable"
RESOURCE_NAME = "tables"
FORMAT = 1

_LONGEST_DESCRIPTION = 1000  # BigQuery takes 1,024 characters.


def new_schema() -> Schema:
    """An empty schema that keeps our names, and in which dlt guesses nothing."""
    if configured_normalizers(schema_name=SCHEMA_NAME)["names"] not in (None, naming.__name__):
        raise SettingsError(
            "dlt's setting schema.naming would change the names of our columns, and lose values. Exempt this "
            f"source, by setting SOURCES__AIRTABLE__SCHEMA__NAMING to {naming.__name__}."
        )
    normalizers: Any = {"names": naming.__name__, "json": None}
    schema = Schema(SCHEMA_NAME, normalizers)
    schema.remove_type_detection("iso_timestamp")
    return schema


def warehouse_sources(resource_id: ResourceId, schema: TableSchema | None) -> dict[str, ColumnSource]:
    """The sources of a binding's columns by slot, with the kinds that they have in a warehouse."""
    return {
        source.slot: replace(source, kind=fixed_scale_kind(source.kind, source.type_name))
        for source in column_sources(resource_id, schema)
    }


class Catalog:
    """The tables of one dataset, as they are stored or are about to be."""

    def __init__(self, stored_schema: Json | None, table_format: str | None) -> None:
        """`table_format` is the one for a new dataset."""
        about = stored_schema["settings"].get(HINT, {}) if stored_schema else {}
        if about.get("format", FORMAT) != FORMAT:
            raise SettingsError(
                f"The dataset has format {about['format']}, and this release reads format {FORMAT}. Upgrade "
                "source-airtable-native."
            )
        self.capture: str | None = about.get("capture")
        self.pipelines: list[str] = about.get("pipelines", [])
        """The pipeline that wrote last, and the one before it, in case that load was cut short."""
        self.choices: Json = about.get("choices", {})
        """What chooses the tables and the fields. The state has it too, but is stored only after the rows."""
        self.soft_deletes: bool = about.get("soft_deletes", False)
        self.table_format: str | None = about.get("table_format", table_format)
        definitions = stored_schema["tables"].values() if stored_schema and about else ()
        self.tables = {each["name"]: WarehouseTable.load(each) for each in definitions if HINT in each}
        self.purging: str | None = None
        """The table in which a delete is not soft, for the moment."""
        self._revision: int = about.get("revision", 0)
        self._about = {key: value for key, value in about.items() if key != "revision"}
        self._stored: dict[str, Json] = {}
        self.note_stored(self.tables)

    def of(self, resource_id: ResourceId | None) -> WarehouseTable | None:
        """A binding's table, if it has one."""
        return next((each for each in self.tables.values() if each.resource_id == str(resource_id)), None)

    def of_binding(self, binding: Binding) -> WarehouseTable | None:
        """A binding's table, or the one that it is about to take over."""
        return self.of(binding.id) or self.of(binding.predecessor)

    def audit(self, column_names: Mapping[str, Collection[str]]) -> set[ResourceId]:
        """Notes the tables and columns that are gone, given those that exist. Returns whose they were."""
        damaged = []
        for table in self.tables.values():
            existing = column_names.get(table.name, ())
            table.present = bool(existing)
            table.found_names = set(existing)
            lost = [each.name for each in table.columns.values() if each.name.casefold() not in existing]
            if table.is_rebuilding or table.is_gone or not (lost and table.resource_id):
                continue
            if table.present:
                log.warning("Table %s has lost %s, so it is loaded again.", table.name, ", ".join(lost))
                table.losses += 1
            else:
                log.warning("Table %s is gone, so it is loaded again.", table.name)
                table.generation += 1
                table.is_gone = True
            damaged.append(table)
        return {ResourceId.parse(table.resource_id) for table in damaged}

    def declare(
        self, binding: Binding, schema: TableSchema | None, is_foreign: Callable[[str], bool], now: str
    ) -> bool:
        """Gives a binding its table, and every field a column. True if a field has gained a second."""
        table = self.of(binding.id) or self._add_table(binding, schema, is_foreign)
        table.is_gone = False
        sources = warehouse_sources(binding.id, schema)
        second_slots = []
        if schema:
            second_slots = take_over_columns(
                table, table.rename_slot, sources.values(), schema.field_ids, now
            )
        add_field_columns(table, sources, schema)
        note_field_types(table, sources, retypes_all=False)
        url_texts = url_text_fields(sources.values())
        for slot, column in table.columns.items():
            column.shows_urls = field_id_of(slot) in url_texts
        descriptions = {slot: each.field.description for slot, each in sources.items() if each.field}
        descriptions[""] = schema.description if schema and binding.id.kind == RECORDS else ""
        table.descriptions = {
            slot: text[:_LONGEST_DESCRIPTION] for slot, text in descriptions.items() if text
        }
        return bool(second_slots)

    def changed_tables(self) -> list[WarehouseTable]:
        """The tables that must be created, or whose definitions differ from the stored ones."""
        return [
            table
            for table in self.tables.values()
            if not (table.is_gone or table.is_rebuilding)
            and (not table.present or self._definition(table) != self._stored.get(table.name))
        ]

    def write_to(self, schema: Schema, tables: Iterable[WarehouseTable]) -> None:
        """Puts the catalog into a schema, for a load that writes to `tables`.

        dlt alters only the tables that a load writes to, and only for a schema that it has not stored before.
        So the other tables keep their stored definitions, and a change makes the schema unlike any earlier.
        """
        definitions = self._stored | {table.name: self._definition(table) for table in tables}
        definitions |= {each.name: self._definition(each) for each in self.tables.values() if each.is_gone}
        for name in [name for name, table in schema.tables.items() if HINT in table]:
            del schema.tables[name]
        schema_tables: Json = schema.tables
        for name, definition in definitions.items():
            schema_tables[name] = _for_dlt(definition)
        settings: Any = schema.settings
        about = {
            "format": FORMAT,
            "capture": self.capture,
            "pipelines": self.pipelines,
            "choices": self.choices,
            "soft_deletes": self.soft_deletes,
            "table_format": self.table_format,
        }
        if about != self._about:
            self._about = about
            self.begin_revision()
        settings[HINT] = about | {"revision": self._revision}

    def begin_revision(self) -> None:
        """Makes the next schema that is written unlike every stored one."""
        self._revision += 1

    def note_stored(self, names: Iterable[str]) -> None:
        """Notes that these tables' definitions are stored as they are now."""
        self._stored |= {name: self._definition(self.tables[name]) for name in names}

    def forget(self, name: str) -> None:
        """Leaves a table out from now on."""
        self.tables.pop(name, None)
        self._stored.pop(name, None)

    def _definition(self, table: WarehouseTable) -> Json:
        return table.definition(self.table_format, self.soft_deletes and table.name != self.purging)

    def _add_table(
        self, binding: Binding, schema: TableSchema | None, is_foreign: Callable[[str], bool]
    ) -> WarehouseTable:
        wanted = wanted_name(
            binding, schema.base_name if schema else None, schema.table_name if schema else None
        )

        def is_taken(name: str) -> bool:
            if name in self.tables or not is_foreign(name):
                return name in self.tables
            if wanted.is_chosen:
                raise wanted.taken_error()
            log.warning("`sync` did not create %s, so it leaves it alone and takes another name.", name)
            return True

        name = free_name(
            storable_stem(wanted.stem, wanted.airtable_id), wanted.airtable_id, is_taken, wanted.tail
        )
        errored = {ERRORED_SLOT: "json"} if binding.id.kind == RECORDS else {}
        table = plain_table(name, OWN_COLUMNS | errored | {DELETED_SLOT: "datetime", DIGEST_SLOT: "text"})
        table.resource_id = str(binding.id)
        self.tables[name] = table
        return table


def _for_dlt(definition: Json) -> Json:
    """A copy that dlt may change, with the columns that dlt would add only once it has seen a row."""
    columns = {name: dict(column) for name, column in definition["columns"].items()}
    columns["_dlt_load_id"] = dict(dlt_load_id_column())
    columns["_dlt_id"] = dict(dlt_id_column())
    hints = {
        "resource": RESOURCE_NAME,
        "x-normalizer": {"seen-data": True},
        "x-stage-data-deduplicated": True,
    }
    return definition | hints | {"columns": columns}
