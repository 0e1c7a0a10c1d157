"""The budget limits the calls really made, and buys the most freshness with them."""

import copy
import re
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pytest

from source_airtable_native.airtable.errors import BudgetSpent
from source_airtable_native.api.stored import Store
from source_airtable_native.engine.budget.account import month_of
from source_airtable_native.errors import TablesFailed
from source_airtable_native.sandbox import refusal
from source_airtable_native.settings.capture import TableOptions

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, Story, is_read, source
from .harness.sync_host import query, refuse_rows
from .harness.workloads import APRIL, Workload

OUTAGE = refusal(503, "SERVICE_UNAVAILABLE")


def forecast(caplog):
    return int(re.findall(r"about ([\d,]+) calls a month", caplog.text)[-1].replace(",", ""))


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
    # Without cells in its payloads, each edited table costs a fetch.
    with closing(Workload(10, 20, monthly_call_budget=9000)) as work:
        work.story.switches.ignores_includes = True
        work.start()
        work.edit(500)
        work.story.wait(2 * DAY)
        work.story.calls()

        assert 250 < work.run(1) <= 320
        assert re.search(r"it has deferred Shop/Table 0.* until .*monthly_call_budget", caplog.text)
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
    assert sum(failing.id in call.path for call in story.calls()) <= 2000 / 10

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
        assert work.mean_delay < 2 * HOUR and re.search("it has deferred.* Shop/Table", caplog.text)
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


def test_a_stated_interval_that_passes_the_automatic_budget_does_not_silence_the_other_tables(story):
    costly, quiet = story.table(POLLED, 1, "Costly"), story.table(POLLED, 1)
    story.bind(costly, interval="PT10M")
    story.capture(quiet)
    story.wait(5 * DAY)

    quiet.create({})
    story.wait(6 * HOUR)

    assert len(story.calls()) > 1400
    story.assert_exact(quiet)


def test_a_clock_that_is_in_the_next_month_lets_no_run_pass_the_budget(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        story.config["advanced"]["monthly_call_budget"] = 40
        story.bind(story.table(count=3))
        story.host.every = HOUR
        story.host_clock_error = 30 * DAY

        story.restart(then=10 * DAY)

        state = Store(url=story.host.url).read(None)
        assert len(story.calls()) <= 40
        assert sum(state.common.spending.months["2026-02"].calls.values()) == 2  # Before any answer.


def from_a_scheduler(tmp_path, every, *arguments, **options):
    work = Workload(*arguments, database=f"sqlite:///{tmp_path}/airtable.db", **options)
    work.story.host.every = every
    return work


def days_of_reads(calls, table):
    return sorted({(call.time - APRIL) // DAY for call in calls if is_read(call) and table.id in call.path})


def test_many_small_bases_take_turns_all_month_and_a_run_that_leaves_one_behind_fails(tmp_path):
    with closing(from_a_scheduler(tmp_path, DAY, 5, 150, bases=8, feed=False)) as work:
        work.start()
        work.story.wait(30 * DAY - HOUR)

        calls = work.story.calls()
        assert len(calls) <= 800
        for table in work.tables:
            days = days_of_reads(calls, table)
            assert days[-1] >= 25 and max(later - day for day, later in pairwise(days)) <= 5
        last = work.story.host.reports[-1]
        assert not last.ok and TablesFailed(last.failures).temporary
        assert "held back its changes for more than a day" in str(last.failures)


@pytest.mark.parametrize(("bases", "tables", "feed"), [(12, 1, True), (1, 20, False)])
def test_an_idle_service_makes_its_budget_last_the_month(bases, tables, feed):
    with closing(Workload(tables, 1, bases=bases, feed=feed)) as work:
        work.start()
        work.story.wait(30 * DAY - HOUR)

        calls = work.story.calls()
        assert len(calls) <= 800 and sum(call.time > APRIL + 23 * DAY for call in calls) > 80


def test_scans_neither_starve_the_edits_nor_are_cut_off(tmp_path):
    with closing(from_a_scheduler(tmp_path, 22 * HOUR, 1, 3000, feed=False, monthly_call_budget=400)) as work:
        (table,) = work.tables
        work.start()
        work.story.wait(MINUTE)
        work.story.calls()

        for run in range(30):
            table.update(min(table.records), {"Qty": -run})
            work.story.wait(22 * HOUR)

            assert work.story.host.reports[-1].tables[0].changed == 1
            assert sum(map(is_read, work.story.calls())) in (1, 30, 31)


def test_comments_that_the_budget_cannot_pay_at_once_resume_while_edits_arrive():
    with closing(Workload(1, 400, discover_comments=True)) as work:
        story = work.story
        (table,) = work.tables
        for record_id in table.records:
            table.comment(record_id, "Noted.")
        comments = f"{story.base.id}/{table.id}/comments"
        work.start(comments)
        work.edit(5, deletes=False)

        story.wait(50 * DAY)

        calls = story.calls()
        assert max(Counter(month_of(call.time) for call in calls).values()) <= 800
        assert max(work.edit_delays) < 12 * HOUR and len(story.rows(comments)) == 400
        table.comment(min(table.records), "New.")
        story.wait(7 * DAY)
        assert len(story.rows(comments)) == 401


def test_a_start_that_keeps_failing_is_stopped_and_leaves_calls_for_a_good_one(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        tables = [story.table(PLAIN, 1, base=story.sandbox.add_base(f"Base {n}")) for n in range(120)]
        story.bind(tables[0])
        story.host.unlisted = list(story.host.bindings)
        story.host.discovers = True
        story.host.every = 5 * MINUTE
        story.host.table_options = TableOptions(["*/Nope"])

        story.restart(then=2 * HOUR)
        assert len(story.calls()) < 800 * 0.6 and isinstance(story.host.reports[-1], BudgetSpent)

        story.host.table_options = TableOptions(["Base 0/*"])
        story.restart()
        story.assert_exact(tables[0])


def test_a_month_that_starts_on_the_28th_and_a_week_of_downtime(story):
    table = story.table(POLLED, 3)
    story.wait(APRIL - 4 * DAY - story.now())
    story.capture(table)
    story.wait(6 * DAY)
    story.host.kill()
    months = Counter(month_of(call.time) for call in story.calls())
    story.wait(7 * DAY)

    table.create({})
    story.restart()

    story.assert_exact(table)
    assert 700 < months["2026-03"] <= 800 and 40 < months["2026-04"] < 70


@pytest.mark.parametrize(("lowered_to", "reads"), [(3000, True), (100, False)])
def test_a_budget_that_is_lowered_in_mid_month(story, caplog, lowered_to, reads):
    story.config["advanced"]["monthly_call_budget"] = 50_000
    table = story.table(POLLED, 3)
    story.capture(table)
    story.wait(DAY)
    story.config["advanced"]["monthly_call_budget"] = lowered_to
    story.restart(then=5 * DAY)

    table.create({})
    story.wait(HOUR)

    assert len(story.calls()) < 700 and (story.copy(table) == source(table)) == reads
    assert ("budget of 100 calls is spent, until 2026-02-01" in caplog.text) != reads


def test_neither_a_retry_nor_a_new_table_waits_behind_a_large_scan(tmp_path):
    with closing(from_a_scheduler(tmp_path, 6 * HOUR, 1, 9000, monthly_call_budget=800)) as work:
        story = work.story
        small = story.table(POLLED, 5, "Small")
        story.host.discovers = True
        work.start(small)
        story.wait(6 * DAY)
        stop_refusing = refuse_rows(story.host.url, "shop__small")
        small.update(min(small.records), {"Qty": 13})
        story.wait(2 * DAY)

        query(story.host.url, stop_refusing)
        new = story.table(PLAIN, 1, "New")
        story.bind(new)  # The runs have their catalog already, so only discovery can find it.
        story.wait(30 * HOUR)

        story.assert_exact(small, new)


def test_a_first_load_that_keeps_failing_leaves_the_others_their_share(tmp_path):
    with closing(from_a_scheduler(tmp_path, 6 * HOUR, 1, 5, feed=False, monthly_call_budget=400)) as work:
        story = work.story
        large = story.table(POLLED, 1900, "Large")
        pages = Counter()

        def is_last_page(call):
            pages[call.time // HOUR] += large.id in call.path
            return large.id in call.path and pages[call.time // HOUR] > 15

        story.on_call(refusal(422, "UNKNOWN"), when=is_last_page, times=10**6)
        work.start(large)
        story.wait(30 * DAY - HOUR)

        assert pages.total() < 400 / 3 and not story.host.reports[-1].tables[0].problem
