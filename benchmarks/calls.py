"""Counts the calls of 30 days, on virtual time. Run it as: python -m benchmarks.calls"""

import asyncio
import logging
import random
import statistics

from source_airtable_native.api.plan import make_plan
from source_airtable_native.api.source import Source
from source_airtable_native.settings.capture import BindingSettings, CaptureSettings
from source_airtable_native.settings.models import Endpoint, Resource
from tests.harness.story import DAY, MINUTE, PLAIN, POLLED, Story


def base_of_20_tables(feed, **advanced):
    story = Story(seed=1)
    story.switches.latency = 0.25
    story.token.scopes |= {"webhook:manage"} if feed else set()
    story.config["advanced"] |= advanced
    tables = [story.table(POLLED if n % 2 else PLAIN, 1000, f"Table {n}") for n in range(20)]
    story.wait(DAY)
    return story, tables


def planned(story, tables):
    bindings = [BindingSettings(Resource(name=f"{table.base.id}/{table.id}")) for table in tables]
    source = Source(CaptureSettings(Endpoint.model_validate(story.config), bindings), story.seams)
    report = story.loop.run_until_complete(make_plan(source, None))
    return report.calls_per_month, report.calls_made


def month(title, goal, feed, edits_a_day=0, days=30, **advanced):
    story, tables = base_of_20_tables(feed, **advanced)
    forecast, plan_calls = planned(story, tables)
    story.capture(*tables)

    async def edit():
        dice, ids = random.Random(2), [list(table.records) for table in tables[:3]]
        for number in range(30 * edits_a_day):
            await asyncio.sleep(DAY / edits_a_day)
            which = dice.randrange(3)
            tables[which].update(dice.choice(ids[which]), {"Qty": -1 - number})

    story.loop.run_until_complete(edit()) if edits_a_day else story.wait(days * DAY)
    calls = len(story.calls()) * 30 // days
    story.wait(5 * MINUTE)
    story.assert_exact(*tables)
    accuracy = f"; plan said {forecast:,} ({forecast / calls - 1:+.1%}) for {plan_calls} calls"
    print(f"{title}: {calls:,} calls (goal {goal}){'' if edits_a_day else accuracy}", flush=True)
    story.close()


def freshness():
    story, tables = base_of_20_tables(feed=True)
    story.capture(*tables, interval="PT1S")
    story.wait(MINUTE)
    dice, made, delays = random.Random(3), {}, []
    story.host.on_commit = lambda _, document: delays.append(story.now() - made.pop(document["id"]))
    for number in range(1000):
        table = dice.choice(tables)
        record = dice.choice([record for record in table.records if record not in made])
        table.update(record, {"Qty": -1 - number}) if number % 4 else table.delete(record)
        made[record] = story.now()
        story.wait(dice.expovariate(1 / 3))
    story.wait(10)
    assert not made
    median, high = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    print(f"Edit or delete to document at PT1S: median {median:.2f} s, p95 {high:.2f} s (goal under 2 s)")
    story.close()


def restart():
    story, tables = base_of_20_tables(feed=True)
    story.capture(*tables)
    story.restart()
    print(f"A restart with nothing due: {len(story.calls())} calls (goal at most 3)")
    story.close()


if __name__ == "__main__":
    logging.disable()
    month("Idle, with the feed", "16,000", feed=True)
    month("2,000 edits a day, with the feed", "45,000", feed=True, edits_a_day=2000)
    month("Idle, without the feed", "50,000", feed=False)
    month(
        "Idle, without the feed or a budget (one day, times 30)",
        "none",
        feed=False,
        days=1,
        monthly_call_budget=0,
    )
    freshness()
    restart()
