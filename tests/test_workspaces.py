"""Which automatic budget applies: one for each workspace, by the size of its bases and by Airtable's cap."""

import json
import re
from collections import Counter
from contextlib import closing

import pytest

from source_airtable_native.sandbox import TOKEN, Reply
from source_airtable_native.settings.capture import Limits

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, Story, is_read, rows
from .harness.workloads import APRIL


def budget_in_log(caplog):
    return re.findall(r"The budget is ([\d,]+) calls", caplog.text)[-1]


@pytest.mark.parametrize(("records", "budget"), [(1000, "800"), (1001, "50,000")])
def test_the_automatic_budget_follows_the_largest_base(story, caplog, records, budget):
    other = story.table(PLAIN, 900, base=story.sandbox.add_base("Other"))
    story.capture(story.table(PLAIN, 600, "First"), story.table(PLAIN, records - 600, "Second"), other)

    assert budget_in_log(caplog) == budget


def test_a_base_too_large_for_any_capped_plan_is_not_limited(story, caplog):
    story.capture(story.table({"Name": "singleLineText", "Qty": "number"}, 50_001))
    story.wait(5 * MINUTE)
    story.calls()

    story.wait(14 * MINUTE)

    assert "There is no limit on calls" in caplog.text
    assert len(story.calls()) > 500


@pytest.mark.parametrize("names_workspaces", [True, False])
def test_a_small_base_keeps_its_own_budget_beside_a_paid_workspace(story, names_workspaces):
    story.switches.names_workspaces = names_workspaces
    story.token.scopes.add("webhook:manage")
    free = story.sandbox.add_base("Hobby", workspace=story.sandbox.add_workspace(monthly_cap=1000))
    neighbour = story.sandbox.add_base("Neighbour")
    small = story.table(PLAIN, 50, base=free)
    story.capture(story.table(PLAIN, 1500), small, story.table(PLAIN, 50, base=neighbour))
    story.wait(2 * DAY)

    calls = Counter(call.base_id for call in story.calls())
    assert calls[story.base.id] > 2 * 288 and calls[free.id] < 200
    assert (calls[neighbour.id] > 2 * 288) == names_workspaces
    small.create({})
    story.wait(6 * HOUR)
    story.assert_exact(small)


@pytest.mark.parametrize("feed", [False, True])
@pytest.mark.parametrize(("records", "moved", "budget"), [(900, 400, "800"), (30_000, 21_000, "50,000")])
def test_records_that_move_between_tables_are_not_counted_twice(story, caplog, feed, records, moved, budget):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    old, new = story.table(POLLED, records, "Old"), story.table(PLAIN, 0, "New")
    story.capture(old, new)
    story.wait(10 * MINUTE)

    with story.base.action():
        for record_id in list(old.records)[:moved]:
            old.delete(record_id)
    new.create_many(rows(moved))
    story.wait(HOUR)

    assert len(story.rows(new)) == moved
    assert re.findall(r"The budget is ([\d,]+)|There is no limit", caplog.text) == [budget]


@pytest.mark.parametrize("feed", [False, True])
def test_a_base_that_grows_raises_the_budget_and_one_that_shrinks_lowers_it_on_the_1st(story, caplog, feed):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    story.wait(APRIL - 2 * DAY - story.now())
    first, second = story.table(POLLED, 600, "First"), story.table(POLLED, 300, "Second")
    story.capture(first, second)

    added = second.create_many(rows(200))
    story.wait(10 * MINUTE if feed else DAY)
    assert budget_in_log(caplog) == "50,000"

    for record_id in added:
        second.delete(record_id)
    story.wait(APRIL - MINUTE - story.now())
    assert budget_in_log(caplog) == "50,000"
    story.wait(HOUR)
    assert budget_in_log(caplog) == "800"


@pytest.mark.parametrize(("is_upgraded", "budget"), [(False, "800"), (True, "50,000")])
def test_a_cap_puts_a_downgraded_workspace_on_800_until_a_read_shows_an_upgrade(
    story, caplog, is_upgraded, budget
):
    story.wait(APRIL - 6 * DAY - story.now())
    story.base.workspace.monthly_cap = 1000
    table = story.table(POLLED, 1500)
    story.capture(table)
    story.wait(2 * DAY)
    assert budget_in_log(caplog) == "800" and "monthly cap" in caplog.text
    story.calls()

    story.base.workspace.monthly_cap = None if is_upgraded else 1000
    table.create({})
    story.wait(APRIL - story.now())
    assert is_upgraded or 3 <= len(story.calls()) <= 4
    story.wait(2 * DAY)

    assert budget_in_log(caplog) == budget
    story.assert_exact(table)


def workspaces(served, *command):
    report = json.loads(served.run(*command, "--json").stdout)
    listed = {each["id"]: (each["bases"], each["monthly_call_budget"]) for each in report["workspaces"]}
    return report["monthly_call_budget"], listed


def test_plan_and_status_list_the_workspaces(served):
    served.env["AIRTABLE_TOKEN"] = TOKEN
    served.catalog()
    served.base.add_table("Items", PLAIN).create_many(rows(1500))
    hobby = served.sandbox.add_base("Hobby", workspace=served.sandbox.add_workspace())
    hobby.add_table("Items", PLAIN).create({})
    expected = {served.base.workspace.id: ([served.base.id], 50_000), hobby.workspace.id: ([hobby.id], 800)}

    assert workspaces(served, "plan") == (50_800, expected)
    served.sandbox.calls.clear()
    said = served.run("sync", "--once").stderr
    served.run("sync", "--once")

    assert "800 calls a month for the workspace of Hobby" in said and "raise" not in said
    assert workspaces(served, "status") == (50_800, expected)
    status = json.loads(served.run("status", "--json").stdout)
    assert sum(each["calls_this_month"] for each in status["workspaces"]) == len(served.sandbox.calls)
    assert sum(call.path.endswith(hobby.id) for call in served.sandbox.calls) == 1


def test_the_budget_option_is_remembered_ranked_and_forgotten(served):
    served.base.add_table("Items", PLAIN).create({})
    served.catalog()

    def budget_after(*options):
        served.run("sync", "--once", *options)
        return workspaces(served, "status")[0]

    assert budget_after("--budget", "90000") == budget_after() == workspaces(served, "plan")[0] == 90_000
    served.config["advanced"]["monthly_call_budget"] = 7000
    served.catalog()
    assert [budget_after(), budget_after("--budget", "6000"), budget_after()] == [7000, 6000, 7000]
    del served.config["advanced"]["monthly_call_budget"]
    served.catalog()
    assert [budget_after(), budget_after("--budget", " Auto"), budget_after()] == [6000, 800, 800]
    for wrong in ("lots", "-1", "1.5", "90,000"):
        assert "--budget" in served.run("sync", "--once", "--budget", wrong, code=2).stderr


def test_the_budget_option_lifts_a_cap(served):
    served.base.add_table("Items", PLAIN).create_many(rows(1001))
    served.catalog()
    served.run("sync", "--once")
    served.sandbox.switches.monthly_cap_reached = True
    served.run("sync", "--once", code=75)
    served.sandbox.switches.monthly_cap_reached = False
    assert workspaces(served, "status")[0] == 800

    served.run("sync", "--once", "--budget", "auto")

    assert workspaces(served, "status")[0] == 50_000


def test_the_rate_option_is_remembered_and_forgotten(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        story.switches.latency = 0.01
        story.bind(story.table(PLAIN, 1500))
        story.host.every = HOUR

        def rate_with(option):
            story.host.limits = Limits(rate=option)
            story.restart()
            calls = [call for call in story.calls() if is_read(call)]
            return round((len(calls) - 1) / (calls[-1].time - calls[0].time))

        assert [rate_with(option) for option in (2, None, 5, "auto", None)] == [2, 2, 5, 4, 4]


def test_the_count_and_the_size_of_release_0_2_are_taken_over(story, caplog):
    story.capture(story.table(POLLED, 1001))
    story.host.kill()
    common = story.host.state["airtable"]["common"]
    common["calls"] = {"2026-01": 49_990}
    common["spending"] = {
        "limit": 50_000,
        "most_records": 1001,
        "pace": {"credit": 5, "since": 1},
        "reserved": 3,
    }

    story.restart(then=3 * DAY)

    assert budget_in_log(caplog) == "50,000" and 0 < len(story.calls()) <= 7


def test_the_count_of_release_0_2_counts_towards_every_workspace(story):
    other = story.sandbox.add_base("Other", workspace=story.sandbox.add_workspace())
    story.capture(story.table(POLLED, 5), story.table(POLLED, 1, base=other))
    story.host.kill()
    common = story.host.state["airtable"]["common"]
    common |= {"calls": {"2026-01": 700}, "spending": {"limit": 800}}

    story.restart(then=25 * DAY)

    calls = Counter(call.base_id for call in story.calls())
    assert 50 < calls[story.base.id] <= 100 and 50 < calls[other.id] <= 100


def test_an_answer_that_is_cut_off_is_not_taken_for_a_base_without_a_workspace(story):
    small = story.table(PLAIN, 50, base=story.sandbox.add_base("Neighbour"))
    story.on_call(Reply(200, b'{"id": "app'), when=lambda call: call.path.endswith(small.base.id))
    story.capture(story.table(PLAIN, 1500), small)

    story.wait(DAY)

    assert sum(call.base_id == small.base.id for call in story.calls()) > 160
