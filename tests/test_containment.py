"""A failure belongs to one binding, and it shows."""

import asyncio
import json
import random
import resource
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import accumulate

import pytest

from source_airtable_native.api.source import Source
from source_airtable_native.api.sync import SyncOptions, sync_database
from source_airtable_native.sandbox import Reply
from source_airtable_native.settings.capture import CaptureSettings
from source_airtable_native.settings.models import Endpoint

from .harness.process import documents
from .harness.story import HOUR, MINUTE, PLAIN, Story, is_read, rows
from .harness.sync_host import query, refuse_rows

RECORD = {"id": "rec1", "createdTime": "2026-01-01T00:00:00.000Z", "fields": {}}


def test_two_bindings_of_one_name_fail_apart(served):
    tables = [served.base.add_table(name, PLAIN) for name in ("First", "Second")]
    served.catalog(*({"name": "Same", "id": f"{served.base.id}/{table.id}"} for table in tables))
    served.run("sync", "--once")
    served.base.delete_table(tables[0])

    assert "has no table" in served.run("sync", "--once", code=3).stderr


@pytest.mark.parametrize(
    "damage",
    [{"actionMetadata": None}, {"timestamp": None}, {"changedTablesById": [1]}, {"createdTablesById": 3}],
    ids=str,
)
def test_an_odd_payload_loses_no_change(story, damage):
    story.token.scopes.add("webhook:manage")
    table = story.table(PLAIN, 3)
    story.capture(table)
    story.wait(10 * MINUTE)

    table.delete(min(table.records))
    (hook,) = story.base.webhooks.hooks.values()
    hook.payloads[-1][1].update(damage)
    story.wait(5 * MINUTE)

    story.assert_exact(table)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/listRecords", {"records": None}),
        ("/listRecords", {"records": [None]}),
        ("/listRecords", {"records": [RECORD | {"id": 7}]}),
        ("/listRecords", {"records": [RECORD | {"fields": []}]}),
        ("/listRecords", {"records": [], "offset": {"a": 1}}),
        ("/tables", {"tables": [{"id": "tbl1", "name": "A", "fields": [{"id": "fld1"}]}]}),
        ("/tables", {"tables": "none"}),
    ],
    ids=str,
)
def test_a_malformed_response_makes_only_its_base_wait(story, caplog, path, answer):
    broken, healthy = story.table(PLAIN, 1), story.table(PLAIN, 1, base=story.sandbox.add_base("Other"))
    story.bind(broken, healthy)
    story.on_call(
        Reply(200, answer), when=lambda c: c.base_id == story.base.id and c.path.endswith(path), times=5
    )

    story.restart()
    story.assert_exact(healthy)
    assert "is waiting. Can't reach Airtable" in caplog.text and story.copy(broken) == {}

    story.wait(15 * MINUTE)
    story.assert_exact(broken)


def test_an_unforeseen_exception_makes_only_its_table_wait(story):
    broken, healthy = story.table(PLAIN, 1, "Broken"), story.table(PLAIN, 1, "Healthy")
    story.bind(broken, healthy)
    broken.field("Qty")["options"] = {"result": "not an object"}

    story.restart()

    story.assert_exact(healthy)
    (fault,) = story.faults.messages
    assert fault.startswith("Shop/Broken")
    story.faults.messages.clear()


def test_a_refused_write_is_not_reported_as_a_success_and_stops_no_other_table(served, database):
    refused, other = (served.base.add_table(name, PLAIN) for name in ("Refused", "Other"))
    served.catalog()
    served.env["SYNC_URL"] = database
    served.run("sync", "--once", "--history")
    allow_again = refuse_rows(database, "shop__refused")
    refused.add_field("Added")
    for table in (refused, other):
        table.create_many(rows(250))

    said = served.run("sync", "--once", code=3).stderr

    assert "Updated Shop/Other" in said and "Updated Shop/Refused" not in said and "unlucky" in said
    waiting = [
        binding["waiting"] for binding in json.loads(served.run("status", "--json").stdout)["bindings"]
    ]
    assert "refuses its rows" in waiting[0] and waiting[1] is None

    query(database, allow_again)
    served.run("sync", "--once")
    for name in ("shop__refused", "shop__refused__history", "shop__other"):
        assert len(query(database, f"SELECT id FROM {name}")) == 250


def test_a_running_sync_catches_up_once_the_database_takes_the_rows(database):
    with closing(Story(database=database)) as story:
        story.token.scopes.add("webhook:manage")
        table = story.table(PLAIN, 3)
        story.capture(table)
        allow_again = refuse_rows(database, "shop__items")
        table.delete(min(table.records))
        table.update(max(table.records), {"Qty": 13})
        story.wait(20 * MINUTE)
        assert 13 not in [cells["Qty"] for cells in story.copy(table).values()]

        query(database, allow_again)
        story.wait(HOUR)

        story.assert_exact(table)


def test_output_that_fails_is_not_reported_as_a_success(served):
    table = served.base.add_table("Items", PLAIN)
    served.catalog({"name": "Shop/Items"})
    served.run("capture", "--once", "--state", "s.json")
    table.create_many({"Name": "x" * 1000} for _ in range(200))

    with served.start("capture", "--once", "--state", "s.json") as process:
        next(line for line in process.stdout if "xxx" in line)
        process.stdout.close()
        said = process.stderr.read()

    assert "reader of the output has gone" in said and "Updated" not in said
    assert " ok " not in served.run("status", "--state", "s.json").stdout


@pytest.fixture
def recreated(served):
    """A listed table with an excluded field, which is deleted and created again under its name."""
    fields = PLAIN | {"Salary": "singleLineText"}
    old = served.base.add_table("Staff", fields)
    old.create({"Name": "Old", "Salary": "a fortune"})
    served.listed = {"name": "Shop/Staff", "exclude_fields": ["Salary"]}
    served.catalog(served.listed, autoDiscover={"addNewBindings": True})

    def recreate():
        served.base.delete_table(old)
        new = served.base.add_table("Staff", fields)
        new.create({"Name": "New", "Salary": "a fortune"})
        return f"{served.base.id}/{new.id}"

    return recreate


def test_sync_says_how_to_follow_a_recreated_table_and_then_keeps_its_sql_table(served, database, recreated):
    served.env["SYNC_URL"] = database
    served.run("sync", "--once", "--history")
    new_id = recreated()

    for said in (served.run("sync", "--once", code=3).stderr, served.run("validate", code=2).stderr):
        assert f"set the binding's id to {new_id}" in said
    served.catalog(served.listed | {"id": new_id}, autoDiscover={"addNewBindings": True})
    served.run("sync", "--once")

    assert [
        row["sql_table"] for row in query(database, "SELECT * FROM _airtable_tables WHERE part = ''")
    ] == ["shop__staff"]
    (row,) = query(database, "SELECT * FROM shop__staff")
    assert list(row.items())[4:] == [("name", "New"), ("qty", None)]
    assert query(database, "SELECT name FROM shop__staff__history WHERE _valid_to IS NOT NULL") == [
        {"name": "Old"}
    ]
    assert "0 added, 0 changed, 0 deleted" in served.run("sync", "--once").stdout


def test_following_a_recreated_table_deletes_the_old_records_from_the_output(served, recreated):
    served.run("capture", "--once", "--state", "s.json")
    new_id = recreated()
    assert "fortune" not in served.run("capture", "--once", "--state", "s.json", code=3).stdout
    served.catalog(served.listed | {"id": new_id})

    sent = documents(served.run("capture", "--once", "--state", "s.json").stdout)

    assert [(doc["_meta"]["op"], doc["fields"].get("Name")) for doc in sent] == [("c", "New"), ("d", None)]


@pytest.mark.parametrize("store", [[], ["--state", "s.json"]], ids=["database", "state file"])
def test_plan_and_validate_use_the_destinations_pins(served, store):
    kept, gone = (served.base.add_table(name, PLAIN) for name in ("Kept", "Gone"))
    disabled = {"resource": {"name": "Shop/Gone"}, "disable": True}
    served.catalog(
        {"name": "Shop/Kept", "exclude_fields": ["Qty"]}, disabled, autoDiscover={"addNewBindings": True}
    )
    served.run("capture" if store else "sync", "--once", *store)
    served.base.name = "Store"
    served.base.delete_table(gone)
    kept.change_field("Qty", name="Quantity")

    planned = json.loads(served.run("plan", "--json", *store).stdout)["bindings"][0]

    assert (planned["read"], planned["next_step"]) == ("feed", "fetch")
    served.run("validate", *store)


def test_a_resync_is_not_repeated_when_another_table_is_dropped(tmp_path):
    database = f"sqlite:///{tmp_path}/airtable.db"
    with closing(Story(database=database)) as story:
        again, dropped = story.table(PLAIN, 3, "Again"), story.table(PLAIN, 3, "Dropped")
        story.capture(again, dropped)
        story.host.resync = ["Shop/Again"]
        story.restart()
        assert len(story.sent(again)) == 6

        query(database, "DROP TABLE shop__dropped")
        dropped.create({})
        story.wait(HOUR)

        story.assert_exact(dropped)
        assert story.sent(again) == []


def test_four_runs_that_start_together_share_the_bases_rate(story, tmp_path):
    story.table(PLAIN, 5000)
    settings = CaptureSettings(Endpoint.model_validate(story.config), discovers=True)

    async def sync(number):
        source = Source(settings, replace(story.seams, jitter=random.Random(number).random))
        return await sync_database(source, SyncOptions(f"sqlite:///{tmp_path}/{number}.db", once=True))

    async def together():
        return await asyncio.gather(*map(sync, range(4)))

    reports = story.loop.run_until_complete(together())

    assert [(report.ok, report.tables[0].added) for report in reports] == [(True, 5000)] * 4
    refusals = {round(call.time / 10) for call in story.calls() if call.status == 429}
    assert len(refusals) == 1 and story.loop.time() < 2 * MINUTE


def test_300_bases_load_with_256_open_files(served):
    served.sandbox.switches.latency = 0.05
    for number in range(300):
        served.sandbox.add_base(f"Base {number}").add_table("Items", PLAIN).create({})
    served.catalog()

    assert "300 added" in served.run("sync", "--once", limits={resource.RLIMIT_NOFILE: 256}).stdout


def test_a_stalled_reader_holds_back_large_records_by_their_bytes(story):
    table = story.table(PLAIN)
    table.create_many([{"Name": "x" * 30_000}] * 1000)
    story.bind(table)
    story.on_call(lambda: setattr(story.host, "stalled_until", story.loop.time() + 4 * MINUTE))

    story.restart(then=3 * MINUTE)
    assert Counter(map(is_read, story.calls()))[True] <= 4

    story.wait(2 * MINUTE)
    assert len(story.sent(table)) == 1000


def test_each_scan_logs_its_reason(story, caplog):
    story.token.scopes.add("webhook:manage")
    table = story.table(PLAIN, 3)
    story.capture(table, schedule="0 11 * * *")
    table.change_field("Qty", name="Quantity")
    story.wait(10 * MINUTE)
    story.base.webhooks.hooks.clear()
    story.wait(HOUR)

    reasons = [
        message.partition("because ")[2] for message in caplog.messages if message.startswith("Scanning")
    ]
    assert reasons == [
        "this is its first load.",
        "its fields have changed.",
        "the change feed may have missed a change.",
        "its schedule is due.",
    ]


def test_a_deferred_constraint_stops_only_its_table(postgres):
    with closing(Story(database=postgres)) as story:
        checked, other = story.table(PLAIN, 1, "Checked"), story.table(PLAIN, 1, "Other")
        story.capture(checked, other)
        query(
            postgres,
            "CREATE TABLE known AS SELECT name FROM shop__checked; ALTER TABLE known ADD UNIQUE (name)",
        )
        reference = "FOREIGN KEY (name) REFERENCES known (name) DEFERRABLE INITIALLY DEFERRED"
        query(postgres, f"ALTER TABLE shop__checked ADD {reference}")
        for table in (checked, other):
            table.create({"Name": "Unknown"})

        story.wait(HOUR)

        story.assert_exact(other)
        assert len(story.copy(checked)) == 1


@pytest.mark.parametrize("options", ["", "?options=-c%20statement_timeout%3D700"])
def test_a_locked_table_makes_only_itself_wait(served, postgres, options):
    import psycopg

    tables = [served.base.add_table(name, PLAIN) for name in ("Locked", "Other")]
    served.catalog()
    served.run("sync", "--once", "--to", postgres)
    for table in tables:
        table.create({})

    with psycopg.connect(postgres) as report:
        report.execute("LOCK shop__locked IN SHARE MODE")
        said = served.run("sync", "--once", "--to", postgres + options, code=75).stderr

    assert "is busy" in said and "Updated Shop/Other" in said


def test_status_shows_a_run_that_failed_at_its_start(served):
    served.base.add_table("Items", PLAIN)
    served.catalog({"name": "Shop/Items"})
    served.run("sync", "--once")
    served.catalog({"name": "Shop/Items"}, {"name": "Shop/Typo"})
    served.run("sync", "--once", code=2)

    said = served.run("status").stdout

    assert "Typo" in said and " ok " not in said


def test_offsets_that_keep_expiring_fail_no_walk_that_gets_further_each_time(story, caplog):
    table = story.table(PLAIN, 1000)
    story.bind(table)
    for reads_before in accumulate(range(2, 9)):
        story.on_call(story.sandbox.listing.drop_offsets, skip=reads_before - 1)

    story.restart()

    assert len(story.sent(table)) == 1000
    assert sum(call.status == 422 for call in story.calls()) == 7
    assert "is waiting" not in caplog.text
