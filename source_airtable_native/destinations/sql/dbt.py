"""Describes a capture's tables as dbt sources."""

import io
import re
from collections import defaultdict

from ruamel.yaml import YAML

from ...airtable.responses import Json
from ...settings.resource_id import ResourceId
from ..tabular.names import snake_case
from .capture_tables import CaptureTables
from .catalog import CatalogRow, catalog_rows
from .database import Database
from .formats import bookkeeping_table, require_current_format
from .losses import look_for_tables
from .owned_table import HISTORY_PART, OWN_PART, OwnedTable

_FRESHNESS = {"warn_after": {"count": 12, "period": "hour"}, "error_after": {"count": 48, "period": "hour"}}


def sources_yaml(database: Database, capture: str) -> str:
    """The text of a `sources.yml`, with a source for each schema. It needs an open transaction."""
    require_current_format(database)
    tables = CaptureTables(database, capture)
    look_for_tables(database, tables.loaded)
    by_schema = defaultdict[str, list[Json]](list)
    for table in tables.loaded:
        if table.present:
            by_schema[table.schema].append(_describe_table(table, tables))
    sources = [
        {
            "name": _source_name(database, schema),
            "schema": schema,
            "quoting": {"schema": True, "identifier": True},
            "tables": described,
        }
        for schema, described in by_schema.items()
    ]
    yaml = YAML()
    yaml.version = (1, 1)  # dbt reads this version, in which a bare `no` or `on` is not text.
    yaml.representer.ignore_aliases = lambda _: True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 10_000
    text = io.StringIO()
    yaml.dump({"version": 2, "sources": sources}, text)
    return text.getvalue().partition("---\n")[2]


def _source_name(database: Database, schema: str) -> str:
    return "airtable" if schema == database.home else f"airtable_{snake_case(schema)}"


def _describe_table(table: OwnedTable, tables: CaptureTables) -> Json:
    rows = catalog_rows(table)
    origin = "/".join(filter(None, (rows[0].base_name, rows[0].table_name))) or str(table.resource_id)
    description = rows[0].table_description or f"{origin} in Airtable."
    if table.part == HISTORY_PART:
        description = f"Every version of the records of {origin}."
    elif table.part != OWN_PART:
        description = f"The items of {rows[0].field_name or 'a deleted field'} in {origin}."
    last_success = (
        f"select last_success from {bookkeeping_table(table.database, 'status')} "
        f"where capture = {_sql_text(table.capture)} and resource_id = {_sql_text(str(table.resource_id))}"
    )
    return {
        "name": table.name,
        "description": _without_jinja(description),
        "config": {"loaded_at_query": _without_jinja(last_success), "freshness": _FRESHNESS},
        "columns": [_describe_column(row, table, tables) for row in rows],
    }


def _describe_column(row: CatalogRow, table: OwnedTable, tables: CaptureTables) -> Json:
    column: Json = {"name": row.sql_column, "quote": True}
    if row.slot == row.field_id and row.field_name:
        column["description"] = _without_jinja(row.description or f"The field {row.field_name}.")
    target = tables.own(ResourceId(row.base_id or "", row.linked_table_id or ""))
    if row.slot == "id" and table.part == OWN_PART:
        column["data_tests"] = ["unique", "not_null"]
    elif row.slot == "record_id":
        column["data_tests"] = ["not_null", _relationship(tables.of(table.resource_id).own, "error")]
    elif target and target.present and table.part != HISTORY_PART and _holds_one_id(row, table):
        # The other table may be filtered, or be synced a moment later.
        column["data_tests"] = [_relationship(target, "warn")]
    return column


def _holds_one_id(row: CatalogRow, table: OwnedTable) -> bool:
    return row.slot == ".linked_id" or table.columns[row.slot].is_indexed


def _relationship(target: OwnedTable, severity: str) -> Json:
    source = f"source('{_source_name(target.database, target.schema)}', '{target.name}')"
    return {"relationships": {"arguments": {"to": source, "field": "id"}, "config": {"severity": severity}}}


def _sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _without_jinja(text: str) -> str:
    """dbt runs what stands in braces, so a brace that would open something is spelled out."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
