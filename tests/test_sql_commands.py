"""`sync`, `export` and `status --from`, as a user runs them."""

import csv
import json
import resource
import socket
import time
from urllib.parse import urlsplit

import pytest

from source_airtable_native.sandbox import TOKEN

from .harness.story import PLAIN, rows
from .harness.sync_host import query


@pytest.fixture
def table(served):
    table = served.base.add_table("Items", PLAIN | {"Share": {"type": "formula", "formula": "1 / {Qty}"}})
    table.create_many(rows(3))
    served.catalog()
    return table


def test_a_token_alone_leaves_a_database_that_the_same_command_keeps_exact(served, table):
    (served.folder / "acmeCapture.yaml").unlink()
    first = served.run("sync", "--once", AIRTABLE_TOKEN=TOKEN).stdout
    _, edited, deleted = table.records
    table.update(edited, {"Name": None})
    table.delete(deleted)

    second = served.run("sync", "--once", AIRTABLE_TOKEN=TOKEN).stdout

    assert "3 added, 0 changed, 0 deleted, 1 errored cells" in first
    assert "0 added, 1 changed, 1 deleted, 0 errored cells, 4 calls" in second
    stored = query(f"sqlite:///{served.folder}/airtable.db", "SELECT name, qty FROM shop__items ORDER BY qty")
    assert stored == [{"name": "Item 0", "qty": 0}, {"name": None, "qty": 1}]
    assert "Shop/Items" in served.run("status", "--max-age", "1h").stdout


def test_a_real_kill_midway_and_a_second_writer(served, table, database):
    table.create_many(rows(3000))
    served.sandbox.switches.latency = 0.03
    with served.start("sync", "--to", database) as process:
        try:
            while len(served.sandbox.calls) < 15 and process.poll() is None:
                time.sleep(0.01)
            assert "Another `sync`" in served.run("sync", "--once", "--to", database, code=75).stderr
        finally:
            process.kill()

    served.run("sync", "--once", SYNC_URL=database)

    assert sorted(row["id"] for row in query(database, "SELECT id FROM shop__items")) == table.sorted_ids()
    assert json.loads(served.run("status", "--from", database, "--json").stdout)["bindings"][0][
        "last_success"
    ]


def test_a_target_names_the_table_unless_that_is_taken(served, table, database):
    query(database, "CREATE TABLE taken (x TEXT)")
    served.catalog({"resource": {"name": "Shop/Items"}, "target": "acmeCo/taken"})
    assert "There is a table taken already" in served.run("sync", "--once", "--to", database, code=3).stderr

    served.catalog({"resource": {"name": "Shop/Items"}, "target": "acmeCo/stock"})
    served.run("sync", "--once", "--to", database)

    assert len(query(database, "SELECT * FROM stock")) == 3


@pytest.mark.parametrize(("schema", "actual"), [("raw", "raw"), ("at_{base}", "at_shop")])
def test_the_schema_is_remembered(served, table, postgres, schema, actual):
    served.run("sync", "--once", "--to", postgres, "--schema", schema)
    table.create({})
    served.base.add_table("Later", PLAIN)

    served.run("sync", "--once", "--to", postgres)

    assert len(query(postgres, f"SELECT * FROM {actual}.shop__items")) == 4
    assert query(postgres, f"SELECT * FROM {actual}.shop__later") == []
    assert "Shop/Later" in served.run("status", "--from", postgres).stdout


def test_export_keeps_text_from_running_as_a_formula(served, database):
    table = served.base.add_table("Items", PLAIN | {"Done": "checkbox", "Tags": "multipleSelects"})
    names = ["=1+1", " @cmd", "-2+3", 'Café, "quoted"\nline', "+44 20 7946 0000", "-2", "+1 (2)+A1"]
    table.create_many({"Name": name, "Qty": -number, "Tags": ["é"]} for number, name in enumerate(names))
    served.catalog()
    served.run("sync", "--once", "--to", database)

    def exported(*flags):
        served.run("export", "out", "--from", database, *flags)
        with (served.folder / "out" / "shop__items.csv").open(newline="", encoding="utf-8") as file:
            return sorted(csv.DictReader(file), key=lambda row: -float(row["qty"]))

    safe = exported()
    assert [row["name"] for row in safe] == ["'=1+1", "' @cmd", "'-2+3", *names[3:6], "'+1 (2)+A1"]
    assert (safe[1]["qty"], safe[1]["done"], safe[1]["tags"]) == ("-1", "false", '["é"]')
    assert safe[0]["created_time"].endswith(".000Z")
    assert [row["name"] for row in exported("--raw")] == names


def test_a_full_disk_loses_nothing(served, table):
    served.run("sync", "--once")
    table.create_many({"Name": "x" * 2000} for _ in range(1000))

    full = served.run("sync", "--once", code=75, limits={resource.RLIMIT_FSIZE: 500_000})
    assert "free some space" in full.stderr

    served.run("sync", "--once")
    assert len(query(f"sqlite:///{served.folder}/airtable.db", "SELECT id FROM shop__items")) == 1003


@pytest.mark.parametrize(
    ("url", "code", "words"),
    [
        ("postgresql://kit:hunter2@127.0.0.1:{port}/db", 75, "Check that the server runs"),
        ("postgresql://kit:pa@hunter2@127.0.0.1:{port}/db", 2, "percent-encode"),
        ("postgresql://kit:hunter2/x@127.0.0.1:{port}/db", 2, "percent-encode"),
        ("postgresql://kit:hunter2%zz@127.0.0.1:{port}/db", 2, "percent-encode"),
        ("oracle://kit:hunter2@127.0.0.1:{port}/db", 2, "no database that `sync` knows"),
        ("sqlite:///missing/folder.db", 2, "Check the path"),
        ("sqlite:///acmeCapture.yaml", 2, "not a database"),
    ],
)
def test_a_bad_database_gets_a_plain_message_without_the_password(served, table, url, code, words):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = url.format(port=unused.getsockname()[1])
        message = served.run("sync", "--once", "--to", url, code=code, LOG_LEVEL="debug").stderr

    assert words in message and "hunter2" not in message


def test_a_wrong_user_is_a_bad_setting(served, table, postgres):
    parts = urlsplit(postgres)
    url = parts._replace(netloc=f"nobody:hunter2@{parts.hostname}:{parts.port}").geturl()

    message = served.run("sync", "--once", "--to", url, code=2).stderr

    assert "user, password and database" in message and "hunter2" not in message


def test_postgresql_without_the_extra(served, table):
    (served.folder / "psycopg.py").write_text("raise ModuleNotFoundError")

    with served.start("sync", "--to", "postgresql://127.0.0.1:1/db") as process:
        said = process.stderr.read()

    assert process.returncode == 2 and "`sql` extra" in said


def test_a_newer_format_is_refused(served, table, database):
    served.run("sync", "--once", "--to", database)
    query(database, "UPDATE _airtable_format SET version = 3")

    assert "Upgrade" in served.run("sync", "--once", "--to", database, code=2).stderr


def test_reading_commands_do_not_create_a_database(served):
    assert "Run `sync` first" in served.run("export", "out", code=2).stderr
    assert list(served.folder.iterdir()) == []


@pytest.mark.parametrize("command", ["sync", "status", "export"])
def test_a_url_without_its_option_is_not_quoted(served, command):
    message = served.run(command, "postgresql://kit:hunter2@127.0.0.1:1/db", code=2).stderr

    assert "--from" in message and "hunter2" not in message


def test_two_targets_may_end_alike(served, table):
    other = served.base.add_table("Other", PLAIN)
    served.catalog(
        *({"resource": {"name": f"Shop/{t.name}"}, "target": f"a/{t.name}/people"} for t in (table, other))
    )

    served.run("sync", "--once")

    names = [
        row["sql_table"]
        for row in query(f"sqlite:///{served.folder}/airtable.db", "SELECT * FROM _airtable_tables")
    ]
    assert len(set(names)) == 2 and all(name.startswith("people") for name in names)


def test_a_capture_finds_its_schema_beside_another_in_the_default_one(served, table, postgres):
    (served.folder / "acmeCapture.yaml").unlink()
    env = {"SYNC_URL": postgres, "AIRTABLE_TOKEN": TOKEN}
    served.run("sync", "--once", "--schema", "raw", **env)
    served.run("sync", "--once", "--capture", "a/second", **env)
    table.create({})

    served.run("sync", "--once", **env)

    assert [len(query(postgres, f"SELECT * FROM {name}.shop__items")) for name in ("raw", "public")] == [4, 3]


def test_a_row_too_wide_for_postgresql_is_named(served, postgres):
    names = [f"Field {number}" for number in range(450)]
    served.base.add_table("Wide", dict.fromkeys(names, "singleLineText")).create(
        dict.fromkeys(names, "x" * 22)
    )
    served.catalog({"name": "Shop/Wide"})

    message = served.run("sync", "--once", "--to", postgres, code=3).stderr

    assert "Shop/Wide failed" in message and "fewer fields" in message


def test_a_run_that_forgets_its_file_does_not_capture_what_the_file_left_out(served, table):
    served.catalog({"name": "Shop/Items", "exclude_fields": ["Name"]})
    (served.folder / "acmeCapture.yaml").rename(served.folder / "private.yaml")
    served.run("sync", "private.yaml", "--once")
    served.catalog({"name": "Shop/Items"})
    served.run("sync", "--once", code=2)
    (served.folder / "acmeCapture.yaml").unlink()

    assert "private.yaml, and this run" in served.run("sync", "--once", code=2, AIRTABLE_TOKEN=TOKEN).stderr
    assert (
        "name it acmeCo/airtable"
        in served.run("sync", "--once", "--capture", "a/b", AIRTABLE_TOKEN=TOKEN).stderr
    )


def test_a_withdrawn_base_raises_the_alarm_until_bases_leaves_it_out(served, table):
    other = served.sandbox.add_base("Other")
    other.add_table("Things", PLAIN)
    served.run("sync", "--once")
    served.sandbox.tokens[TOKEN].withdrawn.add(other.id)

    assert "Other/Things" in served.run("sync", "--once", code=3).stderr
    assert "Add the base" in served.run("status").stdout

    served.config["bases"] = ["Shop"]
    served.catalog()
    served.run("sync", "--once")


def test_a_failed_discovery_does_not_revive_a_removed_binding(served, table):
    served.catalog({"name": "Shop/Items", "exclude_fields": ["Name"]})
    served.run("sync", "--once")
    served.config["bases"] = ["Typo"]
    served.catalog()

    served.run("sync", "--once", code=3)

    assert "name" not in query(f"sqlite:///{served.folder}/airtable.db", "SELECT * FROM shop__items")[0]
