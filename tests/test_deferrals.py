"""What the user is told when the budget holds something back."""

import json
import re
from contextlib import closing
from datetime import datetime
from unittest.mock import patch

import pytest

import source_airtable_native as airtable
from source_airtable_native.api.plan import make_plan
from source_airtable_native.api.status import read_status
from source_airtable_native.api.stored import Store
from source_airtable_native.api.sync import SyncOptions, sync_database
from source_airtable_native.sandbox import TOKEN

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, Story, rows, source
from .harness.sync_host import query
from .harness.workloads import APRIL


@pytest.fixture
def story(tmp_path, caplog):
    caplog.set_level("INFO", "source_airtable_native")
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        yield story


def status(story):
    with patch("time.time", story.now):
        return read_status(Store(url=story.host.url), None, None)


def moment(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("feed", [False, True])
def test_a_run_is_up_to_date_only_if_its_rows_are_and_otherwise_says_until_when(story, feed):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    table = story.table(POLLED, 50)
    story.host.every = 15 * MINUTE
    story.capture(table)
    promised = None

    for run in range(96):
        table.update(min(table.records), {"Qty": -run})
        story.wait(15 * MINUTE)
        report = story.host.reports[-1]
        until = report.tables[0].deferred_until

        assert report.ok and report.up_to_date == (story.copy(table) == source(table)) == (until is None)
        assert not promised or until is None or story.now() < moment(promised) + 30 * MINUTE
        promised = until and (promised or until)
    assert 20 < sum(not report.up_to_date for report in story.host.reports) < 70


def test_a_poll_that_stands_in_for_a_full_refresh_is_not_up_to_date_and_fails_after_a_week(story):
    story.config["advanced"]["monthly_call_budget"] = 100
    table = story.table(PLAIN, 4000)
    story.host.every = DAY
    story.capture(table)
    table.delete(min(table.records))
    table.create({})

    story.wait(DAY)
    report = story.host.reports[-1]
    assert report.ok and not report.up_to_date
    assert (report.tables[0].added, report.tables[0].deleted) == (1, 0)
    next_scan = moment(report.tables[0].deferred_until)
    assert next_scan > story.now() + 7 * DAY

    story.wait(7 * DAY)
    assert "held back its scan for more than a week" in story.host.reports[-1].tables[0].problem
    story.wait(next_scan + DAY - story.now())
    story.assert_exact(table)


def test_comments_that_are_a_week_old_fail(story):
    story.config["advanced"] |= {"discover_comments": True, "monthly_call_budget": 60}
    table = story.table(POLLED, 1200)
    story.host.every = DAY
    story.capture(table, f"{story.base.id}/{table.id}/comments")

    story.wait(5 * DAY)
    assert story.host.reports[-1].tables[1].deferred_until and not story.host.reports[-1].tables[1].problem
    story.wait(4 * DAY)
    assert "for more than a week" in story.host.reports[-1].tables[1].problem


def test_the_log_status_and_plan_of_a_slowed_service_give_one_answer(story, caplog):
    story.token.scopes.add("webhook:manage")
    story.capture(*(story.table(PLAIN, 1, base=story.sandbox.add_base(f"Base {n}")) for n in range(10)))
    assert "Everything is up to date. The next look for changes is at 2026-01-05 10:05" in caplog.text
    story.wait(2 * DAY)

    shown = status(story)
    planned = story.loop.run_until_complete(make_plan(story.host._source(), Store(url=story.host.url)))

    assert not any(table.waiting for table in shown.bindings) and shown.slowdown == planned.slowdown
    for table, plan in zip(shown.bindings, planned.bindings, strict=True):
        assert (table.interval_seconds, table.next_read) == (plan.interval_seconds, plan.next_read)
        assert table.deferred_until == table.next_read and table.interval_seconds > HOUR
    assert caplog.text.count("If your plan allows more calls") <= 2  # Once a day.
    first = min(shown.bindings, key=lambda table: table.next_read)
    story.wait(moment(first.next_read) + 5 * MINUTE - story.now())
    assert next(each for each in status(story).bindings if each.id == first.id).age_seconds < 10 * MINUTE


def test_a_service_that_is_a_day_behind_warns_and_shows_as_failing(story, caplog):
    story.config["advanced"]["monthly_call_budget"] = 30
    story.capture(story.table(POLLED, 1))

    story.wait(26 * HOUR)

    problem = "held back its changes for more than a day"
    assert re.search(f"WARNING .* is waiting. .*{problem}", caplog.text)
    assert problem in status(story).bindings[0].waiting
    assert problem in query(story.host.url, "SELECT problem FROM _airtable_status")[0]["problem"]


def test_pings_are_prompt_while_there_is_room_and_logged_when_there_is_none(story, caplog):
    story.token.scopes.add("webhook:manage")
    table = story.table(PLAIN, 50)
    story.bind(table)
    story.use_pings()
    story.restart(then=2 * HOUR)

    def type_for(edits):
        for _ in range(edits):
            table.update(min(table.records), {"Qty": round(story.now())})
            story.wait(70 / 45)
        story.wait(30)
        return story.copy(table) == source(table)

    assert type_for(45)
    assert not type_for(1000)
    assert caplog.text.count("holds back the pings of Shop") == 1


def test_changes_says_until_when_it_is_deferred_and_fails_after_a_day(served, monkeypatch):
    monkeypatch.chdir(served.folder)
    monkeypatch.setenv("AIRTABLE_API_URL", served.url)
    served.base.add_table("Items", PLAIN).create_many(rows(3))
    options = {"state": "state.json", "token": TOKEN, "rate": 1000}

    first = airtable.changes(**options)
    assert len(list(first)) == 3 and first.deferred_until is None
    deferred = airtable.changes(**options, budget=len(served.sandbox.calls))
    assert list(deferred) == [] and deferred.deferred_until

    state = served.folder / "state.json"
    state.write_text(re.sub(r'"synced_at":[0-9.]+', '"synced_at":1700000000', state.read_text()))
    with pytest.raises(airtable.TablesFailed, match="is spent") as raised:
        list(airtable.changes(**options))
    assert raised.value.temporary
    served.catalog()
    served.run("capture", "--once", "--state", "state.json", code=75)


def test_sync_prints_whether_it_is_up_to_date(served):
    served.base.add_table("Items", PLAIN).create({})
    served.catalog()
    assert json.loads(served.run("sync", "--once", "--json").stdout)["up_to_date"]

    report = json.loads(served.run("sync", "--once", "--json", "--budget", len(served.sandbox.calls)).stdout)

    assert report["ok"] and not report["up_to_date"] and report["tables"][0]["deferred_until"]


def test_edited_comments_that_take_more_than_a_week_to_go_through_fail(story):
    story.config["advanced"] |= {"discover_comments": True}
    table = story.table(POLLED, 300)
    for record_id in table.records:
        table.comment(record_id, "Noted.")
    story.lift_budget()
    story.host.every = 12 * HOUR
    story.wait(APRIL - HOUR - story.now())
    story.capture(table, f"{story.base.id}/{table.id}/comments")
    story.wait(10 * MINUTE)
    del story.config["advanced"]["monthly_call_budget"]

    story.restart(then=6 * DAY)
    assert story.host.reports[-1].ok and not story.host.reports[-1].up_to_date
    story.wait(3 * DAY)
    assert "for more than a week" in story.host.reports[-1].tables[1].problem


def test_a_scan_that_the_budget_can_never_pay_for_is_called_so(story):
    story.config["advanced"]["monthly_call_budget"] = 100
    story.host.every = DAY
    story.capture(story.table(PLAIN, 5500))
    story.wait(35 * DAY)

    planned = story.loop.run_until_complete(make_plan(story.host._source(), Store(url=story.host.url)))

    never = "more than half of the budget, so none is made"
    assert never in story.host.reports[-1].tables[0].problem and never in planned.warnings[0]


def test_a_run_that_is_stopped_is_not_up_to_date(story):
    story.bind(story.table(PLAIN, 3000))
    reports = []
    run = sync_database(
        story.host._source(), SyncOptions(story.host.url, once=True), on_cancel=reports.append
    )
    task = story.loop.create_task(run)
    story.wait(3)

    task.cancel()
    story.wait(1)

    assert 0 < reports[0].tables[0].added < 3000 and not reports[0].up_to_date
