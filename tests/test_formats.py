"""What a release stored opens, whole, in every later one. The samples in formats/ are never rewritten."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from source_airtable_native.sandbox import TOKEN

from .harness.process import documents
from .harness.story import PLAIN, START, rows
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

    assert "0 added, 0 changed, 1 deleted" in served.run("sync", "--once").stdout

    url = f"sqlite:///{served.folder}/airtable.db"
    assert query(url, "SELECT qty, share FROM shop__items ORDER BY qty") == [
        {"qty": 0, "share": None},
        {"qty": 1, "share": 6},
    ]
    assert query(url, "SELECT id FROM shop__items__history WHERE _valid_to IS NOT NULL") == [{"id": deleted}]
