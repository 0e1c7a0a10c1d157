"""Times `sync` into DuckDB, beside a plain dlt pipeline. Run it as: python -m benchmarks.warehouses [NAME ...]"""

import random
import sys

from source_airtable_native.sandbox import TOKEN
from tests.harness.warehouses import DuckDb

from .rig import add_table, airtable, bind, measure, ours

SYNC = ("sync", "--once", "--to", "duckdb:///lake.duckdb")

_PLAIN_PIPELINE = """
import os, sys
os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": os.getcwd()}
import dlt, pyairtable
api = pyairtable.Api(sys.argv[1], endpoint_url=sys.argv[2])
resources = [
    dlt.resource(api.table(*name.split("/")).iterate(), name=name, write_disposition="replace")
    for name in sys.argv[3:]
]
dlt.pipeline("plain", destination="duckdb").run(resources, loader_file_format="parquet")
"""

_OWN_PIPELINE = """
import os
os.environ["DLT_DATA_DIR"] = os.getcwd()
import dlt
from source_airtable_native.dlt import airtable_source
dlt.pipeline("own", destination="duckdb").run(airtable_source(), loader_file_format="parquet")
"""


def plain(served, tables):
    names = [f"{table.base.id}/{table.id}" for table in tables]
    return measure(served, [sys.executable, "-c", _PLAIN_PIPELINE, TOKEN, served.url, *names])


def edit_ten(table):
    for record_id in random.Random(1).sample(table.sorted_ids(), 10):
        table.update(record_id, {"Name": "Edited"})


def first_load():
    with airtable(0.6) as served:
        bases = [served.sandbox.add_base(f"Base {number}") for number in range(10)]
        tables = [add_table(base, 1500, f"Table {number}") for base in bases for number in range(4)]
        bind(served, tables)
        run = ours(served, *SYNC)
        assert DuckDb(served.folder).sql("SELECT count(*) AS n FROM base_9__table_3") == [{"n": 1500}]
        idle = ours(served, *SYNC)
        source = measure(served, [sys.executable, "-c", _OWN_PIPELINE])
        print(
            f"  sync {run.seconds:.1f} s, {run.cpu:.1f} s of CPU; idle {idle.seconds:.1f} s; airtable_source {source.seconds:.1f} s"
        )
        theirs = plain(served, tables)
    print(
        f"Ten bases of four tables of 1,500 at 0.6 s: sync {theirs.seconds / run.seconds:.1f} times and airtable_source "
        f"{theirs.seconds / source.seconds:.1f} times as fast as the plain pipeline ({theirs.seconds:.0f} s)"
    )


def later_run():
    with airtable() as served:
        table = add_table(served.base, 20_000)
        bind(served, [table])
        ours(served, *SYNC)
        edit_ten(table)
        run = ours(served, *SYNC)
        calls = len(served.sandbox.calls)
        assert DuckDb(served.folder).sql("SELECT count(*) AS n FROM shop__table WHERE name = 'Edited'") == [
            {"n": 10}
        ]
        plain(served, [table])
        print(
            f"10 changes among 20,000 records: {calls} calls in {run.seconds:.1f} s, against {len(served.sandbox.calls)}"
        )


def large():
    for size in (100_000, 1_000_000):
        with airtable() as served:
            table = add_table(served.base, size)
            bind(served, [table])
            run = ours(served, *SYNC)
            assert DuckDb(served.folder).sql("SELECT count(*) AS n FROM shop__table") == [{"n": size}]
            idle = ours(served, *SYNC)
            edit_ten(table)
            later = ours(served, *SYNC)
            export = ours(served, "export", "out", "--format", "parquet", "--from", SYNC[-1])
        print(
            f"Limits off, {size:,} records: {size / run.seconds:,.0f}/s, {run.megabytes:.0f} MB; idle {idle.seconds:.1f} s, "
            f"{idle.megabytes:.0f} MB; 10 changes {later.seconds:.1f} s, {later.megabytes:.0f} MB; Parquet export "
            f"{export.seconds:.1f} s, {export.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for benchmark in (first_load, later_run, large):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            benchmark()
