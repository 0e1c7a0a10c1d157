"""How many calls a capture may make: in a month, at this moment, and after a failure. It does no I/O."""

import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict

from ...settings.durations import DAY, HOUR, MINUTE

MONTH = 30 * DAY
PLAN_CAPS = {"Free": 1_000, "Team": 100_000}
"""Calls a month for a workspace. The other plans have no cap."""

FREE_RECORDS = 1_000
TEAM_RECORDS = 50_000
"""The most records that a base can hold on these plans."""

_FREE_BUDGET = 800
_TEAM_BUDGET = 50_000

_RESERVE = 0.01  # The pace leaves this much of the budget, so that the limit itself is rarely met.
_LEAST_PACE = 0.25
_BURST = 0.25
_BURST_TIME = 3 * HOUR  # Credit is spent, and fades under a lasting load, over about this long.
_RECENT = 6 * HOUR
_LARGEST_DEBT = 1.5 * DAY  # at the even pace
_DEBT_FOR_SCANS = 0.5 * DAY

_FAILURE_BURST = 0.01  # of the budget, at once
_FAILURE_SHARE = 0.03  # of the budget, over a month
_FAILURE_GRACE = 10 * MINUTE
_CHEAP_ATTEMPT = 12  # calls


@dataclass(frozen=True)
class Limit:
    """The budget that applies."""

    calls: int
    """The most in a calendar month. 0 means no limit."""
    is_stated: bool
    why: str


def choose_limit(stated: int | None, most_records: int, has_paid_history: bool) -> Limit:
    """The stated budget, or else one that is safe on the smallest plan that the bases could be on."""
    if stated is not None:
        return Limit(stated, True, "the settings state it")
    if most_records > FREE_RECORDS:
        why = "a base holds more than 1,000 records, so the plan is Team (100,000 calls) or higher"
        return Limit(_TEAM_BUDGET, False, why)
    if has_paid_history:
        return Limit(
            _TEAM_BUDGET, False, "this capture has made more calls in a month than the Free plan allows"
        )
    why = "no base has shown more than 1,000 records, so the plan may be Free (1,000 calls)"
    return Limit(_FREE_BUDGET, False, why)


def month_of(moment: float) -> str:
    """The calendar month in UTC, such as `2026-01`."""
    return time.strftime("%Y-%m", time.gmtime(moment))


def next_month(moment: float) -> float:
    """When the next calendar month begins."""
    year, month = time.gmtime(moment)[:2]
    return datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Balance:
    """What is left of a budget at one moment."""

    limit: int
    used: int
    now: float

    @property
    def left(self) -> float:
        """The calls that the pace may still spend this month."""
        return max(0.0, self.limit * (1 - _RESERVE) - self.used)

    @property
    def even_rate(self) -> float:
        """The calls a second that would last exactly to the end of the month."""
        return self.left / max(HOUR, next_month(self.now) - self.now)


def share_of_month_left(moment: float) -> float:
    """How much of the calendar month is still to come, from 0 to 1."""
    return min(1.0, (next_month(moment) - moment) / MONTH)


def automatic_balance(balance: Balance, exempt: int) -> Balance:
    """The balance, when `exempt` of its calls were first loads or were asked for by stated intervals.

    The automatic budget lets those pass it. If they take much of it, they must not silence everything else.
    """
    if exempt < balance.limit / 2:
        return balance
    kept = balance.limit * (_RESERVE + _LEAST_PACE * share_of_month_left(balance.now))
    used = max(balance.used - exempt, min(balance.used, int(balance.limit - kept)))
    return Balance(balance.limit, used, balance.now)


class Pace(BaseModel):
    """How the recent calls compare with the even pace. First loads are no part of it."""

    model_config = ConfigDict(frozen=True)

    credit: float
    """The calls by which a burst may still run ahead of the even pace.

    It is negative after running too far.
    """
    recent_rate: float = 0
    """Calls a second, averaged over the last few hours."""
    daily_rate: float = 0
    """Calls a second, averaged over about a day."""
    quiet_for: float = 0
    """The seconds from the last call to `updated_at`."""
    since: float
    """When the averages began."""
    updated_at: float


def starting_pace(balance: Balance) -> Pace:
    """The pace of a new budget, which may begin with a whole burst."""
    return Pace(credit=_BURST * balance.left, since=balance.now, updated_at=balance.now)


def advance_pace(pace: Pace, calls: int, balance: Balance) -> Pace:
    """The pace after these further calls.

    Only calls that the even pace allowed and nobody made add credit.
    """
    elapsed = max(0.0, balance.now - pace.updated_at)
    even_rate = balance.even_rate
    recent_rate = pace.recent_rate * math.exp(-elapsed / _RECENT) + calls / _RECENT
    credit = min(pace.credit + even_rate * elapsed, _BURST * balance.left) - calls
    if calls and credit > 0 and recent_rate > even_rate:
        # A load that lasts must settle at the even pace, also one that is too slight to use up the credit.
        credit *= math.exp(-min(pace.quiet_for + elapsed, HOUR) / _BURST_TIME)
    return Pace(
        credit=max(credit, -even_rate * _LARGEST_DEBT),
        recent_rate=recent_rate,
        daily_rate=pace.daily_rate * math.exp(-elapsed / DAY) + calls / DAY,
        quiet_for=0 if calls else pace.quiet_for + elapsed,
        since=pace.since,
        updated_at=balance.now,
    )


def allowed_rate(pace: Pace, balance: Balance) -> float:
    """The calls a second to plan for now. Credit is spent quickly, and debt is repaid slowly."""
    if pace.credit >= 0:
        return balance.even_rate + pace.credit / _BURST_TIME
    return max(balance.even_rate / 2, balance.even_rate + pace.credit / DAY)


def schedule_rate(balance: Balance) -> float:
    """The calls a second that scheduled scans may take: half of the budget, unless little of it is left."""
    return min(balance.limit / MONTH / 2, 0.75 * balance.even_rate)


def affords_scan(pace: Pace, balance: Balance, pages: float) -> bool:
    """Whether a scan that was not planned for can run now. Such scans take half of the pace at most."""
    return pages <= pace.credit + balance.even_rate * _DEBT_FOR_SCANS


def monthly_pace(pace: Pace, now: float) -> int | None:
    """The calls that a month at the last day's pace would take. None until there is an hour to judge by."""
    age = now - pace.since
    if age < HOUR:
        return None
    daily_rate = pace.daily_rate * math.exp(-max(0.0, now - pace.updated_at) / DAY)
    return round(daily_rate / (1 - math.exp(-age / DAY)) * MONTH)


@dataclass(frozen=True)
class Failures:
    """An unbroken row of one binding's failures."""

    duration: float
    """The seconds from the first to the last."""
    calls: int
    """What they have cost together."""
    last_cost: int


def retry_delay(failures: Failures, budget: float, turn: float = 0) -> float:
    """The least seconds from the last failure to the next try.

    `budget` is the binding's part of the monthly budget, among all that are failing. `turn`, from 0 to 1,
    spreads out the tries of bindings that have failed together.
    """
    is_first = failures.duration == 0
    if is_first or (failures.duration < _FAILURE_GRACE and failures.last_cost <= _CHEAP_ATTEMPT):
        return 0
    unpaid = failures.calls + turn * failures.last_cost - _FAILURE_BURST * budget
    until_paid = unpaid / (_FAILURE_SHARE * budget / MONTH) - failures.duration
    # After an outage, a binding must not wait many times longer than the outage lasted.
    growth = min(max(1, failures.last_cost / (0.002 * budget)), max(4, failures.last_cost / _CHEAP_ATTEMPT))
    return max(0.0, min(until_paid, growth * failures.duration))
