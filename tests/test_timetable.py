"""The budget's pure parts: which limit applies, the two buckets, and the line."""

import math

import pytest

from source_airtable_native.airtable.meter import Lane
from source_airtable_native.engine.budget.accounts import Accounts
from source_airtable_native.engine.read_mode import ReadMode
from source_airtable_native.engine.schedule.demand import Demand
from source_airtable_native.engine.schedule.timetable import Claim, Request, book
from source_airtable_native.engine.state.spending import Spending

from .harness.story import DAY, HOUR
from .harness.workloads import APRIL

DEMAND = Demand("appA", ReadMode.POLL, 300, Lane.CHANGES, 1, 1)
WORKSPACES = {"appA": "wsp1", "appB": "wsp1", "appC": "wsp2"}


@pytest.mark.parametrize(
    ("spending", "limits"),
    [
        (Spending(), [800]),
        (Spending(sizes={"appA": 1000, "appB": 7}), [800]),
        (Spending(sizes={"appA": 1001, "appB": 7, "appC": 50_001}), [50_000, 800, 0]),
        (Spending(sizes={"appA": 1001, "appB": 7, "appC": 7}, workspaces=WORKSPACES), [50_000, 800]),
        (Spending(sizes={"appA": 9, "appB": 9, "appC": 9}, workspaces=WORKSPACES), [800, 800]),
        (Spending(sizes={"appA": 50_000}, capped_at={"appA": 1}), [800]),
        (Spending(sizes={"appA": 50_000}, share=0.5), [25_000]),
        (Spending(sizes={"appA": 99_999, "appC": 1}, workspaces=WORKSPACES, stated=300), [300]),
    ],
)
def test_which_limits_apply(spending, limits):
    accounts = Accounts(spending, lambda: APRIL)

    assert [account.limit for account in accounts] == limits
    assert accounts.of("").limit == (0 if 0 in limits else max(limits))


def play_month(limit, costs):
    """Lets each lane's work of these costs come again at once, and returns its calls by day."""
    now = APRIL
    accounts = Accounts(Spending(stated=limit), lambda: now)
    due = dict.fromkeys(costs, now)
    by_day = {lane: [0] * 30 for lane in costs}
    while now < APRIL + 30 * DAY:
        requests = {lane: Request(DEMAND, Claim(lane, lane, cost, due[lane])) for lane, cost in costs.items()}
        for lane, booking in book(requests, accounts, now).items():
            if booking.read_at <= now:
                accounts.count("appA", "test", lane, costs[lane])
                by_day[lane][int((now - APRIL) // DAY)] += costs[lane]
                due[lane] = now
        now += HOUR / 4
    return by_day


@pytest.mark.parametrize("limit", [800, 9000])
@pytest.mark.parametrize("scan_share", [0.01, 0.1, 0.3])
def test_no_scan_takes_the_half_that_is_kept_for_changes(limit, scan_share):
    by_day = play_month(limit, {Lane.CHANGES: limit // 400, Lane.UPKEEP: int(limit * scan_share)})

    assert min(by_day[Lane.CHANGES]) >= 0.8 * limit / 2 / 30
    assert sum(by_day[Lane.UPKEEP]) >= limit / 4
    assert 0.8 * limit < sum(by_day[Lane.CHANGES]) + sum(by_day[Lane.UPKEEP]) <= limit


@pytest.mark.parametrize("lane", [Lane.CHANGES, Lane.UPKEEP])
def test_either_bucket_gets_what_the_other_does_not_need(lane):
    by_day = play_month(800, {lane: 2})[lane]

    assert 780 <= sum(by_day) <= 800 and by_day[0] > 100 and max(by_day[2:]) < 1.5 * min(by_day[2:])


@pytest.mark.parametrize(
    ("claims", "order"),
    [
        ({"a": {"due": -1}, "b": {"due": -2}}, "b a"),
        ({"a": {"due": -1, "calls": 1}, "b": {"due": -2, "calls": 200}}, "b a"),
        ({"a": {"due": -1, "goes_first": True}, "b": {"due": -2}}, "a b"),
        ({"a": {"due": -1, "calls": 350, "is_urgent": True}, "b": {"due": -2, "calls": 200}}, "a b"),
        ({"a": {"due": -1}, "b": {"due": -2, "calls": 401}}, "a"),
        ({"a": {"due": -1}, "b": {"due": -2, "calls": 401, "is_urgent": True}}, "a"),
    ],
)
def test_the_order_of_the_line(claims, order):
    accounts = Accounts(Spending(stated=800), lambda: APRIL)
    requests = {
        name: Request(DEMAND, Claim(Lane.UPKEEP, name, **({"calls": 120} | claim)))
        for name, claim in claims.items()
    }

    times = {name: booking.read_at for name, booking in book(requests, accounts, 0).items()}

    assert sorted((name for name in times if times[name] < math.inf), key=times.get) == order.split()
