"""Counts the calls of 30 days, on virtual time. Run it as: python -m benchmarks.calls [NAME ...]"""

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
from source_airtable_native.settings.capture import BindingSettings, CaptureSettings
from source_airtable_native.settings.durations import format_duration
from source_airtable_native.settings.models import Endpoint, Resource
from tests.harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, body, rows
from tests.harness.workloads import Workload, office_hours

DAYS = int(os.environ.get("DAYS", "30"))


def month(work, note=""):
    """Runs a workload for the month, waits for what is still on its way, and describes the result."""
    with closing(work):
        calls = work.run(DAYS)
        work.story.sandbox.faults.clear()
        work.wait_for_changes()
        result = f"{calls:,} calls"
        if len(work.edit_delays) > 1:
            high = statistics.quantiles(work.edit_delays, n=20)[-1]
            result += f"; edits {format_duration(work.mean_delay)} on average, {format_duration(high)} at p95"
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


def from_cron(*arguments, **options):
    work = Workload(*arguments, database="sqlite:///airtable.db", **options)
    work.story.host.every = 15 * MINUTE
    return work


def idle(**options):
    """Idle (goal: 16,000)"""
    work = Workload(**options)
    note = forecast(work)
    work.start()
    return month(work, note)


def idle_without_feed():
    """Idle, without the feed (goal: 50,000)"""
    return idle(feed=False)


def busy():
    """2,000 edits a day in 20 tables of 200 (goal: 50,000, and 10 minutes)"""
    return month(edited(2000, 20, 200))


def very_busy():
    """20,000 edits a day (goal: 50,000, and 20 minutes)"""
    return month(edited(20_000))


def busy_without_feed():
    """2,000 edits a day, no feed, no Last modified time field (goal: 50,000, 20 minutes, deletes in 12 hours)"""
    return month(edited(2000, feed=False, fields=PLAIN))


def free_plan():
    """30 edits a day in 5 tables of 100 (goal: 800, and 4 hours)"""
    return month(edited(30, 5, 100))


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


def comments_from_cron():
    """5 tables of 400 with comments, 200 edits a day, from cron every 15 minutes (goal: 50,000)"""
    work = from_cron(5, 400)
    with_comments(work)
    return month(work)


def count_calls(work, is_counted):
    counted = []
    work.story.on_call(lambda: counted.append(1), when=is_counted, times=10**9)
    return lambda: f"; {len(counted):,} for the failing binding"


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


def comments_without_scope():
    """Comments are on, but the token lacks their scope (goal: 2,500 for the comments)"""
    work = Workload()
    with_comments(work)
    work.story.token.scopes.remove("data.recordComments:read")
    note = count_calls(work, lambda call: call.path.endswith("/comments") or b"commentCount" in call.content)
    return month(work, note)


def deleted_table():
    """A listed table is deleted, among 5 of 100, with a budget of 1,000"""
    work = Workload(5, 100, monthly_call_budget=1000)
    work.start()
    work.story.wait(HOUR)
    work.story.base.delete_table(work.tables.pop())
    work.edit(30)
    return month(work)


def lost_webhook():
    """200 edits a day, and the webhook is deleted every hour (goal: 50,000)"""
    work = edited(200)
    work.every(HOUR, lambda: work.story.base.webhooks.hooks.clear())
    return month(work)


def new_fields():
    """Six fields are added a day to a table of 30,000, with 200 edits a day (goal: 50,000)"""
    work = edited(200, 1, 30_000)
    (table,) = work.tables
    work.every(4 * HOUR, lambda: table.add_field(f"Field {len(table.fields)}"))
    return month(work)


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


def huge():
    """500,000 records, with 20 edits a day (goal: the feed every 5 minutes)"""
    return month(edited(20, 20, 25_000))


def ignored_filter():
    """Airtable ignores the time filter; 5 polled tables, 200 edits a day (goal: 50,000)"""
    work = edited(200, 5, feed=False, fields=POLLED)
    work.story.switches.ignores_time_filter = True
    return month(work)


def office():
    """7,000 edits in each working day, and quiet nights and weekends"""
    return month(edited(21_000, when=office_hours))


def hot_table():
    """10,000 edits a day in one table among 40, and 200 in the rest"""
    work = edited(200, 40, 500)
    work.edit(10_000, work.tables[:1])
    return month(work)


def imports():
    """200 edits a day, and an import of 5,000 records every fourth day"""
    work = edited(200, 10)
    work.every(4 * DAY, lambda: work.dice.choice(work.tables).create_many(rows(5000)))
    return month(work)


def ten_bases():
    """Ten bases of 7 tables of 300, with 2,000 edits a day"""
    return month(edited(2000, 7, 300, bases=10))


def pinged(*arguments):
    """Through `sync` into SQLite without a catalog, so the search for new tables counts too."""
    work = Workload(*arguments, database="sqlite:///airtable.db")
    work.story.use_pings()
    work.story.host.discovers = True
    work.start()
    return work


def pings_idle():
    """With pings, idle (goal: 8,000)"""
    return month(pinged())


def pings_edited():
    """With pings, 200 edits a day (goal: 3 s)"""
    work = pinged()
    work.edit(200)
    return month(work)


def pings_typing():
    """With pings, someone edits every 3 s of each working day (goal: 50,000)"""
    work = pinged()
    work.edit(DAY / 3, work.tables[:1], when=office_hours)
    return month(work)


def freshness():
    """From a change to its document, with the feed at PT1S (goal: 2 s)"""
    with closing(Workload()) as work:
        work.start(interval="PT1S")
        work.story.wait(2 * MINUTE)
        work.edit(DAY / 3)
        work.run(1 / 24)
    return f"{statistics.quantiles(work.edit_delays, n=20)[-1]:.1f} s at p95"


def restart():
    """A restart with nothing due (goal: 3 calls)"""
    with closing(Workload()) as work:
        work.start()
        work.story.wait(2 * MINUTE)
        work.story.restart()
        return f"{len(work.story.calls())} calls"


def describe(benchmark):
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return f"{benchmark.__doc__}: {benchmark()}"


ALL = [
    idle,
    idle_without_feed,
    busy,
    very_busy,
    busy_without_feed,
    free_plan,
    free_plan_from_cron,
    comments_from_cron,
    failing_page,
    comments_without_scope,
    deleted_table,
    lost_webhook,
    new_fields,
    short_outage,
    huge,
    ignored_filter,
    office,
    hot_table,
    imports,
    ten_bases,
    pings_idle,
    pings_edited,
    pings_typing,
    freshness,
    restart,
]

if __name__ == "__main__":
    chosen = [benchmark for benchmark in ALL if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    with multiprocessing.Pool(maxtasksperchild=1) as pool:
        for line in pool.imap_unordered(describe, chosen):
            print(line, flush=True)
