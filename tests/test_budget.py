"""The budget limits the calls really made, and buys the most freshness with them."""

import copy
import re
from collections import Counter
from contextlib import closing

import pytest

from source_airtable_native.api.stored import Store
from source_airtable_native.engine.schedule.allowance import month_of
from source_airtable_native.sandbox import refusal

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, Story, is_read
from .harness.workloads import APRIL, Workload

OUTAGE = refusal(503, "SERVICE_UNAVAILABLE")


def forecast(caplog):
    return int(re.findall(r"about ([\d,]+) calls a month", caplog.text)[-1].replace(",", ""))


def budget_in_log(caplog):
    return re.findall(r"The budget is ([\d,]+) calls", caplog.text)[-1]


@pytest.mark.parametrize("feed", [False, True])
def test_a_small_base_stays_within_the_free_plan_and_never_goes_silent(feed):
    with closing(Workload(5, 100, feed=feed)) as work:
        work.start()
        work.edit(30)
        work.story.wait(30 * DAY)
        work.stop()

        calls = work.story.calls()
        assert 700 < len(calls) <= 800
        assert len({call.time // DAY for call in calls}) == 30
        assert work.mean_delay < (4 if feed else 6) * HOUR
        work.story.wait(7 * DAY)
        work.story.assert_exact(*work.tables)


def test_a_scheduler_cannot_pass_the_budget_and_its_runs_succeed(tmp_path):
    with closing(Workload(2, 150, feed=False, database=f"sqlite:///{tmp_path}/airtable.db")) as work:
        work.story.host.every = 2 * HOUR
        work.start()
        work.edit(30)

        assert 600 < work.run(30) <= 800
        assert all(report.ok for report in work.story.host.reports)
        assert work.mean_delay < 4 * HOUR


def test_a_lasting_load_settles_at_the_even_pace_and_recovers_by_itself(caplog):
    caplog.set_level("INFO", "source_airtable_native")
    with closing(Workload(10, 20, monthly_call_budget=9000)) as work:
        work.start()
        work.edit(500)
        work.story.wait(DAY)
        work.story.calls()

        assert 200 < work.run(1) <= 300
        assert re.search(r"changes are read every .* until .*monthly_call_budget", caplog.text)
        work.edit(1)
        work.story.wait(3 * DAY)
        work.edit_delays.clear()
        work.change(work.tables[0])
        work.story.wait(7 * MINUTE)
        assert work.edit_delays


@pytest.mark.parametrize("feed", [False, True])
def test_the_forecast_of_a_slowed_capture_is_what_it_makes(story, caplog, feed):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    story.config["advanced"]["monthly_call_budget"] = 1500
    story.wait(APRIL - story.now())
    story.capture("bases", "tables", story.table(POLLED, 150, "Polled"), story.table(PLAIN, 250, "Plain"))
    story.calls()

    story.wait(30 * DAY)

    assert forecast(caplog) == pytest.approx(len(story.calls()), rel=0.1)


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

    assert "on a plan with no cap" in caplog.text
    assert len(story.calls()) > 500


def test_a_capture_that_release_0_1_shows_to_be_paid_for_keeps_its_pace_until_a_cap(story, caplog):
    table = story.table(POLLED, 3)
    story.host.state = {"airtable": {"version": 1, "common": {"calls": {"2025-12": 1001}}}}
    story.capture(table)
    assert budget_in_log(caplog) == "50,000"

    story.switches.monthly_cap_reached = True
    story.wait(HOUR)
    story.restart()

    assert budget_in_log(caplog) == "800"


def test_the_automatic_budget_never_stops_a_first_load(story):
    story.switches.page_cap = 1
    table = story.table(PLAIN, 900)

    story.capture(table)
    story.wait(HOUR)

    story.assert_exact(table)


def test_a_stated_interval_passes_the_automatic_budget_with_a_warning(story, caplog):
    story.capture(story.table(PLAIN, 1), interval="PT10S")
    story.wait(2 * HOUR)

    assert len(story.calls()) > 1400
    assert re.search(r"lead to about [\d,]+ calls a month, which passes the budget of 800", caplog.text)


def test_a_stated_budget_wins_over_a_stated_interval_and_schedule(story):
    story.config["advanced"]["monthly_call_budget"] = 500
    story.capture(story.table(POLLED, 250), interval="PT10S", schedule="* * * * *")

    story.wait(26 * DAY)

    calls = story.calls()
    assert len(calls) <= 500 and calls[-1].time > story.now() - DAY


def test_a_crash_loop_cannot_pass_the_budget(story):
    story.config["advanced"]["monthly_call_budget"] = 200
    story.bind(story.table(PLAIN, 1000))
    story.host.publish()
    story.calls()
    before = len(story.sandbox.calls)

    for _ in range(150):
        story.restart(then=story.dice.uniform(1.2, 2.2))

    assert 50 < len(story.sandbox.calls) - before <= 200


def test_the_halves_of_a_split_shard_keep_the_budget_together(story):
    story.config["advanced"]["monthly_call_budget"] = 1000
    story.capture(*(story.table(POLLED, 1, base=story.sandbox.add_base(f"Base {n}")) for n in range(6)))
    story.wait(5 * DAY)
    story.host.kill()
    months = Counter(month_of(call.time) for call in story.calls())
    inherited = story.host.state

    for half in ({"keyEnd": 2**31 - 1}, {"keyBegin": 2**31, "keyEnd": 2**32 - 1}):
        story.host.state = copy.deepcopy(inherited)
        story.host.range = half | {"rClockEnd": 2**32 - 1}
        story.restart(then=10 * DAY)
        story.host.kill()
        months.update(month_of(call.time) for call in story.calls())

    assert months.keys() == {"2026-01"} and 600 < months["2026-01"] <= 1000


def test_edits_arrive_by_polls_between_slowed_full_refreshes():
    with closing(Workload(1, 1000, feed=False, fields=PLAIN, monthly_call_budget=6000)) as work:
        work.start()
        work.edit(200)
        work.run(2)
        work.story.wait(DAY)

        assert work.mean_delay < 20 * MINUTE < HOUR < max(work.delete_delays)
        work.story.assert_exact(*work.tables)


def test_a_failing_table_takes_little_of_the_budget_and_comes_back(story):
    failing, healthy = story.table(PLAIN, 200, "Failing"), story.table(POLLED, 1, "Healthy")
    story.bind(failing, healthy)
    story.on_call(
        OUTAGE, when=lambda call: failing.id in call.path and b"offset" in call.content, times=10**9
    )
    story.config["advanced"]["monthly_call_budget"] = 2000

    story.restart(then=26 * DAY)
    assert sum(failing.id in call.path for call in story.calls()) <= 100

    story.sandbox.faults.clear()
    story.wait(4 * DAY)
    story.assert_exact(failing, healthy)


def test_a_short_outage_costs_a_few_calls_and_slows_nothing():
    with closing(Workload(20, 60, fields=PLAIN)) as work:
        story = work.story
        work.start()
        story.wait(2 * HOUR + MINUTE)
        story.calls()
        story.on_call(OUTAGE, when=lambda call: True, times=5)

        story.wait(6 * MINUTE)
        work.change(work.tables[0])
        story.wait(5 * MINUTE)

        assert len(story.calls()) <= 10 and work.edit_delays


def test_scans_for_a_webhook_that_keeps_vanishing_are_deferred_while_edits_arrive(caplog):
    caplog.set_level("INFO", "source_airtable_native")
    with closing(Workload(2, 1000, monthly_call_budget=3000)) as work:
        work.start()
        work.edit(50)
        work.every(HOUR, lambda: work.story.base.webhooks.hooks.clear())
        work.story.wait(DAY)
        work.story.calls()

        assert work.run(2) < 2 * 130
        assert work.mean_delay < 2 * HOUR and "It is owed a scan, which is deferred" in caplog.text
        work.story.wait(2 * DAY)
        work.story.assert_exact(*work.tables)


def test_polls_that_return_the_whole_table_are_slowed_and_reported(story, caplog):
    story.switches.ignores_time_filter = True
    story.config["advanced"]["monthly_call_budget"] = 9000
    story.capture(story.table(POLLED, 1000))
    story.wait(DAY)
    story.calls()

    story.wait(DAY)

    assert sum(map(is_read, story.calls())) <= 360
    assert caplog.text.count("returns the whole table for each poll") == 1


@pytest.mark.parametrize("cause", ["stated interval", "first load", "release 0.1"])
def test_calls_that_pass_the_automatic_budget_do_not_silence_the_other_tables(story, cause):
    costly, quiet = story.table(POLLED, 900 if cause == "first load" else 1, "Costly"), story.table(POLLED, 1)
    story.switches.page_cap = 1 if cause == "first load" else 100
    if cause == "release 0.1":
        story.host.state = {"airtable": {"version": 1, "common": {"calls": {"2026-01": 70_000}}}}
    story.bind(costly, **({"interval": "PT10M"} if cause == "stated interval" else {}))
    story.capture(quiet)
    story.wait(10 * MINUTE)
    story.switches.page_cap = 100
    story.wait(HOUR if cause == "release 0.1" else 5 * DAY)

    quiet.create({})
    story.wait(5 * MINUTE if cause == "release 0.1" else 3 * DAY)

    story.assert_exact(quiet)


def test_a_clock_that_is_in_the_next_month_lets_no_run_pass_the_budget(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        story.config["advanced"]["monthly_call_budget"] = 40
        story.bind(story.table(count=3))
        story.host.every = HOUR
        story.host_clock_error = 30 * DAY

        story.restart(then=10 * DAY)

        state = Store(url=story.host.url).read(None)
        assert len(story.calls()) <= 40 and state.common.calls["2026-02"] == 2  # Before any answer.
