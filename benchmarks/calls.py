"""Counts the calls of 30 days, on virtual time. Run it as: python -m benchmarks.calls [NAME ...]"""

import asyncio
import logging
import multiprocessing
import os
import statistics
import sys
import tempfile
from contextlib import chdir, closing

from source_airtable_native.api.plan import make_plan
from source_airtable_native.api.source import Source
from source_airtable_native.sandbox import refusal
from source_airtable_native.settings.capture import BindingSettings, CaptureSettings, Limits, TableOptions
from source_airtable_native.settings.durations import format_duration
from source_airtable_native.settings.models import Endpoint, Resource
from tests.harness.realistic import RealisticWorkload
from tests.harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, body, rows
from tests.harness.workloads import APRIL, Workload, office_hours, write_as_an_app

DAYS = int(os.environ.get("DAYS", "30"))
DATABASE = "sqlite:///airtable.db"

ROWS = []


def row(benchmark):
    ROWS.append(benchmark)
    return benchmark


def month(work, note=""):
    """Runs a workload for the month, waits for what is still on its way, and describes the result."""
    with closing(work):
        work.count_fetches()
        calls = work.run(DAYS)
        work.story.sandbox.faults.clear()
        work.wait_for_changes()
        result = f"{calls:,} calls"
        if len(work.edit_delays) > 1:
            high = statistics.quantiles(work.edit_delays, n=20)[-1]
            result += f"; edits {format_duration(work.mean_delay)} on average, {format_duration(high)} at p95"
        if work.edit_delays and work.story.base.webhooks.hooks:
            result += f"; {1 - work.fetched_edits / len(work.edit_delays):.1%} needed no fetch"
        if work.delete_delays:
            result += f"; deletes {format_duration(max(work.delete_delays))} at most"
    return result + (note() if callable(note) else note)


def edited(a_day, *arguments, when=None, **options):
    work = Workload(*arguments, **options)
    work.start()
    work.edit(a_day, **({"when": when} if when else {}))
    return work


def forecast(work):
    story = work.story
    bindings = [BindingSettings(Resource(name=f"{table.base.id}/{table.id}")) for table in work.tables]
    source = Source(CaptureSettings(Endpoint.model_validate(story.config), bindings), story.seams)
    return f"; plan said {story.loop.run_until_complete(make_plan(source, None)).calls_per_month:,}"


def from_cron(*arguments, every=15 * MINUTE, **options):
    work = Workload(*arguments, database=DATABASE, **options)
    work.story.host.every = every
    return work


@row
def idle(*arguments, **options):
    """Idle (goal: 16,000)"""
    work = Workload(*arguments, **options)
    note = forecast(work)
    work.start()
    return month(work, note)


@row
def idle_without_feed():
    """Idle, without the feed (goal: 50,000)"""
    return idle(feed=False)


@row
def busy():
    """2,000 edits a day in 20 tables of 200 (goal: 12,000, and 3 minutes)"""
    return month(edited(2000, 20, 200))


@row
def very_busy():
    """20,000 edits a day (goal: 26,000, and 3 minutes)"""
    return month(edited(20_000))


@row
def very_busy_each_minute():
    """20,000 edits a day, with an interval of 1 minute (goal: 55,000, and 40 s)"""
    work = Workload()
    work.start(interval="1m")
    work.edit(20_000)
    return month(work)


@row
def realistic():
    """2,000 edits a day to all kinds of field, in 20 linked tables of 100 (goal: 95% need no fetch)"""
    work = RealisticWorkload(100)
    work.start()
    work.edit(2000)
    return month(work)


@row
def typing():
    """In each working day, people type 350 texts of 20 keystrokes each (goal: 95% need no fetch)"""
    work = Workload(20, 200)

    async def type_text(table, record_id, text):
        for length in range(1, len(text) + 1):
            table.update(record_id, {"Name": text[:length]})
            work.note_edit(record_id)
            await asyncio.sleep(work.dice.uniform(0.1, 0.5))

    def begin_typing():
        if office_hours(work.story.now()):
            table = work.dice.choice(work.tables)
            text = "".join(work.dice.choices("abcdefgh ", k=20))
            work.story.loop.create_task(type_text(table, work.dice.choice(table.sorted_ids()), text))

    work.start()
    work.every(lambda: work.dice.expovariate(350 / 8 / HOUR), begin_typing)
    return month(work)


@row
def busy_without_feed():
    """2,000 edits a day, no feed, no Last modified time field (goal: 50,000, 20 minutes, deletes in 12 hours)"""
    return month(edited(2000, feed=False, fields=PLAIN))


@row
def free_plan():
    """30 edits a day in 5 tables of 100 (goal: 800, and 1 hour)"""
    return month(edited(30, 5, 100))


@row
def free_plan_from_cron():
    """5 tables of 150, no feed, 30 edits a day, from cron every 15 minutes (goal: 800)"""
    work = from_cron(5, 150, feed=False)
    work.start()
    work.edit(30)
    return month(work)


def with_comments(work):
    work.story.config["advanced"]["discover_comments"] = True
    for table in work.tables:
        for record_id in table.sorted_ids()[:20]:
            table.comment(record_id, "Noted.")
    work.start(*(f"{table.base.id}/{table.id}/comments" for table in work.tables))
    work.edit(200)


@row
def comments_from_cron():
    """5 tables of 400 with comments, 200 edits a day, from cron every 15 minutes (goal: 50,000)"""
    work = from_cron(5, 400)
    with_comments(work)
    return month(work)


def count_calls(work, is_counted):
    counted = []
    work.story.on_call(lambda: counted.append(1), when=is_counted, times=10**9)
    return lambda: f"; {len(counted):,} for the failing binding"


@row
def failing_page():
    """One page of a table of 2,000 always answers 503 (goal: 2,500 for that table)"""
    work = Workload()
    failing = work.story.table(PLAIN, 2000, "Failing")
    note = count_calls(work, lambda call: failing.id in call.path)
    pages = []

    def is_last_page(call):
        if failing.id not in call.path:
            return False
        offset = body(call).get("offset")
        if not offset:
            pages.clear()
        if offset not in pages:
            pages.append(offset)
        return len(pages) == 15

    work.story.on_call(refusal(503, "SERVICE_UNAVAILABLE"), when=is_last_page, times=10**9)
    work.start(failing)
    return month(work, note)


@row
def comments_without_scope():
    """Comments are on, but the token lacks their scope (goal: 2,500 for the comments)"""
    work = Workload()
    with_comments(work)
    work.story.token.scopes.remove("data.recordComments:read")
    note = count_calls(work, lambda call: call.path.endswith("/comments") or b"commentCount" in call.content)
    return month(work, note)


@row
def deleted_table():
    """A listed table is deleted, among 5 of 100, with a budget of 1,000"""
    work = Workload(5, 100, monthly_call_budget=1000)
    work.start()
    work.story.loop.call_later(HOUR, work.story.base.delete_table, work.tables.pop())
    work.edit(30)
    return month(work)


@row
def lost_webhook():
    """200 edits a day, and the webhook is deleted every hour (goal: 50,000)"""
    work = edited(200)
    work.every(HOUR, lambda: work.story.base.webhooks.hooks.clear())
    return month(work)


@row
def new_fields():
    """Six fields are added a day to a table of 30,000, with 200 edits a day (goal: 50,000)"""
    work = edited(200, 1, 30_000)
    (table,) = work.tables
    work.every(4 * HOUR, lambda: table.add_field(f"Field {len(table.fields)}"))
    return month(work)


@row
def short_outage():
    """Airtable answers 503 for 20 seconds, with no Last modified time field (goal: 10 more calls, 10 minutes)"""
    costs = []
    for outage in (0, 20):
        with closing(Workload(fields=PLAIN)) as work:
            story = work.story
            work.start()
            story.wait(2 * HOUR)
            story.calls()
            began = []

            def is_down(call, outage=outage, began=began):
                began[:] = began or [call.time]
                return call.time < began[0] + outage

            story.on_call(refusal(503, "SERVICE_UNAVAILABLE"), when=is_down, times=10**9)
            story.wait(6 * MINUTE)
            work.change(work.tables[0])
            costs.append(work.run(0.25))
    return f"{costs[1] - costs[0]} more calls; the next edit took {format_duration(work.mean_delay)}"


@row
def huge():
    """500,000 records, with 20 edits a day (goal: the feed every 5 minutes)"""
    return month(edited(20, 20, 25_000))


@row
def ignored_filter():
    """Airtable ignores the time filter; 5 polled tables, 200 edits a day (goal: 50,000)"""
    work = edited(200, 5, feed=False, fields=POLLED)
    work.story.switches.ignores_time_filter = True
    return month(work)


@row
def office():
    """7,000 edits in each working day, and quiet nights and weekends"""
    return month(edited(21_000, when=office_hours))


@row
def hot_table():
    """10,000 edits a day in one table among 40, and 200 in the rest"""
    work = edited(200, 40, 500)
    work.edit(10_000, work.tables[:1])
    return month(work)


@row
def imports():
    """200 edits a day, and an import of 5,000 records every fourth day"""
    work = edited(200, 10)
    work.every(4 * DAY, lambda: work.dice.choice(work.tables).create_many(rows(5000)))
    return month(work)


@row
def ten_bases():
    """Ten bases of 7 tables of 300, with 2,000 edits a day (goal: 50,000, and 8 minutes)"""
    return month(edited(2000, 7, 300, bases=10))


def pinged(*arguments):
    """Through `sync` into SQLite without a catalog, so the search for new tables counts too."""
    work = Workload(*arguments, database=DATABASE)
    work.story.use_pings()
    work.story.host.discovers = True
    work.start()
    return work


@row
def pings_idle():
    """With pings, idle (goal: 8,000)"""
    return month(pinged())


@row
def pings_edited():
    """With pings, 200 edits a day (goal: 15,000, and 1 s)"""
    work = pinged()
    work.edit(200)
    return month(work)


@row
def pings_typing():
    """With pings, someone edits every 3 s of each working day (goal: 50,000)"""
    work = pinged()
    work.edit(DAY / 3, work.tables[:1], when=office_hours)
    return month(work)


@row
def freshness():
    """From a change to its document, with the feed at PT1S (goal: 2 s)"""
    with closing(Workload()) as work:
        work.start(interval="PT1S")
        work.story.wait(2 * MINUTE)
        work.edit(DAY / 3)
        work.run(1 / 24)
    return f"{statistics.quantiles(work.edit_delays, n=20)[-1]:.1f} s at p95"


@row
def restart():
    """A restart with nothing due (goal: 3 calls)"""
    with closing(Workload()) as work:
        work.start()
        work.story.wait(2 * MINUTE)
        work.story.restart()
        return f"{len(work.story.calls())} calls"


def last_day(work):
    """Returns a function that says on which day of the month the last call was made."""
    times = []
    work.story.on_call(lambda: times.append(work.story.now()), when=lambda call: True, times=10**9)
    return lambda: f"; the last on day {(times[-1] - APRIL) // DAY + 1:.0f}"


def runs_of(work):
    """Returns a function that says how the month's runs ended."""

    def describe_runs():
        reports = work.story.host.reports[: int(DAYS * DAY / work.story.host.every)]
        current = sum(report.up_to_date for report in reports)
        failed = sum(not report.ok for report in reports)
        return f"; of {len(reports):,} runs, {current:,} were up to date and {failed:,} failed"

    return describe_runs


def idle_on_800(*arguments, **options):
    work = Workload(*arguments, **options)
    planned = forecast(work)
    work.start()
    day = last_day(work)
    return month(work, lambda: day() + planned)


@row
def idle_12_bases():
    """Idle, 12 bases of 5 tables of 150, no feed (goal: 800, and they last the month)"""
    return idle_on_800(5, 150, bases=12, feed=False)


@row
def idle_20_bases():
    """Idle, 20 bases of 3 tables of 150 (goal: 800, and they last the month)"""
    return idle_on_800(3, 150, bases=20)


@row
def idle_40_tables():
    """Idle, 40 tables of 20, no feed (goal: 800, and they last the month)"""
    return idle_on_800(40, 20, feed=False)


@row
def small_bases_daily():
    """8 bases of 5 tables of 150, no feed, 30 edits a day, from cron once a day (goal: 800)"""
    work = from_cron(5, 150, bases=8, feed=False, every=DAY)
    work.start()
    work.edit(30, deletes=False)
    return month(work, runs_of(work))


@row
def costly_scans():
    """A table of 3,000, no feed, 5 edits a day, from cron every 22 hours, with a budget of 400"""
    work = from_cron(1, 3000, feed=False, every=22 * HOUR, monthly_call_budget=400)
    work.start()
    work.edit(5)
    return month(work, runs_of(work))


@row
def small_from_cron():
    """A table of 50, 200 edits a day, from cron every 15 minutes (goal: 800)"""
    work = from_cron(1, 50)
    work.start()
    work.edit(200)
    return month(work, runs_of(work))


def all_commented(records):
    work = Workload(1, records, discover_comments=True)
    (table,) = work.tables
    for record_id in table.records:
        table.comment(record_id, "Noted.")
    comments = f"{table.base.id}/{table.id}/comments"
    work.start(comments)
    work.edit(10, deletes=False)
    return month(work, lambda: f"; the comments of {len(work.story.rows(comments))} records arrived")


@row
def comments_of_400():
    """400 records, each with a comment, and 10 edits a day (goal: 800)"""
    return all_commented(400)


@row
def comments_of_950():
    """950 records, each with a comment, and 10 edits a day (goal: 800)"""
    return all_commented(950)


def moved(records, count):
    work = Workload(1, records, feed=False, fields=POLLED)
    (old,) = work.tables
    new = work.story.table(PLAIN, 0, "New")
    work.start(new)
    work.tables.append(new)

    def move():
        for record_id in old.sorted_ids()[:count]:
            old.delete(record_id)
        new.create_many(rows(count))

    work.story.loop.call_later(HOUR, move)
    return month(work)


@row
def moved_of_900():
    """400 of 900 records are moved to another table, without the feed (goal: 800)"""
    return moved(900, 400)


@row
def moved_of_30000():
    """21,000 of 30,000 records are moved to another table, without the feed (goal: 50,000)"""
    return moved(30_000, 21_000)


@row
def two_workspaces():
    """A base of 1,500 records, and one of 50 in another workspace; 30 edits a day (goal: 800 for that)"""
    work = Workload(1, 1500)
    sandbox = work.story.sandbox
    base = sandbox.add_base("Hobby", workspace=sandbox.add_workspace(monthly_cap=1000))
    work.tables.append(work.story.table(PLAIN, 50, base=base))
    work.start()
    work.edit(30)
    return month(work, lambda: f"; {base.workspace.calls['2026-04']:,} in the small workspace")


@row
def downgraded():
    """A workspace with 1,500 records met Airtable's cap last month; 30 edits a day (goal: 800)"""
    work = Workload(1, 1500)
    work.story.base.workspace.monthly_cap = 1000
    work.story.capture(*work.tables)
    work.story.wait(APRIL - work.story.now())
    work.story.calls()
    work.edit(30)
    return month(work)


@row
def failing_start():
    """With 120 bases, a start every 5 minutes fails on a table that does not exist (goal: 800)"""
    with closing(from_cron(1, 1, bases=120, every=5 * MINUTE)) as work:
        host = work.story.host
        host.discovers = True
        host.table_options = TableOptions(["*/Nope"])
        work.story.wait(APRIL - work.story.now())
        work.story.restart(then=0)
        return f"{work.run(DAYS):,} calls"


@row
def remembered_budget():
    """A table of 50, 200 edits a day, from cron; only the first run has --budget 90000"""
    work = from_cron(1, 50)
    work.story.host.limits = Limits(budget=90_000)
    work.start()
    work.story.wait(MINUTE)
    work.story.host.limits = Limits()
    work.story.restart(then=0)
    work.edit(200)
    return month(work, runs_of(work))


@row
def passes_in_a_loop():
    """A table of 50, and 200 passes, each 5 s after the last (goal: each says whether it was held back)"""
    with closing(from_cron(1, 50, every=5)) as work:
        work.start()
        work.story.wait(199 * 5)
        tables = [report.tables[0] for report in work.story.host.reports]
        deferred = sum(table.deferred_until is not None for table in tables)
        return f"{len(work.story.calls())} calls; {deferred} of {len(tables)} passes say until when they wait"


@row
def thirty_bases():
    """30 bases of a table of 20, with 30 edits a day (goal: 800)"""
    work = Workload(1, 20, bases=30)
    planned = forecast(work)
    work.start()
    work.edit(30)
    return month(work, planned)


@row
def pinged_burst():
    """With pings and a table of 50, 45 edits in 70 s"""
    with closing(pinged(1, 50)) as work:
        work.story.wait(HOUR)
        for _ in range(45):
            work.change(work.tables[0])
            work.story.wait(70 / 45)
        work.wait_for_changes()
        return f"the slowest took {format_duration(max(work.edit_delays))}"


@row
def app_beside_a_load():
    """An app writes every 2 s during the first load of 20,000 records (goal: none is refused)"""
    with closing(Workload(1, 20_000)) as work:
        work.start()
        statuses = write_as_an_app(work.story, work.tables[0], every=2)
        return f"{statuses.count(429)} of {len(statuses)} writes were refused"


def describe(benchmark):
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return f"{benchmark.__doc__}: {benchmark()}"


if __name__ == "__main__":
    chosen = [benchmark for benchmark in ROWS if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    with multiprocessing.Pool(maxtasksperchild=1) as pool:
        for line in pool.imap_unordered(describe, chosen):
            print(line, flush=True)
