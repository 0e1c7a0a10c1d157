"""The Python interface, as a program or a notebook uses it."""

import asyncio
import logging
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from itertools import islice
from pathlib import Path

import pytest

import source_airtable_native as airtable
from source_airtable_native.sandbox import TOKEN

from .harness.story import PLAIN, rows
from .harness.sync_host import query


@pytest.fixture
def table(served, monkeypatch):
    for name in ("SYNC_URL", "AIRTABLE_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(served.folder))
    monkeypatch.setenv("AIRTABLE_API_URL", served.url)
    monkeypatch.setenv("AIRTABLE_TOKEN", TOKEN)
    monkeypatch.chdir(served.folder)
    table = served.base.add_table("Items", PLAIN | {"Share": {"type": "formula", "formula": "6 / {Qty}"}})
    table.create_many(rows(4))
    return table


def test_sync_status_plan_and_export(served, table):
    report = airtable.sync(history=True)

    assert (report.ok, report.calls) == (True, len(served.sandbox.calls))
    assert [(t.name, t.sql_table, t.added, t.errored_cells) for t in report.tables] == [
        ("Shop/Items", "shop__items", 4, 1)
    ]
    assert len(query("sqlite:///airtable.db", "SELECT * FROM shop__items__history")) == 4
    assert airtable.status(max_age=timedelta(hours=1)).fresh
    assert airtable.plan().bindings[-1].records == 4
    assert airtable.verify().equal
    assert list(airtable.export("out").values()) == [4, 4]


def test_a_table_that_fails_shows_in_the_report_and_is_raised_after_the_other_changes(served, table):
    gone = served.base.add_table("Gone", PLAIN)
    served.catalog({"name": "Shop/Items"}, {"name": "Gone", "id": f"{served.base.id}/{gone.id}"})
    served.base.delete_table(gone)

    report = airtable.sync(catalog="acmeCapture.yaml")
    assert not report.ok and [bool(table.problem) for table in report.tables] == [False, True]

    seen = []
    with pytest.raises(airtable.TablesFailed, match="Gone failed"):
        for change in airtable.changes():
            seen.append(change.id)
    assert seen == table.sorted_ids()


def test_changes_are_whole_records_without_metadata(served, table):
    served.catalog()
    first = list(airtable.changes(state="state.json"))
    _, one, two, _ = table.records
    table.change_field("Share", name="Part", formula="12 / {Qty}")
    table.delete(two)

    second = {change.id: change for change in airtable.changes(state="state.json")}

    assert {(change.op, change.base, change.table) for change in first} == {("c", "Shop", "Items")}
    assert (second[one].op, second[one].fields) == ("u", {"Name": "Item 1", "Qty": 1, "Part": 12})
    assert (second[two].op, second[two].fields) == ("d", {})
    assert list(airtable.changes(state="state.json")) == []


def test_changes_advances_only_past_what_was_consumed(served, table):
    table.create_many(rows(246))
    served.catalog()
    with pytest.raises(ZeroDivisionError):
        for number, _ in enumerate(airtable.changes(state="state.json")):
            assert 1 / (130 - number)

    rest = list(airtable.changes(state="state.json"))

    assert [change.id for change in rest] == table.sorted_ids()[130:]
    assert {change.op for change in rest} == {"c"}
    assert [thread.name for thread in threading.enumerate() if thread.name == "airtable"] == []


def test_a_change_that_was_only_looked_at_is_deleted_later(served, table):
    served.catalog()
    (looked_at,) = islice(airtable.changes(state="state.json"), 1)
    table.delete(looked_at.id)

    assert ("d", looked_at.id) in [(change.op, change.id) for change in airtable.changes(state="state.json")]


def test_it_works_inside_an_event_loop_and_leaves_signals_and_logging_alone(served, table):
    served.catalog()
    logger = logging.getLogger("source_airtable_native")

    async def notebook():
        before = (signal.getsignal(signal.SIGINT), logger.level, logger.propagate, logging.root.handlers[:])
        during = {signal.getsignal(signal.SIGINT) for _ in airtable.changes()}
        assert airtable.sync().ok and during == {before[0]}
        assert before == (
            signal.getsignal(signal.SIGINT),
            logger.level,
            logger.propagate,
            logging.root.handlers,
        )

    asyncio.run(notebook())


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: airtable.sync(token="patWrong.0000"), airtable.BadToken),
        (lambda: airtable.sync(token=""), airtable.SettingsError),
        (lambda: airtable.sync(to="oracle://host/db"), airtable.SettingsError),
        (lambda: airtable.plan(catalog="missing.yaml"), airtable.SettingsError),
        (lambda: list(airtable.changes(state="/dev/null/state.json")), airtable.ConnectorError),
        (lambda: airtable.status(), airtable.SettingsError),
        (lambda: airtable.status(max_age=60), airtable.SettingsError),
        (lambda: airtable.sync(to=Path("airtable.db")), airtable.SettingsError),
        (lambda: airtable.sync(history="no"), airtable.SettingsError),
        (lambda: airtable.changes(resync=[1]), airtable.SettingsError),
    ],
)
def test_every_error_is_a_connector_error(table, call, error):
    assert issubclass(error, airtable.ConnectorError)
    with pytest.raises(error):
        call()


def test_importing_is_cheap_nothing_is_printed_and_an_unfinished_pass_does_not_hang(served, table):
    program = """
import sys, source_airtable_native as airtable
assert not {"httpx", "pydantic", "asyncio"} & sys.modules.keys()
assert airtable.sync().ok
unfinished = airtable.changes(state="state.json")
next(unfinished)
"""
    served.sandbox.add_base("Closed", permission="none")  # It gets a warning.
    served.catalog()

    result = subprocess.run([sys.executable, "-c", program], env=served.env, capture_output=True, timeout=60)

    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@pytest.mark.parametrize("call", [airtable.sync, lambda: list(airtable.changes())], ids=["sync", "changes"])
def test_a_token_that_can_list_nothing_raises(served, table, call):
    served.sandbox.tokens[TOKEN].scopes.remove("schema.bases:read")

    with pytest.raises(airtable.ReadError, match="may not list bases"):
        call()


def test_changing_the_folder_during_a_pass_does_not_move_the_state(served, table, monkeypatch):
    elsewhere = served.folder / "elsewhere"
    elsewhere.mkdir()

    for _ in airtable.changes(state="state.json"):
        monkeypatch.chdir(elsewhere)

    assert list(elsewhere.iterdir()) == []
    assert list(airtable.changes(state=served.folder / "state.json")) == []
