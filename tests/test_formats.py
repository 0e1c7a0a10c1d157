"""What a release stored opens, whole, in every later one. The samples in formats/ are never rewritten."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import source_airtable_native as airtable
from source_airtable_native.destinations.sql import migration
from source_airtable_native.sandbox import TOKEN

from .harness.host import Killed
from .harness.process import documents
from .harness.story import PLAIN, START, body, is_read, rows
from .harness.sync_host import query

SAMPLES = Path(__file__).parent / "formats"


@pytest.fixture
def table(served):
    """The base that the samples were captured from, with `--once`."""
    served.frozen_at = START
    fields = PLAIN | {"Share": {"type": "formula", "formula": "6 / {Qty}"}, "Salary": "number"}
    table = served.base.add_table("Items", fields)
    table.create_many(rows(3))
    served.catalog({"name": "Shop/Items", "exclude_fields": ["Salary"]})
    return table


def change(served, table):
    """Only the stored pins and digests can make sense of this. Returns the deleted record."""
    served.sandbox.tokens[TOKEN].scopes.remove("webhook:manage")  # So every record is compared.
    table.rename("Things")
    table.change_field("Salary", name="Pay")
    table.delete(deleted := list(table.records)[-1])
    return deleted


def test_state_format_1(served, table):
    shutil.copy(SAMPLES / "state-1.json", served.folder / "state.json")
    deleted = change(served, table)

    sent = documents(served.run("capture", "--once", "--state", "state.json").stdout)

    assert sent == [{"id": deleted, "fields": {}, "_meta": {"op": "d"}}]


def test_sql_format_1(served, table):
    with closing(sqlite3.connect(served.folder / "airtable.db")) as connection:
        connection.executescript((SAMPLES / "sqlite-1.sql").read_text())
    deleted = change(served, table)

    # The record with an errored cell is written again, for `_errored_fields`.
    assert "0 added, 1 changed, 1 deleted" in served.run("sync", "--once").stdout

    url = f"sqlite:///{served.folder}/airtable.db"
    assert query(url, "SELECT qty, share FROM shop__items ORDER BY qty") == [
        {"qty": 0, "share": None},
        {"qty": 1, "share": 6},
    ]
    assert query(url, "SELECT id FROM shop__items__history WHERE _valid_to IS NOT NULL") == [{"id": deleted}]


def worn_base(served, sync):
    """The story of the `worn` samples, in which `sync` was `sync --once` with every option."""
    served.frozen_at = START
    served.sandbox.tokens[TOKEN].scopes.remove("webhook:manage")
    served.catalog(autoDiscover={"addNewBindings": True})
    fields = {"Name": "singleLineText", "Code": "singleLineText", "Status": "singleLineText", "User": "email"}
    fields |= {"Qty": "number", "Done": "checkbox", "Tags": "multipleSelects", "Total": "formula"}
    fields |= {"Share": {"type": "formula", "formula": "6 / {Qty}"}, "Modified": "lastModifiedTime"}
    table = served.base.add_table("Items", fields)
    table.add_field("Label", "formula", formula='"Paid"', isValid=False, result=None)
    table.add_field("Parent", "multipleRecordLinks", linkedTableId=table.id, prefersSingleRecordLink=True)
    first = table.create({"Code": "x7", "Status": "Old", "Qty": 0, "Tags": ["a", "b"], "Total": [12.5]})
    second, gone = table.create_many([{"Code": "8", "Qty": 2, "Total": 3, "Parent": [first]}, {"Qty": 3}])
    sync()
    served.frozen_at += 86400
    table.change_field("Code", type="number")
    table.change_field("Label", isValid=True, result={"type": "singleLineText"})
    table.delete_field("Status")
    table.update(second, {table.add_field("Status"): "New"})
    table.delete(gone)
    sync()
    served.frozen_at += 86400
    return table


@pytest.fixture
def worn(served, database):
    """A database that release 0.1 wrote, with columns that it left empty or as JSON."""
    table = worn_base(served, sync=lambda: None)
    served.env["SYNC_URL"] = database
    if database.startswith("sqlite"):
        with closing(sqlite3.connect(served.folder / "airtable.db")) as connection:
            connection.executescript((SAMPLES / "sqlite-1-worn.sql").read_text())
    else:
        query(database, (SAMPLES / "postgres-1-worn.sql").read_text())
    # The nightly scan is not due, so that what the upgrade itself reads shows.
    served.catalog({"name": "Shop/Items", "schedule": "0 0 29 2 *"})
    return table


def test_an_upgrade_repairs_the_columns_without_a_scan_or_a_new_version(served, database, worn):
    versions = query(database, "SELECT id, _valid_from, _valid_to FROM shop__items__history ORDER BY 1, 2")
    served.run("status")
    served.run("export", "out")
    assert "Run `sync --once` to upgrade" in served.run("verify", code=2).stderr
    served.sandbox.calls.clear()

    served.run("sync", "--once")

    assert all("filterByFormula" in body(call) for call in served.sandbox.calls if is_read(call))
    assert versions == query(
        database, "SELECT id, _valid_from, _valid_to FROM shop__items__history ORDER BY 1, 2"
    )
    first, second, gone = query(database, "SELECT * FROM shop__items ORDER BY qty")
    assert (first["code"], first["label"], first["total"], first["_errored_fields"]) == (
        7,
        "Paid",
        12.5,
        '["share"]',
    )
    assert [value for name, value in second.items() if name.startswith("status")] == ["New", "New"]
    assert json.loads(second["parent"]) == [first["id"]] and gone["_deleted_at"] and "user" in first
    oldest = query(
        database, f"SELECT * FROM shop__items__history WHERE id = '{first['id']}' ORDER BY _valid_from"
    )[0]
    assert (oldest["code__text"], oldest["status"]) == ("x7", "Old")
    assert len(query(database, "SELECT value FROM shop__items__tags")) == 2
    served.run("verify")

    worn.add_field("Flag", "checkbox")
    served.run("sync", "--once", "--resync", "Shop/Items", "--retype-columns")
    assert len(query(database, "SELECT id FROM shop__items__history")) == len(versions)
    assert query(database, "SELECT parent FROM shop__items WHERE qty = 2") == [{"parent": first["id"]}]
    assert query(database, "SELECT DISTINCT kind FROM _airtable_catalog WHERE sql_column = 'qty'") == [
        {"kind": "decimal"}
    ]
    served.run("verify")


def test_a_kill_during_the_upgrade_leaves_the_old_format_whole(served, database, worn, monkeypatch):
    before = query(database, "SELECT * FROM shop__items ORDER BY id")

    def die(database):
        database.execute("SELECT 1")  # What has been queued reaches the server.
        raise Killed

    monkeypatch.setattr(migration, "_fetch_errored_records", die)
    with pytest.raises(Killed):
        airtable.sync(to=database, catalog=served.folder / "acmeCapture.yaml")

    assert query(database, "SELECT version FROM _airtable_format") == [{"version": 1}]
    assert query(database, "SELECT * FROM shop__items ORDER BY id") == before
    served.run("sync", "--once")
    served.run("verify")
