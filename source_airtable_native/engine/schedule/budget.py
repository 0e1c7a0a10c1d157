"""Keeps a capture's account of its calls, and refuses those that its budget does not allow."""

import math
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager

from ...airtable.errors import BudgetSpent
from ...airtable.meter import Attempt, Purpose
from ...settings.durations import MINUTE
from ..connection import Connection
from ..destination import Destination, Refusal
from ..state.commits import Commit
from ..state.model import Common
from ..state.state import State
from .allowance import (
    PLAN_CAPS,
    TEAM_RECORDS,
    Balance,
    Limit,
    Pace,
    advance_pace,
    allowed_rate,
    automatic_balance,
    choose_limit,
    month_of,
    next_month,
    schedule_rate,
    share_of_month_left,
    starting_pace,
)
from .notices import budget_spent_notice
from .policy import Means

_MONTHS_KEPT = 3  # A wrong clock can name a neighbouring month until Airtable has told the time.
_LARGEST_RESERVATION = 100
_LARGEST_SLOW_RESERVATION = 2000
_SMALLEST_SLOW_RESERVATION = 16
_UNCONFIRMED = "unconfirmed, after a kill"


class Budget:
    """The meter's `Gate`.

    A kill must not lose calls from the count. So before calls are made, the state is stored with a
    reservation for them, which the next run counts as spent unless this one has stored what it really made.
    """

    def __init__(
        self,
        connection: Connection,
        state: State,
        share: float,
        store: Callable[[], Awaitable[None]],
        stores_slowly: bool = False,
    ) -> None:
        """`share` is the shard's part of the capture. `store` stores the state within `storing`."""
        self.store = store
        self.share = share
        self.has_honoured_settings = False
        """Whether a stated interval or schedule has made calls that the budget could not have refused."""
        self._meter = connection.meter
        self._connection = connection
        self._stated = connection.endpoint.advanced.monthly_call_budget
        self._common = state.common
        self._spending = state.common.spending
        self._new_paced_calls = 0
        self._reserved_until = 0
        """The meter's total up to which a reservation is stored."""
        self._total_when_idle = 0
        self._waiting = 0
        self._stores_slowly = stores_slowly
        self._is_finished = False
        self._take_over_count()
        self.limit = self._choose_limit()

    @property
    def uncapped_bases(self) -> Collection[str]:
        """The bases whose calls the budget neither counts nor limits."""
        return () if self.limit.is_stated else self._spending.uncapped_bases

    @property
    def balance(self) -> Balance:
        """What is left of this shard's budget."""
        now = self._now()
        month = month_of(now)
        used = self._common.calls.get(month, 0)
        limit = int(self.limit.calls * self.share)
        if self.limit.is_stated:
            return Balance(limit, used, now)
        used -= self._spending.uncapped_calls.get(month, 0)
        return automatic_balance(Balance(limit, used, now), self._spending.exempt_calls.get(month, 0))

    @property
    def pace(self) -> Pace:
        """The pace, with every call so far."""
        balance = self.balance
        pace = advance_pace(self._spending.pace or starting_pace(balance), self._new_paced_calls, balance)
        self._spending.pace = pace
        self._new_paced_calls = 0
        return pace

    def limits(self, base_id: str) -> bool:
        """Whether the budget applies to calls to this base."""
        return bool(self.limit.calls) and base_id not in self.uncapped_bases

    def means(self) -> Means | None:
        """What there is to divide among the bindings now, or None if there is no limit."""
        if not self.limit.calls:
            return None
        balance = self.balance
        rate = allowed_rate(self.pace, balance)
        return Means(rate, schedule_rate(balance), not self.limit.is_stated, self.uncapped_bases)

    def note_size(self, base_id: str, records: int) -> None:
        """Notes how many records a base holds, which says something of its plan."""
        spending = self._spending
        spending.most_records = max(spending.most_records, records)
        if records > TEAM_RECORDS and base_id not in spending.uncapped_bases:
            spending.uncapped_bases = sorted([*spending.uncapped_bases, base_id])
        self.limit = self._choose_limit()

    def note_monthly_cap(self) -> None:
        """Notes that Airtable has reported its cap, so that past calls no longer suggest a paid plan."""
        self._spending.has_paid_history = False
        self.limit = self._choose_limit()

    async def wait_for_room(self, base_id: str, attempt: Attempt) -> None:
        while self.limits(base_id):
            balance = self.balance
            if balance.used >= balance.limit and not attempt.is_exempt:
                raise BudgetSpent(budget_spent_notice(self.limit, next_month(balance.now)))
            # Calls that cannot be refused wait for a slow destination only once, to learn that it works.
            is_spared = self._stores_slowly and attempt.is_exempt and self._reserved_until > 0
            if self._meter.total < self._reserved_until or is_spared:
                return
            self._waiting += 1
            try:
                await self.store()
            finally:
                self._waiting -= 1

    def count(self, base_id: str, purpose: Purpose, attempt: Attempt) -> None:
        month = month_of(self._now())
        self._add(month, purpose, 1)
        if base_id in self.uncapped_bases:
            self._spending.uncapped_calls = _added(self._spending.uncapped_calls, month, 1)
            return
        if attempt.is_exempt:
            self._spending.exempt_calls = _added(self._spending.exempt_calls, month, 1)
        if not attempt.is_first_load:
            self._new_paced_calls += 1
            self.has_honoured_settings |= attempt.is_exempt

    def finish(self) -> None:
        """Notes that the run makes no more calls, so that its last write reserves none."""
        self._is_finished = True

    @contextmanager
    def storing(self) -> Iterator[bool]:
        """Surrounds a write of the state, and says whether that reserves more calls than the last did."""
        total = self._meter.total
        is_working = bool(self._meter.open_attempts or self._waiting)
        if not is_working:
            self._total_when_idle = total
        reserved = self._reservation(is_working) if self.limit.calls and not self._is_finished else 0
        self._spending.reserved = reserved
        if self._new_paced_calls:
            self._spending.pace = self.pace
        reserves_more = reserved > 0 and total + reserved > self._reserved_until
        self._reserved_until = min(self._reserved_until, total + reserved)
        yield reserves_more
        self._reserved_until = total + reserved

    def _reservation(self, is_working: bool) -> int:
        """It grows with the work, so that a kill wastes little and a load rarely waits."""
        made = self._meter.total - self._total_when_idle
        if not self._stores_slowly:
            return min(_LARGEST_RESERVATION, 2 + self._waiting + made) if is_working else 0
        # Where a write takes seconds, a reservation is larger, and is kept for as long as it serves.
        least = max(_SMALLEST_SLOW_RESERVATION, min(_LARGEST_RESERVATION, self.limit.calls // 500))
        most = min(_LARGEST_SLOW_RESERVATION, max(least, self.limit.calls // 10))
        wanted = min(most, least + self._waiting + 8 * made)
        left = max(0, self._reserved_until - self._meter.total)
        must_grow = is_working and left < max(self._waiting, min(made, most / 2))
        return wanted if must_grow else min(left, wanted)

    def _now(self) -> float:
        """Airtable's time. A wrong clock must not count the first calls of every run in another month."""
        connection = self._connection
        if not connection.api.client.knows_time:
            return connection.clock() + self._spending.clock_offset
        now = connection.airtable_time()
        self._spending.clock_offset = round((now - connection.clock()) / MINUTE) * MINUTE
        return now

    def _take_over_count(self) -> None:
        """Brings the stored count up to date, after a kill, a split of the shard or an upgrade."""
        spending = self._spending
        spending.has_paid_history = shows_paid_history(self._common)
        if spending.limit is None:
            self._take_over_from_release_0_1()
        if spending.reserved:
            self._add(spending.month or month_of(self._now()), _UNCONFIRMED, spending.reserved)
            self._new_paced_calls += spending.reserved
            spending.reserved = 0
        if self.share < spending.share:
            # Each half of a split shard inherits the whole count, and takes its part of it.
            part = self.share / spending.share
            self._common.calls = {
                month: math.ceil(count * part) for month, count in self._common.calls.items()
            }
            spending.uncapped_calls = {
                month: int(count * part) for month, count in spending.uncapped_calls.items()
            }
            spending.exempt_calls = {
                month: int(count * part) for month, count in spending.exempt_calls.items()
            }
            spending.by_purpose = {
                purpose: round(count * part) for purpose, count in spending.by_purpose.items()
            }
        spending.share = self.share

    def _take_over_from_release_0_1(self) -> None:
        """That release kept to no budget. On a paid plan, its calls must not slow the rest of the month."""
        now = self._now()
        month = month_of(now)
        calls = self._common.calls.get(month, 0)
        if self._spending.has_paid_history:
            even_share = choose_limit(None, 0, True).calls * self.share * (1 - share_of_month_left(now))
            self._spending.uncapped_calls = {month: max(0, calls - int(even_share))}
        elif calls:
            self._spending.exempt_calls = {month: calls}

    def _choose_limit(self) -> Limit:
        spending = self._spending
        limit = choose_limit(self._stated, spending.most_records, spending.has_paid_history)
        if spending.pace and limit.calls > (spending.limit or 0):
            spending.pace = spending.pace.model_copy(
                update={"credit": float(limit.calls)}
            )  # It is cut to a burst.
        spending.limit = limit.calls
        spending.why = limit.why
        return limit

    def _add(self, month: str, purpose: str, calls: int) -> None:
        spending = self._spending
        self._common.calls = _added(self._common.calls, month, calls)
        if month != spending.month:
            spending.month = month
            spending.by_purpose = {}
        spending.by_purpose[str(purpose)] = spending.by_purpose.get(purpose, 0) + calls


def shows_paid_history(common: Common) -> bool:
    """Whether release 0.1 made more calls in a month than the Free plan allows, with no cap met since."""
    if common.spending.limit is not None:
        return common.spending.has_paid_history
    return max(common.calls.values(), default=0) > PLAN_CAPS["Free"]


def _added(by_month: dict[str, int], month: str, calls: int) -> dict[str, int]:
    counts = by_month | {month: by_month.get(month, 0) + calls}
    return {each: counts[each] for each in {month, *sorted(counts)[-_MONTHS_KEPT:]}}


async def write_with_count(
    destination: Destination, state: State, budget: Budget, commits: list[Commit]
) -> list[Refusal]:
    """Writes the state's common part, which holds the count of calls, and then the commits."""
    with budget.storing() as reserves_more:
        if change := state.take_common_change():
            commits = [Commit(change, reserves_calls=reserves_more), *commits]
        return await destination.write(commits, budget.balance.now)
