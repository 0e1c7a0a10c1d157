"""What release 0.2 stored opens in every later release, which goes on from where 0.2 stopped.

The samples `formats/*-0.2.*` are never rewritten. The code of release 0.2.0 (commit 5ed1111) wrote them as a
real process, against a sandbox on loopback, with its clock set to the sandbox's. The story was that of
`build_airtable`, the catalog was that of `write_catalog`, and each of the story's two runs was one of these:

    capture --once --state state.json OPTIONS
    sync --once --to sqlite:///airtable.db --soft-deletes --history --child-tables OPTIONS
    sync --once --to postgresql://... --soft-deletes --history --child-tables OPTIONS
    sync --once --to duckdb:///lake.duckdb --soft-deletes OPTIONS

OPTIONS was `--table 'Shop/Items*' --table Shop/Suppliers --table 'Staff/*' --attachments files
--exclude-field Staff/People/Salary`. The tests give none of these options, so they must be remembered.

The sandbox gave the webhooks the ids in `WEBHOOK_IDS`. The databases were dumped as SQL, and of dlt's states
and schemas only the newest are kept. Release 0.2 stores the absolute paths of the catalog and of the
attachments' folder, and a hash of the latter. So the samples have `<folder>` and `<hash of files>` in their
place, and the dataset's compressed state is unpacked between `<packed>` tags. `read_sample` undoes all three.

The tests run on virtual time where they can, because the date decides whether a scan is due.
"""

import asyncio
import base64
import hashlib
import hmac
import itertools
import json
import math
import re
import sqlite3
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pytest

from source_airtable_native.api.capture import capture_lines
from source_airtable_native.api.source import load_source
from source_airtable_native.api.stored import Store
from source_airtable_native.api.sync import SyncOptions, sync_database
from source_airtable_native.api.verify import verify_database
from source_airtable_native.errors import ConnectorError
from source_airtable_native.sandbox import TOKEN
from source_airtable_native.sandbox.calls import refusal
from source_airtable_native.sandbox.tables import Table
from source_airtable_native.sandbox.world import iso

from .harness.process import documents
from .harness.story import DAY, HOUR, MINUTE, PLAIN, START, Story, body, is_read, rows
from .harness.sync_host import query
from .harness.warehouses import DuckDb

SAMPLES = Path(__file__).parent / "formats"
HASH_KEY = "the key of the samples of release 0.2"
PHOTO = b"the bytes of a photo"

WEBHOOK_SPECIFICATION = {"options": {"filters": {"dataTypes": ["tableData", "tableFields", "tableMetadata"]}}}
WEBHOOK_IDS = {"Shop": "achShop0000000002", "Staff": "achStaff000000002"}
PAYLOADS_READ = {"Shop": 3, "Staff": 1}
"""How many payloads each base's webhook had when the samples were frozen."""

SQL_TABLES = ("shop__items", "shop__suppliers", "shop__items__comments", "staff__people")
HISTORY_TABLES = ("shop__items__history", "shop__suppliers__history", "staff__people__history")


@dataclass(frozen=True)
class Airtable:
    """The tables of the samples' two bases. `--table` leaves the drafts out."""

    items: Table
    suppliers: Table
    drafts: Table
    people: Table


def build_airtable(sandbox, wait, run):
    """Plays the story of the samples, in which `run` was a run of release 0.2."""
    (shop,) = sandbox.bases.values()
    item_fields = PLAIN | {"Share": {"type": "formula", "formula": "6 / {Qty}"}}
    item_fields["Tags"] = {"type": "multipleSelects", "choices": ["new", "sale"]}
    item_fields["Photos"] = "multipleAttachments"
    items = shop.add_table("Items", item_fields)
    suppliers = shop.add_table("Suppliers", {"Name": "singleLineText"})
    link_id = suppliers.add_link("Items", items, "Supplier")
    suppliers.add_field(
        "Stock", "rollup", recordLinkFieldId=link_id, fieldIdInLinkedTable=items.field("Qty")["id"]
    )
    drafts = shop.add_table("Drafts", PLAIN)
    staff = sandbox.add_base("Staff")
    people = staff.add_table("People", {"Name": "singleLineText", "Email": "email", "Salary": "number"})

    # The formula of the first item divides by zero.
    errored, supplied, edited, deleted, *_ = items.create_many(rows(7))
    items.update(errored, {"Tags": ["new", "sale"], "Photos": [sandbox.upload("photo.png", PHOTO)]})
    items.comment(errored, "Is this sold out?")
    suppliers.create_many([{"Name": "Mill", "Items": [supplied]}, {"Name": "Farm"}])
    drafts.create_many(rows(1))
    ada, *_ = people.create_many(person(name) for name in ("Ada", "Bo", "Cy"))
    wait(MINUTE)
    run()

    wait(4 * HOUR)
    items.update(edited, {"Qty": 20})
    items.delete(deleted)
    items.create({"Name": "Item 7", "Qty": 7})
    people.update(ada, {"Email": "ada@private.example.org"})
    wait(10 * MINUTE)
    run()

    wait(10 * MINUTE)
    return Airtable(items, suppliers, drafts, people)


def person(name):
    return {"Name": name, "Email": f"{name.lower()}@private.example.com", "Salary": 7654321}


def write_catalog(folder, api_url, **advanced):
    advanced |= {"api_base_url": api_url, "hash_key": HASH_KEY}
    config = {"credentials": {"access_token": TOKEN}, "advanced": advanced}
    capture = {
        "endpoint": {"connector": {"image": "x", "config": config}},
        "autoDiscover": {"addNewBindings": True},
        "bindings": [
            {"resource": {"name": "Staff/People", "hash_fields": ["Email"]}},
            {"resource": {"name": "Shop/Items/comments"}},
        ],
    }
    (folder / "acmeCapture.yaml").write_text(json.dumps({"captures": {"acmeCo/airtable": capture}}))


def rebuild_airtable(sandbox, wait, folder):
    """Rebuilds the bases, the webhooks and the copied file as release 0.2 left them."""

    def create_webhooks():
        for base in sandbox.bases.values():
            if not base.webhooks.hooks:
                created = base.webhooks.create(WEBHOOK_SPECIFICATION)
                hook = base.webhooks.hooks.pop(created["id"])
                hook.id = WEBHOOK_IDS[base.name]
                base.webhooks.hooks[hook.id] = hook

    sandbox.tokens[TOKEN].scopes.add("webhook:manage")
    airtable = build_airtable(sandbox, wait, run=create_webhooks)
    for base in sandbox.bases.values():
        assert len(base.webhooks.hooks[WEBHOOK_IDS[base.name]].payloads) == PAYLOADS_READ[base.name]
    (attachment_id,) = sandbox.world.uploads
    photo = folder / "files" / airtable.items.base.id / attachment_id / "photo.png"
    photo.parent.mkdir(parents=True)
    photo.write_bytes(PHOTO)
    return airtable


def read_sample(name, folder):
    """Returns a sample's text, as release 0.2 would have stored it in this folder."""

    def pack(match):
        return base64.b64encode(zlib.compress(match[1].replace("''", "'").encode())).decode()

    folder = folder.resolve()
    # This is how 0.2 hashed the place. It must not follow today's code.
    files_hash = hashlib.blake2b(f'"{folder}/files"'.encode(), digest_size=4).hexdigest()
    text = (SAMPLES / name).read_text()
    text = text.replace("<folder>", str(folder))
    text = text.replace("<hash of files>", files_hash)
    return re.sub("<packed>(.*?)</packed>", pack, text)


def restore_database(url, folder):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(read_sample("sqlite-0.2.sql", folder))
    else:
        query(url, read_sample("postgres-0.2.sql", folder))


def named(table, name):
    """Returns the id of the record with this name."""
    return next(record_id for record_id, cells in table.contents().items() if cells["Name"] == name)


def first_edits(airtable):
    """Makes the edits that wait in the webhooks of 0.2. Returns the `op` that each record should get."""
    items = airtable.items
    people = airtable.people
    supplied = named(items, "Item 1")
    deleted = named(items, "Item 4")
    bo = named(people, "Bo")
    items.update(supplied, {"Qty": 12})
    items.delete(deleted)
    created = items.create({"Name": "Item 8", "Qty": 0, "Tags": ["new"]})
    people.update(bo, {"Email": "bo@private.example.org"})
    # Neither an excluded field nor a table that is left out may bring a change.
    people.update(named(people, "Cy"), {"Salary": 7654322})
    airtable.drafts.create({"Name": "Draft"})
    return {supplied: "u", named(airtable.suppliers, "Mill"): "u", deleted: "d", created: "c", bo: "u"}


def second_edits(airtable):
    """Edits records that only 0.2 has stored, and mends the errored formula of one."""
    errored = named(airtable.items, "Item 0")
    deleted = named(airtable.people, "Cy")
    airtable.items.update(errored, {"Qty": 3})
    airtable.people.delete(deleted)
    created = airtable.people.create(person("Di"))
    return {errored: "u", deleted: "d", created: "c"}


def third_edits(airtable):
    """Edits a record from after the upgrade and one from before, and deletes one that has a comment."""
    items = airtable.items
    edited = named(items, "Item 8")
    untouched = named(items, "Item 5")
    deleted = named(items, "Item 0")
    items.update_many({edited: {"Qty": 2}, untouched: {"Name": "Item 5, renamed"}})
    (comment,) = items.comments[deleted]
    items.delete(deleted)
    return {edited: "u", untouched: "u", deleted: "d", comment["id"]: "d"}


def scanned_tables(sandbox):
    """Returns the names of the tables whose cells were read whole. Looking for comments reads no cells."""
    names = {table.id: table.name for base in sandbox.bases.values() for table in base.tables.values()}
    return {
        names[call.path.split("/")[-2]]
        for call in sandbox.calls
        if is_read(call) and not body(call).keys() & {"filterByFormula", "recordMetadata"}
    }


def operations(sent):
    """Returns the `op` of each document by its id. No record may come twice."""
    by_id = {document["id"]: document["_meta"]["op"] for document in sent}
    assert len(by_id) == len(sent)
    return by_id


def assert_nothing_private(stored):
    assert "@private." not in str(stored)
    assert "765432" not in str(stored)


class Upgrade:
    """The Airtable of the samples on virtual time, and the way to it for today's code."""

    def __init__(self, story, folder):
        self.story = story
        self.sandbox = story.sandbox
        self.folder = folder
        self.airtable = rebuild_airtable(story.sandbox, story.wait, folder)
        write_catalog(folder, story.config["advanced"]["api_base_url"])

    def source(self):
        return replace(load_source(self.folder / "acmeCapture.yaml", None), seams=self.story.seams)

    def finish(self, work, after=0):
        """Lets time pass and then does the work, whose calls are then the sandbox's only ones."""
        self.story.wait(after)
        self.sandbox.calls.clear()
        return self.story.loop.run_until_complete(work)


class StateSample:
    """The state file, and the documents that `capture` sends with it."""

    def __init__(self, upgrade):
        self.upgrade = upgrade
        self.path = upgrade.folder / "state.json"
        self.path.write_text(read_sample("state-0.2.json", upgrade.folder))
        self.latest = {}
        """The last document of each record."""

    def run(self, after=10 * MINUTE):
        """Runs `capture --once`, and returns the `op` of each record that it sent."""
        output = bytearray()

        async def write(data):
            output.extend(data)

        work = capture_lines(self.upgrade.source(), write, state=self.path, once=True)
        assert not self.upgrade.finish(work, after).failures
        sent = documents(output.decode())
        self.latest |= {document["id"]: document for document in sent}
        return operations(sent)

    def versions(self):
        return []

    def assert_exact(self):
        """Compares what was sent with Airtable, since `verify` cannot read a stream of documents."""
        airtable = self.upgrade.airtable
        for table in (airtable.items, airtable.suppliers, airtable.people):
            for record_id in self.latest.keys() & table.records.keys():
                cells = table.contents()[record_id]
                sent = self.latest[record_id]
                assert sent["createdTime"] == iso(table.records[record_id].created)
                if "Email" in cells:
                    cells["Email"] = hmac.digest(HASH_KEY.encode(), cells["Email"].encode(), "sha256").hex()
                for name in {"Name", "Qty", "Tags", "Stock", "Email"} & sent["fields"].keys():
                    assert sent["fields"][name] == cells.get(name)
        assert_nothing_private([self.latest, self.path.read_text()])


class TableSample:
    """A database or a dataset, and the rows that `sync` writes to it."""

    def __init__(self, upgrade, url, sql, history_tables):
        self.upgrade = upgrade
        self.url = url
        self.sql = sql
        self.history_tables = history_tables

    def sync(self):
        return sync_database(self.upgrade.source(), SyncOptions(self.url, once=True))

    def run(self, after=10 * MINUTE):
        """Runs `sync --once`, and returns the `op` of each record whose row it wrote."""
        before = self.rows()
        report = self.upgrade.finish(self.sync(), after)
        assert report.up_to_date, report.failures
        written = self.written_since(before)
        assert sum(table.added + table.changed + table.deleted for table in report.tables) == len(written)
        return written

    def rows(self):
        return {row["id"]: row for table in SQL_TABLES for row in self.sql(f"SELECT * FROM {table}")}

    def written_since(self, before):
        """Returns the `op` of each row that differs. The columns of the bookkeeping are not compared."""
        now = self.rows()
        assert before.keys() <= now.keys(), "a row was removed in spite of soft deletes"
        written = dict.fromkeys(now.keys() - before.keys(), "c")
        for record_id, old in before.items():
            row = now[record_id]
            if any(row[name] != old[name] for name in old if not name.startswith(("_dlt", "_digest"))):
                written[record_id] = "d" if row["_deleted_at"] else "u"
        return written

    def versions(self):
        """Returns the record's id and the start of each version in the history."""
        return [
            (row["id"], row["_valid_from"])
            for table in self.history_tables
            for row in self.sql(f"SELECT id, _valid_from FROM {table} ORDER BY 1, 2")
        ]

    def assert_exact(self):
        work = verify_database(self.upgrade.source(), Store(url=self.url), repair=False)
        report = self.upgrade.finish(work)
        assert report.equal, report
        assert_nothing_private(self.rows())


def database_sample(upgrade, url):
    restore_database(url, upgrade.folder)
    return TableSample(upgrade, url, partial(query, url), HISTORY_TABLES)


@pytest.fixture(params=["state", "sqlite", "postgres", "duckdb"])
def sample(request, story, tmp_path):
    upgrade = Upgrade(story, tmp_path)
    if request.param == "state":
        return StateSample(upgrade)
    if request.param == "sqlite":
        return database_sample(upgrade, f"sqlite:///{tmp_path}/airtable.db")
    if request.param == "postgres":
        return database_sample(upgrade, request.getfixturevalue("postgres"))
    warehouse = DuckDb(tmp_path)
    warehouse.sql(read_sample("duckdb-0.2.sql", tmp_path))
    return TableSample(upgrade, warehouse.url, warehouse.sql, history_tables=())


def assert_one_version_each(sample, versions_before, changes):
    """Checks that the history has kept its versions, and has gained one for each new or edited record."""
    if versions_before:
        versions = sample.versions()
        gained = [record_id for record_id, start in versions if (record_id, start) not in versions_before]
        assert set(versions_before) <= set(versions)
        assert sorted(gained) == sorted(record_id for record_id, op in changes.items() if op != "d")


def assert_scheduled_scan_is_silent(sample):
    versions = sample.versions()

    assert sample.run(after=DAY) == {}

    assert scanned_tables(sample.upgrade.sandbox) == {"Items", "Suppliers", "People"}
    assert sample.versions() == versions


def test_each_run_after_the_upgrade_brings_only_the_changes(sample):
    upgrade = sample.upgrade
    for edit in (first_edits, second_edits, third_edits):
        versions = sample.versions()
        changes = edit(upgrade.airtable)

        assert sample.run() == changes

        assert not scanned_tables(upgrade.sandbox)
        assert_one_version_each(sample, versions, changes)
        sample.assert_exact()

    assert_scheduled_scan_is_silent(sample)
    assert not upgrade.sandbox.downloads


def test_a_scan_that_is_due_at_the_upgrade_sends_nothing_and_hides_no_later_edit(sample):
    assert_scheduled_scan_is_silent(sample)

    changes = second_edits(sample.upgrade.airtable)

    assert sample.run() == changes
    assert not scanned_tables(sample.upgrade.sandbox)
    assert not sample.upgrade.sandbox.downloads


def test_after_the_next_scan_a_record_of_release_0_2_is_taken_from_its_payload(sample):
    items = sample.upgrade.airtable.items
    *teachers, last = (named(items, f"Item {number}") for number in (2, 4, 5, 6))
    assert_scheduled_scan_is_silent(sample)
    sample.upgrade.story.wait(2 * MINUTE)
    files = items.records[named(items, "Item 0")].cells[items.field("Photos")["id"]]
    links = [named(sample.upgrade.airtable.suppliers, "Farm")]
    items.update_many({id: {"Tags": ["new"], "Photos": files, "Supplier": links} for id in teachers})
    items.update_many({id: {"Qty": 3} for id in teachers})
    sample.run()
    sample.upgrade.story.wait(2 * MINUTE)

    items.update(last, {"Qty": 3})

    assert sample.run() == {last: "u"}
    assert not any(is_read(call) and "filterByFormula" in body(call) for call in sample.upgrade.sandbox.calls)
    sample.assert_exact()


def run_with_failures(sample, first, last):
    """Runs `sync --once` while Airtable fails these calls. Returns whether the run got that far."""
    sandbox = sample.upgrade.sandbox
    numbers = itertools.count(1)

    async def fail(call):
        if first <= next(numbers) <= last:
            raise refusal(503, "SERVICE_UNAVAILABLE")

    sandbox.faults.append(fail)
    with suppress(ConnectorError):
        sample.upgrade.finish(sample.sync(), after=10 * MINUTE)
    sandbox.faults.clear()
    return len(sandbox.calls) >= first


def run_into_one_failure(sample, number):
    return run_with_failures(sample, number, number)


def run_into_outage(sample, number):
    return run_with_failures(sample, number, math.inf)


def run_until_killed(sample, number):
    """Kills `sync --once` while Airtable carries out this call. Returns whether the run got that far.

    A cancelled run tidies up, which a killed one cannot. So its later calls do not arrive, and the database
    is put back to what had been committed.
    """
    sandbox = sample.upgrade.sandbox
    numbers = itertools.count(1)
    path = sample.url.removeprefix("sqlite:///")
    task = None

    async def run():
        nonlocal task
        task = asyncio.current_task()
        await sample.sync()

    async def kill(call):
        reached = next(numbers)
        if reached > number:
            raise ConnectionError
        if reached == number:
            with closing(sqlite3.connect(path)) as database:
                database.backup(committed)
            task.cancel()

    with closing(sqlite3.connect(":memory:")) as committed:
        sandbox.faults.append(kill)
        with suppress(asyncio.CancelledError):
            sample.upgrade.finish(run(), after=10 * MINUTE)
        sandbox.faults.clear()
        if len(sandbox.calls) < number:
            return False
        with closing(sqlite3.connect(path)) as database:
            committed.backup(database)
    return True


@pytest.mark.parametrize("interrupt", [run_until_killed, run_into_one_failure, run_into_outage])
def test_an_upgrade_that_is_interrupted_at_any_call_loses_and_reloads_nothing(tmp_path, interrupt):
    for number in itertools.count(1):
        folder = tmp_path / f"interrupted-at-call-{number}"
        with closing(Story()) as story:
            upgrade = Upgrade(story, folder)
            sample = database_sample(upgrade, f"sqlite:///{folder}/airtable.db")
            rows_before = sample.rows()
            versions_before = sample.versions()
            changes = first_edits(upgrade.airtable)

            if not interrupt(sample, number):
                break
            scanned = scanned_tables(upgrade.sandbox)
            changes |= second_edits(upgrade.airtable)
            sample.run()

            assert sample.written_since(rows_before) == changes, f"at call {number}"
            assert not scanned | scanned_tables(upgrade.sandbox), f"at call {number}"
            assert_one_version_each(sample, versions_before, changes)
            sample.assert_exact()
    assert number > 5, "the run made too few calls to have read the changes"


@pytest.fixture
def served_changes(served):
    """Rebuilds the samples' Airtable for the real process, and edits it. Returns the `op` of each edit."""

    def wait(seconds):
        served.frozen_at += seconds

    served.frozen_at = START
    airtable = rebuild_airtable(served.sandbox, wait, served.folder)
    write_catalog(served.folder, served.url, max_requests_per_second=1000)
    changes = first_edits(airtable)
    wait(10 * MINUTE)
    return changes


def test_the_capture_command_goes_on_from_the_state_file(served, served_changes):
    (served.folder / "state.json").write_text(read_sample("state-0.2.json", served.folder))

    sent = documents(served.run("capture", "--once", "--state", "state.json").stdout)

    assert operations(sent) == served_changes
    assert_nothing_private(sent)


def test_the_sync_command_goes_on_from_the_database(served, served_changes, database):
    restore_database(database, served.folder)
    served.env["SYNC_URL"] = database
    served.run("status")

    tables = json.loads(served.run("sync", "--once", "--json").stdout)["tables"]

    counts = [sum(table[kind] for table in tables) for kind in ("added", "changed", "deleted")]
    assert counts == [list(served_changes.values()).count(op) for op in "cud"]
    served.run("verify")
