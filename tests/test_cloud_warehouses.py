"""What can be checked of Snowflake and BigQuery without them: names, types, and the SQL that dlt would run.

dlt's clients are made with invented credentials, and are never connected.
"""

import json
import re

import dlt
import pytest
import sqlglot
from dlt.destinations.sql_jobs import SqlMergeFollowupJob

from source_airtable_native.airtable.schema import Table
from source_airtable_native.destinations.warehouse.catalog import Catalog, new_schema
from source_airtable_native.destinations.warehouse.cursors import Cursors
from source_airtable_native.destinations.warehouse.reading import select_statement
from source_airtable_native.engine.bindings import Binding
from source_airtable_native.engine.state.commits import TableSchema
from source_airtable_native.settings.models import Resource
from source_airtable_native.settings.resource_id import ResourceId

FIELDS = {
    "Name": "singleLineText",
    "Price": "currency",
    "Margin %": "percent",
    "Stars": "rating",
    "Done": "checkbox",
    "2024 Plan": "date",
    "Order": "dateTime",
    "Größe": "multipleSelects",
    "Very long " * 20: "number",
}
KEY = {"project_id": "none", "client_email": "none@example.com", "private_key": "none"}
LOGIN = {"host": "none", "database": "none", "username": "none", "password": "none"}
WAREHOUSES = {
    "snowflake": (
        lambda: dlt.destinations.snowflake(LOGIN),
        [
            "VARCHAR",
            "NUMBER(38,9)",
            "FLOAT",
            "NUMBER(19,0)",
            "BOOLEAN",
            "DATE",
            "TIMESTAMP_LTZ",
            "VARIANT",
            "FLOAT",
        ],
    ),
    "bigquery": (
        lambda: dlt.destinations.bigquery(KEY),
        ["STRING", "NUMERIC(38,9)", "FLOAT64", "INT64", "BOOL", "DATE", "TIMESTAMP", "JSON", "FLOAT64"],
    ),
}


@pytest.mark.parametrize("name", WAREHOUSES)
def test_names_types_and_sql_suit_the_warehouse(story, tmp_path, name):
    make_destination, expected_types = WAREHOUSES[name]
    source = story.table(FIELDS)
    source.field("Name")["description"] = 'It\'s "quoted"; with a \\ and\na line.'
    fields = {field.id: field for field in Table.of(story.base.id, source.definition()).fields()}
    binding = Binding(ResourceId(story.base.id, source.id), Resource(name="Items"), 0, source.id, "")
    catalog = Catalog(None, None)
    catalog.declare(
        binding, TableSchema("Shop", "Items", fields, frozenset(fields), False), lambda _: False, ""
    )
    table = catalog.of(binding.id)
    pipeline = dlt.pipeline("check", str(tmp_path), destination=make_destination(), dataset_name="airtable")
    client = pipeline.destination_client()
    client.schema = new_schema()
    catalog.write_to(client.schema, [table])

    client.verify_schema(only_tables=[table.name])
    prepared = client.prepare_load_table(table.name)
    columns = [prepared["columns"][table.columns[field_id].name] for field_id in fields]
    assert [client.type_mapper.to_destination_type(each, prepared) for each in columns] == expected_types
    for column_name in prepared["columns"]:
        assert client.schema.naming.normalize_path(column_name) == column_name
        assert re.fullmatch(r"[^\W\d]\w*", column_name)
        assert len(column_name) <= client.capabilities.max_column_identifier_length
    statements = [
        *client._get_table_update_sql(table.name, list(prepared["columns"].values()), False),
        *SqlMergeFollowupJob.generate_sql([prepared], client.sql_client),
        select_statement(client.sql_client, table.name, ["id", "_digest"], 2).replace("%s", "'rec'"),
    ]
    parsed = [sqlglot.parse_one(sql, dialect=name) for sql in statements]
    assert [each.key for each in parsed if each.key != "comment"] == ["create", "delete", "insert", "select"]
    assert ('"SHOP__ITEMS"' if name == "snowflake" else "`shop__items`") in statements[-1]


def test_a_state_that_would_not_fit_asks_for_a_scan_instead(story):
    ids = [story.sandbox.world.new_id("rec") for _ in range(9000)]
    entries = {"small": {"fingerprint": "a", "linked": ids[:3]}, "large": {"fingerprint": "b", "again": ids}}
    cursors = Cursors({"state": {"airtable": {"bindings": entries}}})

    assert Cursors(cursors.dump(65_535)).entries == {"small": entries["small"], "large": {}}
    assert Cursors(cursors.dump(2**24)).entries == entries
    assert len(json.dumps(cursors.dump(65_535))) < 1000
