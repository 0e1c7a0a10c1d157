"""Input that is too large, too deep, misplaced or made to deceive."""

import json
import resource
import subprocess

import pytest

from source_airtable_native.errors import SettingsError
from source_airtable_native.safe_text import without_secrets
from source_airtable_native.sandbox import TOKEN, Reply
from source_airtable_native.settings.models import Advanced, Resource
from source_airtable_native.settings.parsing import parse_settings

from .harness.process import COMMAND
from .harness.story import HOUR, MINUTE, PLAIN, body, is_read
from .harness.sync_host import query

OTHER_TOKEN = "patAbCdEfGh123456." + "0f" * 32


def bomb(template):
    lines = ["a0: &a0 {x: 1}"]
    lines += [f"a{n}: &a{n} " + template % ", ".join([f"*a{n - 1}"] * 10) for n in range(1, 20)]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (bomb("[%s]"), "limit of 32 MB"),
        (bomb("{<<: [%s]}"), "limit of 32 MB"),
        ("a: &a " + "x" * 100_000 + "\nb: [" + "*a, " * 1000 + "]", "limit of 32 MB"),
        ("captures: " + "[" * 10_000 + "]" * 10_000, "limit of 100 levels"),
        ("captures: &a [*a]", "limit of 100 levels"),
        (
            "a0: &a0 []\n" + "\n".join(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 2000)),
            "limit of 100 levels",
        ),
    ],
    ids=["aliases", "merges", "long text", "brackets", "cycle", "chain"],
)
def test_a_catalog_past_a_limit_is_refused(served, content, words):
    (served.folder / "acmeCapture.yaml").write_text(content)

    assert words in run_capped(served, "validate")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["validate", "/dev/zero"], "limit of 32 MB"),
        (["status", "--state", "/dev/zero"], "no file"),
        ([], "256 MB"),
    ],
)
def test_an_endless_file_is_refused(served, arguments, words):
    assert words in run_capped(served, *arguments)


def run_capped(served, *arguments):
    """With 1 GB of memory, as Flow's container has, and an endless stdin."""
    with open("/dev/zero") as endless:
        result = subprocess.run(
            [*COMMAND, *arguments],
            cwd=served.folder,
            env=served.env,
            stdin=endless,
            capture_output=True,
            text=True,
            timeout=60,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        )
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("model", "setting", "words"),
    [
        (Resource, {"schedule": "0 0 1 * 5#5"}, "that ever fires"),
        (Resource, {"schedule": "0 0 30 2 *"}, "that ever fires"),
        (Resource, {"schedule": "0," * 600 + "0 * * * *"}, "five-field"),
        (Resource, {"interval": "9" * 400 + "s"}, "limit of 3,650 days"),
        (Resource, {"interval": "P522W"}, "limit of 3,650 days"),
        (Resource, {"max_records": 10**30}, "1000000000"),
        (Resource, {"name": "x" * 3000}, "2000 characters"),
        (Resource, {"filter_by_formula": "{" * 99_999}, "stray"),
        (Resource, {"filter_by_formula": "1+" * 50_000 + "1"}, "limit of 100,000"),
        (Advanced, {"monthly_call_budget": 10**400}, "1000000000"),
        (Advanced, {"max_requests_per_second": 1e-320}, "0.001"),
        (Advanced, {"api_base_url": "HTTP://airtable.invalid"}, "loopback only"),
        (Advanced, {"api_base_url": "https://kit:hunter2"}, "plain address"),
        (Advanced, {"api_base_url": "http://127.0.0.1\\@airtable.invalid"}, "plain address"),
        (Advanced, {"api_base_url": "https://999.1.1.1"}, "neither a name nor"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_setting_past_a_limit_is_refused(model, setting, words):
    with pytest.raises(SettingsError, match=words) as refusal:
        parse_settings(model, ({"name": "A/B"} if model is Resource else {}) | setting, "Here")
    assert "hunter2" not in str(refusal.value) and len(str(refusal.value)) < 400


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"no file '{OTHER_TOKEN}'.", "no file '***'."),
        (f"access_token:{TOKEN}", "access_token:***"),
        ("mysql://kit:p@ss/word@host/db", "mysql://kit:***@host/db"),
        ("host=h Password=hunter2 user=kit", "host=h Password=*** user=kit"),
        ("patients2026.yaml, patterns.json and http://127.0.0.1:8787/v0", None),
    ],
)
def test_secrets_are_hidden(text, shown):
    assert without_secrets(text) == (shown or text)


@pytest.mark.parametrize(
    "arguments",
    [
        ["sync", "--to", "postgresql://kit@127.0.0.1:1/db&password=hunter2"],
        ["sync", "--to", "postgresql://kit@127.0.0.1:1/db;pass=hunter2"],
        ["sync", "--to", "postgresql://kit@127.0.0.1:1/db?sslmode=require?password=hunter2"],
        ["sync", "--to", "postgresql:///kit:hunter2@127.0.0.1/db"],
        ["sync", "host=127.0.0.1 password=hunter2"],
        ["sync", OTHER_TOKEN],
        ["sync", "--once", "--resync", OTHER_TOKEN],
        ["status", OTHER_TOKEN],
        [OTHER_TOKEN],
    ],
    ids=" ".join,
)
def test_no_error_shows_a_secret_from_the_command_line(served, arguments):
    result = served.run(*arguments, code=2, AIRTABLE_TOKEN=TOKEN, LOG_LEVEL="debug")

    assert "Error" in result.stderr and "hunter2" not in result.stderr and OTHER_TOKEN not in result.stderr


@pytest.mark.parametrize("place", ["config", "bases", "interval"])
def test_no_error_shows_a_secret_from_the_catalog(served, place):
    secret = "patXXXX" if place == "config" else OTHER_TOKEN
    served.config = {"config": secret, "bases": served.config | {"bases": [secret]}}.get(place, served.config)
    served.catalog({"name": "tables", "interval": secret if place == "interval" else "1h"})

    message = served.run("validate", code=2).stderr

    assert place in message and secret not in message


def test_names_stay_text(served, database):
    name = "Items\nError: forged \x9b2J \u202e\x00"
    table = served.base.add_table(name, {"Na\x00me": "singleLineText"})
    table.create({"Na\x00me": "Kit"})
    served.base.name = name
    served.catalog()

    results = [
        served.run(*arguments, SYNC_URL=database)
        for arguments in (["sync", "--once"], ["status"], ["status", "--json"], ["plan"], ["plan", "--json"])
    ]

    shown = "".join(result.stdout + result.stderr for result in results)
    assert "forged" in shown and not any(text in shown for text in ("\nError", "\x9b", "\u202e", "\x00"))
    assert name in json.loads(results[2].stdout)["bindings"][0]["name"]
    (row,) = query(database, "SELECT * FROM _airtable_catalog WHERE field_id IS NOT NULL")
    assert row["field_name"] == "Na\ufffdme"
    assert query(database, f"SELECT na_me FROM {row['sql_table']}") == [{"na_me": "Kit"}]


def test_two_fields_of_one_name_both_arrive_whatever_their_order(story):
    table = story.table({"Name": "singleLineText", "Notes": "multilineText", "Other": "richText"})
    record = table.create({"Notes": "plain", "Other": "rich"})
    _, plain, rich = table.fields
    table.fields[rich]["name"] = "Notes"
    story.capture(table)
    assert story.copy(table)[record] == {f"Notes ({plain})": "plain", f"Notes ({rich})": "rich"}
    story.sent(table)

    table.fields[plain] = table.fields.pop(plain)
    story.restart(then=HOUR)

    assert story.sent(table) == []


@pytest.mark.parametrize("failing", ["every slice", "the last slice"])
@pytest.mark.parametrize("capture_deletes", [True, False])
def test_a_slice_whose_filter_matches_nothing_falls_back_to_one_walk(story, failing, capture_deletes):
    story.switches.latency = 0.6
    table = story.table(PLAIN, 6000)

    def fails(call):
        formula = body(call).get("filterByFormula", "") if is_read(call) else ""
        return "REGEX_MATCH" in formula and (failing == "every slice" or "yz]|" in formula)

    story.on_call(Reply(200, {"records": []}), when=fails, times=10**6)
    story.capture(table, capture_deletes=capture_deletes)
    story.wait(MINUTE)

    assert any(map(fails, story.calls()))
    story.assert_exact(table)
