"""The files of attachments are copied once, safely, and outlive their links."""

import hashlib
import json
import os
import uuid
from contextlib import closing

import httpx
import obstore
import pytest

import source_airtable_native as airtable
from source_airtable_native.airtable.attachments import safe_name
from source_airtable_native.airtable.downloads import is_allowed
from source_airtable_native.sandbox import TOKEN

from .harness.files import stored_files
from .harness.process import documents
from .harness.story import DAY, HOUR, MINUTE, POLLED, Story, is_read
from .harness.sync_host import query

FIELDS = POLLED | {"Files": "multipleAttachments"}


@pytest.fixture
def folder(story, tmp_path):
    story.config["attachments"] = {"url": str(tmp_path / "files")}
    return tmp_path / "files"


@pytest.fixture
def bucket():
    """The settings for a new path in the test server's bucket."""
    if not (endpoint := os.environ.get("TEST_S3_URL")):
        pytest.skip("S3: run .ci/run, which starts a server")
    keys = {"access_key_id": "tester", "secret_access_key": "tester-secret"}
    return {"url": f"s3://files/{uuid.uuid4().hex}", "endpoint": endpoint, "region": "us-east-1", **keys}


def in_bucket(settings):
    config = {key: value for key, value in settings.items() if key != "url"}
    store = obstore.store.from_url(settings["url"], config=config, client_options={"allow_http": True})
    return {file["path"]: bytes(store.get(file["path"]).bytes()) for file in store.list().collect()}


def fill(sandbox, table, count, size=0):
    """Adds records with a file each, and returns what the store should then hold."""
    contents = [b"%d." % number * (size // 2 or 1) for number in range(count)]
    files = [sandbox.upload("Contract.pdf", content) for content in contents]
    table.create_many({"Files": [file]} for file in files)
    places = (f"{table.base.id}/{file['id']}/Contract.pdf" for file in files)
    return dict(zip(places, contents, strict=True))


def first_id(expected):
    return next(iter(expected)).split("/")[1]


def lookup_of(story, table, **options):
    """Another table, whose one record looks up the files of this one's first."""
    other = story.table(POLLED, name="Other")
    link = other.add_field("Items", "multipleRecordLinks", linkedTableId=table.id)
    options |= {"recordLinkFieldId": link, "fieldIdInLinkedTable": table.field("Files")["id"]}
    other.add_field("Files", "multipleLookupValues", **options)
    other.create({"Items": list(table.records)[:1]})
    return other


@pytest.mark.parametrize(
    ("filename", "name"),
    [
        ("Contract (v2).pdf", "Contract (v2).pdf"),
        ("../../etc/passwd", "_.._etc_passwd"),
        ("..", "file"),
        ("", "file"),
        ("a\\b:c#1%2F\x00\n.txt", "a_b_c_1_2F__.txt"),
        ("契約書.pdf", "契約書.pdf"),
        ("é" * 200 + ".jpeg", "é" * 57 + ".jpeg"),
    ],
)
def test_a_file_name_is_only_a_name(filename, name):
    assert safe_name(filename) == name


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://v5.airtableusercontent.com/a", True),
        ("https://dl.airtable.com/a", True),
        ("http://127.0.0.1:8787/a", True),
        ("http://127.0.0.1:8788/a", False),
        ("http://v5.airtableusercontent.com/a", False),
        ("https://v5.airtableusercontent.com:8443/a", False),
        ("https://notairtableusercontent.com/a", False),
        ("https://airtableusercontent.com.example.com/a", False),
        ("https://v5.airtableusercontent.com@example.com/a", False),
        ("file:///etc/hostname", False),
    ],
)
def test_which_links_are_followed(url, allowed):
    assert is_allowed(httpx.URL(url), httpx.URL("http://127.0.0.1:8787")) is allowed


def test_each_file_is_copied_once_keeps_its_place_and_outlives_its_record(story, folder):
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 3)
    other = lookup_of(story, table, result={"type": "multipleAttachments"})
    renamed, deleted, _ = table.records
    story.capture(table, other)
    assert sum(map(is_read, story.calls())) == 2

    (file,) = table.records[renamed].cells[table.field("Files")["id"]]
    table.update(renamed, {"Files": [file | {"filename": "Signed.pdf"}]})
    table.delete(deleted)
    story.restart(then=DAY)

    assert stored_files(folder) == expected and len(story.sandbox.downloads) == 3
    assert not any("authorization" in call.headers for call in story.sandbox.downloads)
    for row in (story.rows(table)[renamed], *story.rows(other).values()):
        (file,) = row["fields"]["Files"]
        assert (file["filename"], file["location"]) == ("Signed.pdf", next(iter(expected)))


def test_switching_it_on_copies_the_existing_files_and_a_new_place_gets_them_again(story, caplog, tmp_path):
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 3)
    story.capture(table)
    assert "The links of 3 attachments expire in two hours" in caplog.text

    for place in ("first", "second"):
        story.config["attachments"] = {"url": str(tmp_path / place)}
        story.publish()
        assert stored_files(tmp_path / place) == expected
    assert {row["fields"]["Files"][0]["location"] for row in story.rows(table).values()} == expected.keys()


def test_the_files_of_comments_are_copied_and_their_links_renewed(story, folder):
    table = story.table(POLLED, 1)
    file = story.sandbox.upload("Photo.png", b"pixels")
    table.comment(min(table.records), "Look.")["attachments"] = [file]
    story.switches.file_faults[file["id"]] = ["expired"]
    story.config["advanced"]["discover_comments"] = True
    comments = f"{story.base.id}/{table.id}/comments"

    story.capture(comments)

    (comment,) = story.rows(comments).values()
    assert stored_files(folder) == {comment["attachments"][0]["location"]: b"pixels"}


@pytest.mark.parametrize(
    "settings",
    [{"exclude_fields": ["Files"]}, {"hash_fields": ["Files"]}, {"copy_attachments": False}],
    ids=str,
)
def test_private_and_opted_out_files_are_not_copied(story, folder, settings):
    story.config["advanced"]["hash_key"] = "a key"
    table = story.table(FIELDS)
    fill(story.sandbox, table, 1)
    story.bind(lookup_of(story, table), copy_attachments="copy_attachments" not in settings)

    story.capture(table, **settings)

    assert len(story.copy(table)) == 1 and story.sandbox.downloads == []


@pytest.mark.parametrize("fault", ["expired", "error page", "short", "stall", "https://example.invalid/file"])
@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
def test_a_bad_download_is_never_stored_and_stops_no_other(story, folder, caplog, fault, lasts):
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 3)
    story.switches.file_faults[first_id(expected)] = [fault] * (100 if lasts else 1)

    story.capture(table)
    story.wait(3 * MINUTE)

    assert len(story.copy(table)) == 3
    assert stored_files(folder) == dict(list(expected.items())[lasts:])
    assert ("is not copied yet" in caplog.text) is lasts
    requests = (*story.sandbox.downloads, *story.sandbox.calls)
    assert {request.headers["host"] for request in requests} == {"127.0.0.1"}
    story.switches.file_faults.clear()
    story.wait(2 * HOUR)
    assert stored_files(folder) == expected


def test_a_file_without_a_size_is_checked_once_its_size_is_known(story, folder):
    story.switches.size_delay = 10 * MINUTE
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 2)
    story.switches.file_faults[first_id(expected)] = ["error page", "short"]
    story.capture(table)
    assert stored_files(folder).keys() == expected.keys()

    story.wait(DAY)

    assert stored_files(folder) == expected and len(story.sandbox.downloads) == 4


def test_records_do_not_wait_and_expired_links_are_renewed_100_to_a_call(story, folder):
    story.switches.file_latency = 20
    story.switches.link_lifetime = 2 * MINUTE
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 400)

    story.capture(table, interval="P1D")
    assert len(story.copy(table)) == 400 > len(stored_files(folder))
    story.calls()
    story.wait(HOUR)

    assert stored_files(folder) == expected and 0 < len(story.calls()) <= 5
    assert sum(call.status == 200 for call in story.sandbox.downloads) == 400


@pytest.mark.parametrize("host", ["flow", "sql"])
def test_pending_files_survive_kills(tmp_path, host):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db" if host == "sql" else None)) as story:
        story.config["attachments"] = {"url": str(tmp_path / "files")}
        story.switches.file_latency = 2
        table = story.table(FIELDS)
        expected = fill(story.sandbox, table, 150)
        story.bind(table)
        story.publish(then=5)

        for _ in range(3):
            story.restart(then=4.5)
        story.restart(then=2 * MINUTE)

        assert stored_files(tmp_path / "files") == expected
        assert sum(call.status == 200 for call in story.sandbox.downloads) == 150


def test_a_running_capture_waits_for_its_store(story, folder, caplog):
    table = story.table(FIELDS)
    story.capture(table)
    folder.rmdir()
    folder.write_text("This is in the way.")
    expected = fill(story.sandbox, table, 2)
    story.wait(HOUR)
    assert len(story.copy(table)) == 2 and caplog.text.count("Can't store attachments") == 1

    folder.unlink()
    folder.mkdir()
    story.wait(5 * MINUTE)

    assert stored_files(folder) == expected


def test_sync_lists_the_files_remembers_the_place_and_verify_repairs_them(served, database):
    table = served.base.add_table("Items", FIELDS)
    expected = fill(served.sandbox, table, 3)
    folder = served.folder / "files"
    served.catalog()
    served.env["SYNC_URL"] = database
    assert "The links of 3 attachments expire" in served.run("sync", "--once").stdout
    assert "--attachments" in served.run("plan").stdout

    assert "3 stored (6 bytes), 0 pending" in served.run("sync", "--once", "--attachments", "files").stdout
    expected |= fill(served.sandbox, table, 1, size=10)
    served.run("sync", "--once")

    assert stored_files(folder) == expected
    rows = query(database, "SELECT * FROM _airtable_files WHERE stored_at IS NOT NULL AND problem IS NULL")
    assert {row["location"]: (row["file_name"], row["size"], row["sha256"]) for row in rows} == {
        place: ("Contract.pdf", len(content), hashlib.sha256(content).hexdigest())
        for place, content in expected.items()
    }
    for command in ("status", "plan"):
        assert json.loads(served.run(command, "--json").stdout)["files"]["stored_bytes"] == 16
    served.run("verify")

    gone, cut = sorted(expected)[:2]
    (folder / gone).unlink()
    (folder / cut).write_bytes(b"")
    found = json.loads(served.run("verify", "--json", code=4).stdout)
    assert found["files"] == {"files": 4, "missing": [gone, cut], "behind": []}
    served.run("verify", "--repair")
    served.run("verify")
    assert stored_files(folder) == expected

    fill(served.sandbox, table, 1)
    served.run("sync", "--once", "--attachments", "off")
    served.run("sync", "--once")
    assert stored_files(folder) == expected


def test_a_single_run_says_which_file_failed_and_the_next_gets_it(served):
    table = served.base.add_table("Items", FIELDS)
    expected = fill(served.sandbox, table, 2)
    served.sandbox.switches.file_faults[first_id(expected)] = ["expired"] * 3
    served.catalog()
    command = ("capture", "--once", "--state", "s.json", "--attachments", "files")

    result = served.run(*command, code=75)

    assert next(iter(expected)) in result.stderr and "/attachments/" not in result.stderr
    assert sum("location" in str(document) for document in documents(result.stdout)) == 2
    assert "1 pending" in served.run("status", "--state", "s.json").stdout
    served.run(*command)
    assert stored_files(served.folder / "files") == expected


def test_changes_ends_when_the_files_are_stored(served):
    expected = fill(served.sandbox, served.base.add_table("Items", FIELDS), 2)
    served.catalog()
    folder = served.folder / "files"

    changes = list(airtable.changes(catalog=served.folder / "acmeCapture.yaml", attachments=folder))

    assert {change.fields["Files"][0]["location"] for change in changes} == expected.keys()
    assert stored_files(folder) == expected


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_small_empty_and_large_files_arrive_whole_and_a_cut_one_not_at_all(served, request, place):
    settings = request.getfixturevalue("bucket") if place == "bucket" else {"url": "files"}
    served.config["attachments"] = settings
    table = served.base.add_table("Items", FIELDS)
    expected = fill(served.sandbox, table, 2, size=20_000_000) | fill(served.sandbox, table, 20)
    empty = served.sandbox.upload("契約 #1?.txt", b"")
    table.create({"Files": [empty]})
    expected[f"{served.base.id}/{empty['id']}/契約 _1_.txt"] = b""
    served.sandbox.switches.file_faults[first_id(expected)] = ["short"] * 3
    served.catalog()
    served.run("validate")

    def differences():
        stored = in_bucket(settings) if place == "bucket" else stored_files(served.folder / "files")
        return [each for each in expected | stored if expected.get(each) != stored.get(each)]

    served.run("sync", "--once", code=75)
    assert differences() == list(expected)[:1]

    served.run("sync", "--once")
    served.run("verify")
    assert differences() == []


def test_a_wrong_key_is_named_and_loses_nothing(served, bucket):
    expected = fill(served.sandbox, served.base.add_table("Items", FIELDS), 2)
    served.config["attachments"] = bucket | {"secret_access_key": "not-the-secret"}
    served.catalog()

    for command, code in ((["validate"], 2), (["sync", "--once"], 75)):
        said = served.run(*command, code=code).stderr
        assert "Can't store attachments in s3://files" in said and "not-the-secret" not in said

    served.config["attachments"] = {"url": bucket["url"]}
    served.catalog()
    served.env |= {"AWS_ENDPOINT_URL": bucket["endpoint"]}
    served.env |= {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "tester-secret"}
    with served.start("sync", "--once") as process:
        assert process.wait() == 0
    assert in_bucket(bucket) == expected


@pytest.mark.parametrize("url", ["ftp://host/x", "s3://key:hunter2@bucket/x", "s3:/bucket", "https://host/x"])
def test_a_place_that_is_not_understood_is_refused(served, url):
    said = served.run("sync", "--once", "--attachments", url, code=2, AIRTABLE_TOKEN=TOKEN).stderr

    assert "give a folder, s3://bucket/path" in said and "hunter2" not in said


def test_one_place_that_cannot_be_written_stops_no_other_file(served):
    expected = fill(served.sandbox, served.base.add_table("Items", FIELDS), 150)
    obstacle = (served.folder / "files" / min(expected)).parent
    obstacle.parent.mkdir(parents=True)
    obstacle.write_text("This is in the way.")
    served.catalog()

    assert "149 stored" in served.run("sync", "--once", "--attachments", "files", code=75).stdout


@pytest.mark.parametrize("output_bytes", range(0, 1500, 150))
def test_a_kill_during_a_move_to_a_new_place_leaves_no_file_behind(story, folder, output_bytes):
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 2)
    story.capture(table)
    story.config["attachments"] = {"url": str(folder.with_name("new"))}
    story.host.kill_after = output_bytes
    story.publish()

    story.host.kill_after = None
    story.restart(then=10 * MINUTE)

    assert stored_files(folder.with_name("new")) == expected


def test_the_file_of_a_deleted_record_is_found_again_after_its_folder_has_moved(served):
    table = served.base.add_table("Items", FIELDS)
    fill(served.sandbox, table, 2)
    served.catalog()
    served.run("sync", "--once", "--attachments", "files")
    table.delete(min(table.records))
    served.run("sync", "--once")
    (served.folder / "files").rename(served.folder / "moved")
    assert "There is no folder" in served.run("verify", "--repair", code=2).stderr

    assert "2 stored" in served.run("sync", "--once", "--attachments", "moved").stdout

    rows = query(f"sqlite:///{served.folder}/airtable.db", "SELECT sha256 FROM _airtable_files")
    assert all(row["sha256"] for row in rows) and len(served.sandbox.downloads) == 2


def test_a_pending_file_is_retired_when_its_binding_opts_out(served):
    expected = fill(served.sandbox, served.base.add_table("Items", FIELDS), 1)
    served.sandbox.switches.file_faults[first_id(expected)] = ["expired"] * 3
    served.catalog({"name": "Shop/Items"})
    served.run("sync", "--once", "--attachments", "files", code=75)

    served.catalog({"name": "Shop/Items", "copy_attachments": False})

    assert "0 pending" in served.run("sync", "--once").stdout
    served.run("verify")


def test_a_new_link_comes_from_the_files_own_record_although_a_lookup_showed_it_first(story, folder):
    table = story.table(FIELDS)
    expected = fill(story.sandbox, table, 1)
    other = lookup_of(story, table)
    story.switches.file_faults[first_id(expected)] = ["short"] * 3
    story.on_call(2, when=lambda call: table.id in call.path)
    story.capture(other, table)

    other.delete(min(other.records))
    story.wait(10 * MINUTE)

    assert stored_files(folder) == expected
