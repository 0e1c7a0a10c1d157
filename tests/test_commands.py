"""The commands, as a user runs them."""

import json
import shutil
import time
from pathlib import Path

import httpx
import pytest

from source_airtable_native.sandbox import TOKEN, refusal

from .harness.process import documents, lines
from .harness.story import PLAIN, POLLED, comparable, rows, source

ROOT = Path(__file__).parent.parent


@pytest.fixture
def table(served):
    table = served.base.add_table("Items", PLAIN)
    table.create_many(rows(3))
    return table


def replay(*outputs):
    copy = {}
    for document in (document for output in outputs for document in documents(output)):
        if document["_meta"]["op"] == "d":
            copy.pop(document["id"], None)
        else:
            copy.setdefault(document["id"], {}).update(document["fields"])
    return {record_id: comparable(cells) for record_id, cells in copy.items()}


def test_the_demo_ends_with_an_exact_copy(served):
    shown = served.run("demo").stdout

    assert "4 changed, 1 deleted" in shown and "The database equals Airtable" in shown
    assert "We supply" in shown


def test_a_token_alone_captures_everything(served, table):
    result = served.run("capture", "--once", AIRTABLE_TOKEN=TOKEN)

    assert {doc["id"] for doc in documents(result.stdout)} == {served.base.id, table.id, *table.records}


def test_the_repositorys_catalog_works_as_it_stands_and_discover_fills_it_in(served, table):
    catalog = Path(shutil.copy(ROOT / "acmeCapture.yaml", served.folder))
    served.run("validate", AIRTABLE_TOKEN=TOKEN)

    served.run("discover", "--write", AIRTABLE_TOKEN=TOKEN)
    written = catalog.read_text()
    table.rename("Renamed")
    served.run("discover", "--write", AIRTABLE_TOKEN=TOKEN)

    assert catalog.read_text() == written
    assert "# The commands fill this in" in written and "${AIRTABLE_TOKEN}" in written
    assert f"target: acmeCo/Shop/Items/{table.id}" in written
    validated = json.loads(served.run("validate", "--json", AIRTABLE_TOKEN=TOKEN).stdout)
    assert len(validated["validated"]["bindings"]) == 3


def test_discover_writes_a_few_lines_for_each_further_table_and_prints_no_json(served, table):
    catalog = served.folder / "acmeCapture.yaml"
    served.run("discover", "--write", AIRTABLE_TOKEN=TOKEN)
    before = len(catalog.read_text().splitlines())
    served.base.add_table("More", POLLED)

    assert served.run("discover", "--write", AIRTABLE_TOKEN=TOKEN).stdout == ""

    assert len(catalog.read_text().splitlines()) - before == 9
    assert "4 listed" in served.run("validate", AIRTABLE_TOKEN=TOKEN).stderr


def test_discover_creates_a_catalog_where_there_is_none(served, table):
    served.run("discover", "new.yaml", "--write", AIRTABLE_TOKEN=TOKEN)

    assert "3 listed" in served.run("validate", "new.yaml", AIRTABLE_TOKEN=TOKEN).stderr


def test_a_capture_that_is_killed_midway_ends_with_an_exact_copy(served):
    table = served.base.add_table("Items", POLLED)
    table.create_many(rows(3000))
    served.catalog({"name": "Shop/Items"})
    with served.start("capture", "--state", "state.json") as process:
        before = "".join(process.stdout.readline() for _ in range(1250))
        process.kill()
        before += process.stdout.read()
    last = documents(before)[-1]["id"]
    table.delete(last)

    after = served.run("capture", "--state", "state.json", "--once").stdout

    assert replay(before, after) == source(table)
    assert len(documents(after)) < 2000
    assert documents(served.run("capture", "--state", "state.json", "--once").stdout) == []
    assert json.loads((served.folder / "state.json").read_text())["airtable"]["version"] == 1


def test_a_name_stays_pinned_to_its_table(served, table):
    served.catalog({"name": "shop / items "})
    first = served.run("capture", "--state", "s.json", "--once").stdout
    table.rename("Archive")
    served.base.add_table("Items", PLAIN).create({"Name": "An impostor"})
    table.create({"Name": "Fourth"})

    second = served.run("capture", "--state", "s.json", "--once").stdout

    assert replay(first, second) == source(table)


def test_discovered_bindings_keep_their_numbers_and_disabled_ones_stay_out(served, table):
    secret = served.base.add_table("Secret", PLAIN)
    secret.create({"Name": "Hidden"})
    served.catalog(
        {"resource": {"name": "Shop/Secret"}, "disable": True}, autoDiscover={"addNewBindings": True}
    )

    def numbers():
        output = served.run("capture", "--state", "s.json", "--once").stdout
        assert "Hidden" not in output
        sent = [line["captured"] for line in lines(output) if "captured" in line]
        return {each["binding"] for each in sent if each["doc"]["id"] in table.records}

    before = numbers()
    secret.rename("Renamed")
    served.sandbox.add_base("A new first base").add_table("Things", PLAIN)
    table.create({})
    assert numbers() == before == {2}


def test_one_failing_base_does_not_stop_the_others(served, table):
    other = served.sandbox.add_base("Other")
    other.add_table("Things", PLAIN)
    served.catalog()
    served.run("capture", "--state", "s.json", "--once")

    async def fail(call):
        if call.base_id == other.id:
            raise refusal(422, "INVALID_REQUEST_UNKNOWN")

    served.sandbox.faults.append(fail)
    record = table.create({})

    assert documents(served.run("capture", "--state", "s.json", "--once", code=3).stdout)[0]["id"] == record
    report = json.loads(served.run("status", "--state", "s.json", "--json").stdout)
    assert [each["name"][:12] for each in report["bindings"] if each["waiting"]] == ["tables", "Other/Things"]


def test_a_second_capture_may_not_share_the_state_file(served, table):
    served.catalog()
    with served.start("capture", "--state", "s.json") as first:
        first.stdout.readline()
        try:
            assert (
                "Another capture is using s.json"
                in served.run("capture", "--state", "s.json", code=75).stderr
            )
        finally:
            first.kill()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{cut sho", "not a state file"),
        ("[1]", "not a state file"),
        ('{"airtable": {"version": 99}}', "Upgrade"),
        ('{"airtable": {"bindings": {"a": {"epoch": []}}}}', "damaged"),
    ],
)
def test_a_bad_state_file_is_refused_and_left_alone(served, table, content, words):
    served.catalog()
    (served.folder / "s.json").write_text(content)

    assert words in served.run("capture", "--state", "s.json", "--once", code=2).stderr
    assert (served.folder / "s.json").read_text() == content


def test_validate_reports_all_problems_together(served, table):
    served.catalog(
        {"name": "Shop/Nothing"},
        {"name": "tables", "intervall": "1h"},
        {"name": "Shop/Items"},
        {"name": f"{served.base.id}/Items"},
    )

    message = served.run("validate", code=2).stderr

    assert "Shop/Nothing" in message and "both mean" in message and "intervall" in message


def test_a_missing_token_is_named(served):
    assert "AIRTABLE_TOKEN is not set" in served.run("discover", code=2).stderr


def test_names_cannot_steer_the_terminal(served):
    served.sandbox.add_base("\x1b[2JGone", permission="none")

    message = served.run("discover", AIRTABLE_TOKEN=TOKEN).stderr

    assert "Gone" in message and "\x1b" not in message


def test_the_sandbox_command_serves_a_base_that_can_be_edited(served):
    with served.start("sandbox", "--port", "0") as process:
        try:
            url = next(line for line in process.stdout if "export" in line).split()[1].partition("=")[2]
            with httpx.Client(
                base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False
            ) as http:
                base = http.get("/v0/meta/bases").json()["bases"][0]["id"]
                created = http.post(f"/v0/{base}/Orders", json={"fields": {"Order": "R-9000"}}).json()
            time.sleep(1)  # That call counts towards the base's rate limit.
            output = served.run("capture", "--once", AIRTABLE_TOKEN=TOKEN, AIRTABLE_API_URL=url).stdout
        finally:
            process.kill()

    assert created["id"] in {document["id"] for document in documents(output)}


def test_two_disabled_bindings_of_one_name_both_stay_out(served, table):
    bases = [served.base, served.sandbox.copy_base(served.base, "Shop")]
    off = [
        {"resource": {"name": "Shop/Items", "id": f"{base.id}/{table.id}"}, "disable": True} for base in bases
    ]
    served.catalog(*off, autoDiscover={"addNewBindings": True})

    served.base.add_table("Public", PLAIN).create({"Name": "Shown"})

    output = served.run("capture", "--once").stdout

    assert "Shown" in output and "Item 0" not in output


def test_sigterm_ends_a_capture_whose_output_is_blocked(served, table):
    table.create_many(rows(3000))
    served.catalog()
    with served.start("capture") as process:
        next(line for line in process.stdout if "Item" in line and "createdTime" in line)
        process.terminate()
        try:
            assert process.wait(30) == 130
        finally:
            process.kill()
