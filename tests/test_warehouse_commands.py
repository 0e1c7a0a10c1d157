"""Warehouses through the commands and through a user's own pipeline, and Parquet files."""

import json
import re
import socket
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from source_airtable_native.sandbox import TOKEN
from source_airtable_native.sandbox.sample import add_sample

from .harness.servers import serving
from .harness.story import PLAIN, rows
from .harness.warehouses import DuckDb

LAKE = "duckdb:///lake.duckdb"
MANUAL = (Path(__file__).parent.parent / "docs/warehouses.md").read_text()


@pytest.fixture
def shop(served):
    served.env["AIRTABLE_TOKEN"] = TOKEN
    served.items = served.base.add_table("Items", PLAIN)
    served.items.create_many(rows(3))
    served.lake = DuckDb(served.folder)
    return served


def run_program(served, program):
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=served.folder, env=served.env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def test_the_commands_work_on_duckdb_and_send_no_telemetry(shop):
    add_sample(shop.sandbox, orders=20)
    reports = []
    del shop.env["RUNTIME__DLTHUB_TELEMETRY"]

    with serving(lambda connection: reports.append(connection.recv(100))) as port:
        shop.env["RUNTIME__DLTHUB_TELEMETRY_ENDPOINT"] = f"http://127.0.0.1:{port}"
        synced = shop.run("sync", "--once", "--table", "Roastery/*", "--to", LAKE)
        status = json.loads(shop.run("status", "--from", LAKE, "--json", "--max-age", "1h").stdout)
        proof = json.loads(shop.run("verify", "--from", LAKE, "--json").stdout)
        shop.run("export", "out", "--from", LAKE)

    assert reports == [] and "dlt" not in synced.stderr
    assert len(shop.lake.rows("roastery__orders")) == 20 and "shop__items" not in shop.lake.tables()
    assert proof["equal"] and len(proof["tables"]) == len(status["bindings"]) > 1
    assert len((shop.folder / "out/roastery__orders.csv").read_text().splitlines()) == 21


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--to", LAKE, "--history"], 2, "are for SQLite and PostgreSQL"),
        (["--to", LAKE, "--purge-excluded"], 2, "drop the table instead"),
        (["--to", LAKE, "--schema", "a_{base}"], 2, "names one dataset"),
        (["--to", "duckdb:///airtable.duckdb"], 2, "Name the file otherwise"),
        (["--to", "duckdb://lake.duckdb"], 2, "DuckDB needs a file"),
        (["--to", "duckdb:///nowhere/lake.duckdb"], 2, "There is no folder"),
        (["--to", "dlt:snowflak"], 2, "dlt has no destination snowflak"),
        (["--to", "dlt:delta"], 2, "DESTINATION__FILESYSTEM__"),
        (["--to", "dlt:dummy"], 2, "cannot merge rows"),
        (["--to", "dlt:snowflake://kit:hunter2@account"], 2, "Write only a name"),
        (["--to", "mysql://kit:hunter2? x@127.0.0.1:{port}"], 75, "Connection refused"),
        (["--to", "mysql://kit:hunter2@127.0.0.1:{port}"], 75, "Connection refused"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(shop, arguments, code, message):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = [each.replace("{port}", str(closed.getsockname()[1])) for each in arguments]
        said = shop.run("sync", "--once", *words, code=code).stderr

    assert message in said and "hunter2" not in said and shop.sandbox.calls == []


def test_reading_a_warehouse_that_does_not_exist_creates_none(shop):
    for command in (["status"], ["verify", "--repair"], ["export", "out"]):
        assert "run `sync` first" in shop.run(*command, "--from", LAKE, code=2).stderr
    assert not shop.lake.path.exists()


def test_the_manuals_pipeline_is_incremental_with_a_wiped_working_folder(shop):
    orders = add_sample(shop.sandbox, orders=250).table("Orders")
    example = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    shop.env["DLT_DATA_DIR"] = str(shop.folder / "first")
    run_program(shop, example)
    edited, deleted, *_ = orders.records
    orders.update(edited, {"Note": "Edited"})
    orders.delete(deleted)
    shop.sandbox.calls.clear()

    shop.env["DLT_DATA_DIR"] = str(shop.folder / "second")
    run_program(shop, example)

    stored = {row["id"]: row["note"] for row in shop.lake.rows("roastery__orders")}
    assert stored.keys() == orders.records.keys() and stored[edited] == "Edited"
    assert sum(orders.id in call.path for call in shop.sandbox.calls) <= 2
    shop.run("verify", "--from", LAKE)


def test_one_pipeline_object_follows_a_retype_beside_another_source(shop):
    program = """
import dlt, urllib.request
from source_airtable_native.dlt import airtable_source
pipeline = dlt.pipeline("mine", destination=dlt.destinations.duckdb("lake.duckdb"), dataset_name="Airtable")
pipeline.run([{"a": 1}], table_name="other")
for _ in range(2):
    pipeline.run(airtable_source(soft_deletes=True))
    print("loaded", flush=True)
    input()
"""
    shop.env["DLT_DATA_DIR"] = str(shop.folder / "dlt")
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=shop.folder, env=shop.env, text=True, **pipes
    ) as user:
        assert user.stdout.readline() == "loaded\n"
        shop.items.change_field("Qty", type="singleLineText")
        shop.items.delete(list(shop.items.records)[-1])
        user.communicate("\n\n")

    assert user.returncode == 0 and len(shop.lake.rows("other")) == 1
    stored = sorted((row["qty"], bool(row["_deleted_at"])) for row in shop.lake.rows("shop__items"))
    assert stored == [("0", False), ("1", False), ("2", True)]


def test_uses_of_the_source_that_would_lose_rows_are_refused(shop):
    program = """
import dlt, os, pytest
from dlt.pipeline.helpers import pipeline_drop
from source_airtable_native.dlt import airtable_source as source
pipeline = dlt.pipeline("mine", destination=dlt.destinations.duckdb("lake.duckdb"), dataset_name="airtable")
pipeline.run(source())
for options in ({"write_disposition": "replace"}, {"write_disposition": "append"}, {"refresh": "drop_data"}):
    with pytest.raises(Exception, match="must be merged"):
        pipeline.run(source(), **options)
with pytest.raises(Exception, match="must be loaded first"):
    pipeline.run([source(), source()])
pipeline.extract(source())
with pytest.raises(Exception, match="must be loaded first"):
    pipeline.extract(source())
pipeline.run()
pipeline_drop(pipeline, resources="tables")()
os.environ["SCHEMA__NAMING"] = "snake_case"
with pytest.raises(Exception, match="schema.naming") as refusal:
    pipeline.run(source())
os.environ["SOURCES__AIRTABLE__SCHEMA__NAMING"] = str(refusal.value).split()[-1].rstrip(".")
pipeline.run(source())
"""
    shop.env["DLT_DATA_DIR"] = str(shop.folder / "dlt")

    run_program(shop, program)

    assert len(shop.lake.rows("shop__items")) == 3


def test_a_first_load_that_was_cut_short_remembers_its_exclusions(shop):
    program = """
import dlt, os
from dlt.destinations.impl.duckdb.duck import DuckDbClient
from source_airtable_native.dlt import airtable_source
DuckDbClient.complete_load = lambda *_: os._exit(0)
pipeline = dlt.pipeline("mine", destination=dlt.destinations.duckdb("lake.duckdb"), dataset_name="airtable")
pipeline.run(airtable_source(exclude_field="Shop/Items/Qty"))
"""
    shop.env["DLT_DATA_DIR"] = str(shop.folder / "dlt")
    run_program(shop, program)
    (shop.folder / "airtable-dlt-killed").mkdir()
    (shop.folder / "airtable-dlt-killed.lock").touch()

    shop.run("sync", "--once", "--to", LAKE)

    assert len(shop.lake.rows("shop__items")) == 3 and "qty" not in shop.lake.types("shop__items")
    assert not list(shop.folder.glob("airtable-dlt-*"))


def test_parquet_files_are_typed(shop, database):
    import pyarrow.parquet

    fields = {"Price": "currency", "Share": "percent", "Done": "checkbox", "Day": "date", "At": "dateTime"}
    table = shop.base.add_table("Typed", {"Name": "singleLineText", "Tags": "multipleSelects"} | fields)
    cells = {
        "Price": 0.1,
        "Share": 1 / 3,
        "Done": True,
        "Day": "2026-03-14",
        "At": "2026-01-05T10:00:07.123Z",
    }
    usual = table.create({"Name": "=1", "Tags": ["a"], **cells})
    long = table.create({"Price": 1 / 3})
    shop.base.add_table("Empty", PLAIN)
    shop.run("sync", "--once", "--to", database, "--history", "--child-tables")

    shop.run("export", "out", "--from", database, "--format", "parquet")

    by_id = {
        row["id"]: row
        for row in pyarrow.parquet.read_table(shop.folder / "out/shop__typed.parquet").to_pylist()
    }
    assert [
        by_id[usual][name] for name in ("name", "tags", "price", "share", "done", "day", "at", "price__json")
    ] == [
        *("=1", '["a"]', Decimal("0.1"), 1 / 3, True, date(2026, 3, 14)),
        *(datetime(2026, 1, 5, 10, 0, 7, 123000, UTC), None),
    ]
    assert (by_id[long]["price"], by_id[long]["price__json"]) == (Decimal("0.333333333"), repr(1 / 3))
    assert (
        str(pyarrow.parquet.read_schema(shop.folder / "out/shop__empty.parquet").field("qty").type)
        == "double"
    )
    assert pyarrow.parquet.read_table(shop.folder / "out/shop__typed__history.parquet").num_rows == 2


def test_bom_marks_a_csv_file_for_excel(shop):
    shop.run("sync", "--once")

    shop.run("export", "plain")
    shop.run("export", "marked", "--bom")

    plain, marked = ((shop.folder / name / "shop__items.csv").read_bytes() for name in ("plain", "marked"))
    assert marked == b"\xef\xbb\xbf" + plain


@pytest.mark.parametrize(
    ("library", "command", "extra"),
    [
        ("dlt", f"sync --to {LAKE}", "all"),
        ("dlt", "verify --from dlt:delta", "dlt"),
        ("pymysql", "sync --to mysql://127.0.0.1:9", "dlt"),
        ("pyarrow", "export out --format parquet", "all"),
        ("aiohttp", "sync --metrics 127.0.0.1:9", "service"),
    ],
)
def test_a_missing_extra_is_named_with_the_command_that_adds_it(shop, library, command, extra):
    program = f"import sys; sys.modules['{library}'] = None\n"
    program += "from source_airtable_native.__main__ import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, *command.split()],
        cwd=shop.folder,
        env=shop.env,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 2 and f'pip install "source-airtable-native[{extra}]"' in result.stderr
