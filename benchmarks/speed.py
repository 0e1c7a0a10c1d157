"""Times the real process against the sandbox. Run it as: python -m benchmarks.speed [NAME ...]"""

import asyncio
import json
import math
import os
import random
import socket
import statistics
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager

import httpx

from source_airtable_native.airtable.schema import Table
from source_airtable_native.destinations.sql.destination import SqlDestination
from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.engine.bindings import Binding
from source_airtable_native.engine.state.changes import StateChange
from source_airtable_native.engine.state.commits import Commit, TableSchema
from source_airtable_native.settings.models import Resource
from source_airtable_native.settings.resource_id import ResourceId
from tests.harness.network import Network
from tests.harness.story import PLAIN, rows
from tests.harness.sync_host import query

from .rig import add_table, airtable, bind, capture, measure, ours, pyairtable

_ONE_MODEL = """
import json, pydantic
class Model(pydantic.BaseModel):
    name: str
print(json.dumps(Model.model_json_schema()))
"""


def load(latency, records, bases=1, tables_a_base=1):
    with airtable(latency) as served:
        all_bases = [served.sandbox.add_base(f"Base {n}") for n in range(bases)]
        tables = [add_table(base, records, f"Table {n}") for base in all_bases for n in range(tables_a_base)]
        bind(served, tables)
        run, total = capture(served), records * len(tables)
        assert run.count() == total
        statuses, pages = (
            [call.status for call in served.sandbox.calls],
            math.ceil(records / 100) * len(tables),
        )
        # pyairtable reads one page after another, so 3,000 records show its rate.
        rate, theirs = total / run.seconds, pyairtable(served, tables[:1], 3000)[1]
    print(
        f"{len(tables)} x {records:,} records at {latency} s: {rate:,.0f}/s, {rate / min(500 * bases, 5000):.1%} of "
        f"the ceiling, {rate / theirs:.1f} times pyairtable ({theirs:.0f}/s); {len(statuses)} calls for {pages} "
        f"pages ({len(statuses) / pages - 1:+.1%}), {statuses.count(429)} refused"
    )


def ceiling():
    load(0.6, 20_000)
    load(0.25, 20_000)
    load(0.6, 3000, bases=10, tables_a_base=4)


def far():
    load(1, 100_000)


def overtaking():
    with airtable(0.6) as served:
        large, small = add_table(served.base, 20_000, "Large"), add_table(served.base, 10, "Small")
        served.catalog({"name": "Shop/Large"}, {"name": "Shop/Small", "interval": "PT2S"})
        arrived, delays, dice = threading.Event(), [], random.Random(1)
        with served.start("capture") as process:
            watch = lambda: [arrived.set() for line in process.stdout if '"Edited' in line]  # noqa: E731
            threading.Thread(target=watch, daemon=True).start()
            time.sleep(7)
            for number in range(8):
                time.sleep(dice.random())
                arrived.clear()
                began = time.perf_counter()
                small.update(min(small.records), {"Name": f"Edited {number}"})
                assert arrived.wait(30)
                delays.append(time.perf_counter() - began)
            process.kill()
        assert sum(large.id in call.path for call in served.sandbox.calls) < 200, "the load was over"
    print(f"An edit at an interval of 2 s, while another table loads: at worst {max(delays):.1f} s")


def pings():
    """From an edit or a delete to its row. The sandbox takes 0.5 s to send a ping."""
    with airtable(0.25) as served, socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
        probe.close()
        tables = [add_table(served.base, 100, f"Table {number}") for number in range(20)]
        served.config["advanced"]["monthly_call_budget"] = 50_000
        served.catalog()
        url = f"sqlite:///{served.folder}/airtable.db"
        dice = random.Random(1)
        delays = []
        with served.start("sync", "--listen", address, "--public-url", f"http://{address}") as process:
            time.sleep(10)
            for number in range(40):
                time.sleep(2 * dice.random())
                table = dice.choice(tables)
                record_id = dice.choice(table.sorted_ids())
                began = time.perf_counter()
                if number % 4:
                    table.update(record_id, {"Qty": -number})
                else:
                    table.delete(record_id)
                stale = f"SELECT 1 FROM shop__table_{tables.index(table)} WHERE id = '{record_id}'"
                while query(url, f"{stale} AND qty != {-number}" if number % 4 else stale):
                    time.sleep(0.02)
                delays.append(time.perf_counter() - began)
            process.kill()
    print(
        f"With pings, at 0.25 s a call: {statistics.median(delays):.1f} s, and {statistics.quantiles(delays, n=20)[-1]:.1f} s at p95"
    )


def cost():
    with airtable() as served:
        table = add_table(served.base, 100_000)
        bind(served, [table])
        run = capture(served)
        assert run.count() == 100_000
        theirs = pyairtable(served, [table], 100_000)[0]
    print(
        f"Limits off, 100,000 records: {run.seconds:.1f} s, {run.cpu * 10:.0f} µs of CPU a record "
        f"({run.cpu / theirs.cpu:.2f} times pyairtable), {run.megabytes:.0f} MB"
    )


def million():
    with airtable() as served:
        table = add_table(served.base, 1_000_000)
        bind(served, [table])
        run = capture(served)
        assert run.count() == 1_000_000
        print(
            f"Limits off, 1,000,000 records: {run.seconds:.1f} s, {run.cpu:.0f} µs of CPU a record, {run.megabytes:.0f} MB"
        )
        run = capture(served)
        print(
            f"  a restart with --state: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.count()} documents"
        )

        served.base.webhooks.hooks.clear()  # A gap in the feed forces a scan.
        run = capture(served)
        print(
            f"  the same, with a scan: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.count()} documents"
        )

        state = json.loads((served.folder / "state.json").read_text())
        (entry,) = state["airtable"]["bindings"].values()
        entry["fingerprint"] = "changed"  # Forces a scan, which is the most that a restart can need.
        binding = {"resourceConfig": {"name": entry["name"]}, "collection": {"name": entry["destination"]}}
        request = {"open": {"capture": {"config": served.config, "bindings": [binding]}, "state": state}}
        entry["backfill"] = "0"
        with served.start() as process:
            began = time.perf_counter()
            print(json.dumps(request, separators=(",", ":")), file=process.stdin, flush=True)
            sent = 0
            for line in process.stdout:
                sent += "captured" in line
                if "synced_at" in line:
                    break
            with open(f"/proc/{process.pid}/status") as status:
                peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
            process.kill()
        seconds = time.perf_counter() - began
        print(f"  a restart under Flow, with a scan: {seconds:.1f} s, {peak / 1000:.0f} MB, {sent} documents")


def spec():
    with airtable() as served:
        runs = [
            (ours(served, "spec"), measure(served, [sys.executable, "-c", _ONE_MODEL])) for _ in range(15)
        ]
    mine, theirs = (min(run.seconds for run in side) for side in zip(*runs, strict=True))
    print(f"spec: {mine * 1000:.0f} ms, {mine / theirs:.2f} times a script that prints one model's schema")


def shapes():
    def show(title, run):
        print(f"{title}: {run.seconds:.1f} s, {run.cpu:.1f} s of CPU, {run.megabytes:.0f} MB")

    with airtable() as served:
        table = served.base.add_table("Wide", {f"Field {n}": "singleLineText" for n in range(500)})
        table.create_many({f"Field {n}": f"Value {n + i}" for n in range(500)} for i in range(10_000))
        bind(served, [table])
        show("10,000 records of 500 fields", capture(served))
    with airtable() as served:
        tables = [served.base.add_table(f"Table {n}", PLAIN) for n in range(1000)]
        for table in tables:
            table.create_many(rows(3))
        served.catalog()
        show("1,000 tables of 3 records", capture(served))
        served.catalog(*({"name": f"Shop/{table.name}"} for table in tables))
        show("  validate, with all bound by name", ours(served, "validate"))
    with airtable() as served:
        for number in range(30):
            served.base.add_table(f"Table {number}", {f"Field {n}": "number" for n in range(200)})
        for number in range(199):
            served.sandbox.add_base(f"Base {number}").tables = served.base.tables
        served.catalog()
        run = ours(served, "discover")
        show(
            f"Discovery of 200 bases of 30 tables of 200 fields ({run.output.stat().st_size / 1e6:.1f} MB out)",
            run,
        )
    with airtable() as served:
        served.config["advanced"]["change_feed"] = "off"
        table = add_table(served.base, 100_000)
        table.delete_field("Modified")
        bind(served, [table])
        capture(served)
        show("An unchanged full refresh of 100,000 records", capture(served))


@contextmanager
def databases(served):
    """SQLite, and PostgreSQL when run under .ci/with-postgres."""
    urls = {"SQLite": f"sqlite:///{served.folder}/airtable.db"}
    if server := os.environ.get("TEST_POSTGRES_URL"):
        query(server, "CREATE DATABASE benchmark")
        urls["PostgreSQL"] = f"{server.rpartition('/')[0]}/benchmark"
    yield urls
    if server:
        query(server, "DROP DATABASE benchmark WITH (FORCE)")


async def one_commit(url, table):
    """The median time to store one changed record, in milliseconds."""
    binding = Binding(ResourceId(table.base.id, table.id), Resource(name=table.name), 0, table.id, "")
    fields = {field.id: field for field in Table.of(table.base.id, table.definition()).fields()}
    schema = TableSchema(table.base.name, table.name, fields, frozenset(fields), has_comment_count=False)
    destination = SqlDestination(url, "acmeCo/airtable", Layout(), once=True)
    await destination.open()
    await destination.write([Commit(StateChange(binding.id), binding, schema=schema)], time.time())
    times = []
    for record_id in random.Random(1).sample(table.sorted_ids(), 300):
        document = {"id": record_id, "createdTime": "2026-01-05T10:00:00.000Z", "_meta": {"op": "u"}}
        document["fields"] = table.shown(table.records[record_id])
        commit = Commit(StateChange(binding.id, digests={record_id: "changed"}), binding, [document])
        began = time.perf_counter()
        assert not await destination.write([commit], time.time())
        times.append(time.perf_counter() - began)
    await destination.close(finished=True, problem="")
    return 1000 * statistics.median(times)


def sql(sizes=(1000, 100_000)):
    for size in sizes:
        with airtable() as served, databases(served) as urls:
            table = add_table(served.base, size)
            bind(served, [table])
            for name, url in urls.items():
                run = ours(served, "sync", "--once", "--to", url)
                assert query(url, "SELECT count(*) AS n FROM shop__table") == [{"n": size}]
                again, export = (
                    ours(served, "sync", "--once", "--to", url),
                    ours(served, "export", "out", "--from", url),
                )
                print(
                    f"{name}, {size:,} records: {size / run.seconds:,.0f}/s, {run.megabytes:.0f} MB; the next run "
                    f"{again.seconds:.1f} s; export {export.seconds:.1f} s; one commit {asyncio.run(one_commit(url, table)):.2f} ms"
                )


def far_database():
    """With history and child tables, PostgreSQL at 20 ms should keep up with Airtable's 5,000 a second."""
    for latency in (0.6, None):
        with airtable(latency) as served, databases(served) as urls:
            if "PostgreSQL" not in urls:
                return
            bases = [served.sandbox.add_base(f"Base {number}") for number in range(10)]
            bind(served, [add_table(base, 3000, f"Table {number}") for base in bases for number in range(4)])
            with closing(Network(urls["PostgreSQL"], delay=0.02)) as network:
                run = ours(served, "sync", "--once", "--to", network.url, "--history", "--child-tables")
                loading = network.round_trips
                pace = 100 * statistics.median(
                    Counter(int(call.time) for call in served.sandbox.calls).values()
                )
                ours(served, "sync", "--once", "--to", network.url)
        print(
            f"40 x 3,000 records into PostgreSQL at 20 ms, {'with' if latency else 'without'} Airtable's limits: "
            f"{120_000 / run.seconds:,.0f}/s in all, {pace:,.0f}/s in the median second, {run.cpu:.1f} s of CPU, {loading:,} round trips; "
            f"then {network.round_trips - loading} for an idle run"
        )


def verify():
    for size in (20_000, 200_000):
        with airtable() as served, databases(served) as urls:
            bind(served, [add_table(served.base, size)])
            for name, url in urls.items():
                ours(served, "sync", "--once", "--to", url, "--child-tables")
                run = ours(served, "verify", "--from", url)
                print(
                    f"verify, {size:,} records in {name}: {size / run.seconds:,.0f}/s, {run.megabytes:.0f} MB, "
                    f"{len(served.sandbox.calls):,} calls for {size // 100:,} pages"
                )


def attachments():
    def with_files(served, contents):
        table = served.base.add_table("Table", PLAIN | {"Files": "multipleAttachments"})
        table.create_many({"Files": [served.sandbox.upload("File.bin", content)]} for content in contents)
        bind(served, [table])
        return table

    def load(served, name, *options):
        """The run, its calls, and the seconds from its first call to its last."""
        run = ours(served, "sync", "--once", "--to", f"sqlite:///{name}.db", *options)
        calls = served.sandbox.calls
        return run, len(calls), calls[-1].time - calls[0].time

    with airtable(0.25) as served:
        served.sandbox.switches.file_latency = 0.1
        table = with_files(served, [os.urandom(100_000)] * 10_000)
        load(served, "webhook")  # Both of the next runs then find the webhook there.
        _, plain_calls, plain_seconds = load(served, "plain")
        run, calls, seconds = load(served, "files", "--attachments", "files")
        assert len(list((served.folder / "files").glob("*/*/*"))) == 10_000
        began = time.perf_counter()
        with httpx.Client(trust_env=False) as client:
            for cells in list(table.contents().values())[:200]:
                (served.folder / "one").write_bytes(client.get(cells["Files"][0]["url"]).content)
        sequential = (time.perf_counter() - began) * 10_000 / 200
    print(
        f"10,000 files of 100 kB at 100 ms: {run.seconds:.0f} s, {sequential / run.seconds:.0f} times as fast as one "
        f"after another (from 200 files), {run.megabytes:.0f} MB; the records took {seconds:.1f} s and {calls} calls, "
        f"and {plain_seconds:.1f} s and {plain_calls} calls without the option"
    )
    with airtable() as served:
        with_files(served, [bytes(10**9)])
        run, _, _ = load(served, "files", "--attachments", "files")
        assert [path.stat().st_size for path in (served.folder / "files").glob("*/*/*")] == [10**9]
    print(f"One file of 1 GB: {run.seconds:.1f} s, {run.megabytes:.0f} MB")


def scaling():
    """CPU should grow with the work: four times for the bases, and ten times for the tables."""
    for bases, tables in ((250, 1), (1000, 1), (1, 200), (1, 2000)):
        with airtable() as served:
            for number in range(bases):
                base = served.sandbox.add_base(f"Base {number}")
                for name in range(tables):
                    base.add_table(f"Table {name}", PLAIN).create_many(rows(3))
            served.catalog()
            first = ours(served, "sync", "--once")
            again = ours(served, "sync", "--once")
        print(
            f"{bases:,} bases of {tables:,} tables into SQLite: {first.cpu:.1f} s of CPU, then {again.cpu:.1f} s"
        )


def stalled():
    with airtable() as served:
        table = served.base.add_table("Notes", PLAIN)
        table.create_many([{"Name": "x" * 100_000}] * 4000)
        bind(served, [table])
        with served.start("capture", "--once") as process:
            time.sleep(8)
            with open(f"/proc/{process.pid}/status") as status:
                peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
            process.kill()
    print(f"4,000 records with 100 kB cells, and a stalled reader: {peak / 1000:.0f} MB")


def python_interface():
    program = "import source_airtable_native as a; print(sum(1 for _ in a.changes(state='state.json')))"
    with airtable() as served:
        bind(served, [add_table(served.base, 100_000)])
        run = measure(served, [sys.executable, "-c", program])
        assert run.output.read_text() == "100000\n"
    print(
        f"changes(), 100,000 records: {run.seconds:.1f} s, {run.cpu * 10:.0f} µs of CPU a record, {run.megabytes:.0f} MB"
    )


def bulk_edit():
    """The memory for a bulk edit, with its cells in payloads of 200 records each."""
    for count in (10_000, 50_000):
        with airtable() as served:
            table = served.base.add_table("Wide", {f"Field {n}": "singleLineText" for n in range(100)})
            ids = table.create_many(
                {f"Field {n}": f"Value {n + i}" for n in range(100)} for i in range(count)
            )
            bind(served, [table])
            load = capture(served)
            table.update_many({id: {"Field 0": "Earns trust"} for id in ids[:3]})
            capture(served)
            time.sleep(2)  # A payload from before a fetch would not be taken.
            for start in range(0, count, 200):
                table.update_many({id: {"Field 0": "Edited"} for id in ids[start : start + 200]})
            run = capture(served)
            assert run.count() == count
            print(
                f"A bulk edit of {count:,} records of 100 fields: {run.seconds:.1f} s, {run.megabytes:.0f} MB, "
                f"{len(served.sandbox.calls)} calls (the first load: {load.megabytes:.0f} MB)"
            )


def sql_million():
    sql([1_000_000])


ALL = [
    ceiling,
    far,
    overtaking,
    pings,
    cost,
    million,
    spec,
    shapes,
    scaling,
    stalled,
    bulk_edit,
    python_interface,
    sql,
    sql_million,
    far_database,
    verify,
    attachments,
]

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for benchmark in ALL:
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            benchmark()
