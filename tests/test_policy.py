"""The budget's pure parts: which limit applies, the pace, backing off, and dividing a rate."""

import random
from dataclasses import replace

import pytest

from source_airtable_native.engine.read_mode import ReadMode
from source_airtable_native.engine.schedule.allowance import (
    MONTH,
    Balance,
    Failures,
    Limit,
    advance_pace,
    allowed_rate,
    choose_limit,
    retry_delay,
    starting_pace,
)
from source_airtable_native.engine.schedule.forecast import forecast
from source_airtable_native.engine.schedule.policy import Load, Means, allocate

from .harness.story import DAY, HOUR, MINUTE
from .harness.workloads import APRIL

FEED = Load("appA", ReadMode.FEED, pages=10)
POLL = Load("appB", ReadMode.POLL, pages=10)
REFRESH = Load("appC", ReadMode.FULL_REFRESH, pages=100)
COMMENTS = Load("appA", ReadMode.LISTING, pages=50)


def means(budget, **changes):
    return replace(Means(budget / MONTH, budget / MONTH / 2, honours_settings=True), **changes)


@pytest.mark.parametrize(
    ("stated", "most_records", "has_paid_history", "calls"),
    [
        (None, 0, False, 800),
        (None, 1000, False, 800),
        (None, 1001, False, 50_000),
        (None, 10, True, 50_000),
        (0, 10, False, 0),
        (300, 99_999, True, 300),
    ],
)
def test_which_limit_applies(stated, most_records, has_paid_history, calls):
    assert choose_limit(stated, most_records, has_paid_history).calls == calls


@pytest.mark.parametrize("greed", [1.2, 3, 50])
def test_a_greedy_month_bursts_by_a_quarter_at_most_and_then_keeps_the_even_pace(greed):
    budget = 50_000
    pace = starting_pace(Balance(budget, 0, APRIL))
    by_hour = []
    for hour in range(30 * 24):
        balance = Balance(budget, sum(by_hour), APRIL + hour * HOUR)
        by_hour.append(int(HOUR * min(allowed_rate(pace, balance), greed * budget / MONTH)))
        pace = advance_pace(pace, by_hour[-1], Balance(budget, sum(by_hour), balance.now + HOUR))
        assert sum(by_hour) <= budget * ((hour + 1) / 720 + 0.25)

    assert 0.97 * budget < sum(by_hour) <= budget
    assert sum(by_hour[24:48]) == pytest.approx(sum(by_hour[-48:-24]), rel=0.1)


@pytest.mark.parametrize(
    ("failures", "least", "most"),
    [
        (Failures(0, 500, 500), 0, 0),
        (Failures(9 * MINUTE, 45, 5), 0, 0),
        (Failures(HOUR, 60, 5), 0, 0),
        (Failures(5 * MINUTE, 1000, 500), 20 * MINUTE, 4 * HOUR),
        (Failures(10 * DAY, 1000, 5), 0, 3 * HOUR),
        (Failures(10 * DAY, 1400, 500), 7 * DAY, 9 * DAY),
    ],
)
def test_failures_back_off_by_what_they_cost(failures, least, most):
    assert least <= retry_delay(failures, 50_000) <= most


@pytest.mark.parametrize(
    ("loads", "available", "slowed", "thinned"),
    [
        ({"feed": FEED, "poll": POLL, "refresh": REFRESH}, None, "", ""),
        ({"feed": FEED, "poll": POLL}, means(50_000), "", ""),
        ({"feed": FEED, "refresh": REFRESH}, means(50_000), "", "refresh"),
        ({"feed": FEED, "comments": COMMENTS}, means(20_000), "comments", ""),
        ({"feed": replace(FEED, pages=5000)}, means(50_000), "", "feed"),
        ({"feed": replace(FEED, pages=5000)}, means(800, uncapped_bases=["appA"]), "", ""),
        (
            {"calm": replace(FEED, pages=600), "clock": replace(FEED, pages=600, reads_clock=True)},
            means(50_000),
            "",
            "calm",
        ),
        ({"feed": replace(FEED, sync_cost=20), "poll": POLL}, means(150_000), "feed", ""),
        ({"poll": replace(POLL, interval="PT1M")}, means(800), "", ""),
        ({"poll": replace(POLL, interval="PT1M")}, means(800, honours_settings=False), "poll", ""),
        ({"poll": replace(POLL, schedule="0 * * * *")}, means(800), "poll", ""),
        ({"poll": replace(POLL, schedule="0 * * * *")}, means(800, honours_settings=False), "poll", "poll"),
    ],
)
def test_what_is_slowed_and_whose_scans_thin_out(loads, available, slowed, thinned):
    intervals = allocate(loads, available)

    assert [name for name, each in intervals.items() if each.is_slowed] == slowed.split()
    assert [name for name, each in intervals.items() if each.scan] == thinned.split()


@pytest.mark.parametrize("seed", range(100))
def test_the_idle_forecast_of_any_capture_fits_a_stated_budget(seed):
    dice = random.Random(seed)
    loads = {
        number: Load(
            f"app{dice.randrange(3)}",
            dice.choice(list(ReadMode)),
            dice.choice([1, 3, 40]),
            interval=dice.choice([None, None, "PT1M"]),
        )
        for number in range(dice.randint(1, 12))
    }
    budget = dice.choice([3000, 50_000])

    assert 0 < forecast(loads, Limit(budget, True, ""), ()).calls <= budget
