"""Chooses a capture's budgets, and counts each call towards one of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from ...airtable.meter import Lane
from ..state.spending import ANY_BASE, NO_BASE, Buckets, Month, Spending
from .account import Account, month_of

PLAN_CAPS = {"Free": 1_000, "Team": 100_000}
"""Calls a month for a workspace. The other plans have no cap."""

_FREE_RECORDS = 1_000
_TEAM_RECORDS = 50_000
"""The most records that a base can hold on these plans."""

FREE_BUDGET = 800
_REASONS = {
    FREE_BUDGET: "no base has shown more than 1,000 records, so the plan may be Free (1,000 calls)",
    50_000: "a base holds more than 1,000 records, so the plan is Team (100,000 calls) or higher",
    0: "a base holds more than 50,000 records, so it is on a plan with no cap",
}
_CAPPED = "Airtable has reported its monthly cap, so the plan may be Free (1,000 calls)"

_MONTHS_KEPT = 3  # A wrong clock can name a neighbouring month until Airtable has told the time.


def automatic_budget(records: int) -> int:
    """The budget that is safe on the smallest plan whose bases can hold so many records. 0 is no limit."""
    if records <= _FREE_RECORDS:
        return FREE_BUDGET
    return 50_000 if records <= _TEAM_RECORDS else 0


class Accounts:
    """The accounts of a capture: one for each workspace, or a single one if the budget is stated."""

    def __init__(self, spending: Spending, clock: Callable[[], float]) -> None:
        self.spending = spending
        self.clock = clock
        self.version = 0
        """Counts how often the accounts have been chosen."""
        self.regroup()

    def __iter__(self) -> Iterator[Account]:
        return iter(self._accounts.values())

    @property
    def is_automatic(self) -> bool:
        """Whether no budget is stated."""
        return self.spending.stated is None

    @property
    def limit(self) -> int:
        """The sum of the budgets, or 0 if one of them has no limit."""
        return sum(each.limit for each in self) if all(each.limit for each in self) else 0

    @property
    def this_month(self) -> Month:
        """The calls of the month."""
        return self.spending.months.get(self._month) or Month()

    def of(self, base_id: str) -> Account:
        """The account that a base's calls count towards. Those of no base go to the largest."""
        if not base_id:
            return self._largest
        if self._key_of(base_id) not in self._accounts:
            self.regroup(base_id)
        return self._accounts[self._key_of(base_id)]

    def turn_month(self) -> None:
        """Begins the count of a new month, if that has begun."""
        if month_of(self.clock()) != self._month:
            self.regroup()

    def regroup(self, *new_bases: str) -> None:
        """Chooses the accounts anew, after a change to what is known of the bases."""
        spending = self.spending
        self.version += 1
        self.is_outdated = False
        """Whether more has become known of the bases since the accounts were chosen."""
        self._month = month_of(self.clock())
        groups = defaultdict[str, list[str]](list)
        for base_id in sorted({*spending.sizes, *self.this_month.calls, *new_bases} - {NO_BASE, ANY_BASE}):
            groups[self._key_of(base_id)].append(base_id)
        groups = groups or defaultdict(list, {self._key_of(NO_BASE): []})
        self._accounts = {key: self._open(key, base_ids) for key, base_ids in groups.items()}
        self._largest = max(self, key=lambda each: (each.limit or math.inf, self._size_of(each.bases)))
        self._largest.calls += self.this_month.calls.get(NO_BASE, 0)
        self._largest.honoured += self.this_month.honoured.get(NO_BASE, 0)
        spending.buckets = {key: account.buckets for key, account in self._accounts.items()}
        for account in self:
            account.fill()

    def count(self, base_id: str, purpose: str, lane: Lane, calls: int = 1) -> None:
        """Counts calls of this month, and takes them out of their bucket."""
        self.turn_month()
        account = self.of(base_id)
        months = self.spending.months
        if self._month not in months:
            self.spending.months = {key: months[key] for key in sorted(months)[1 - _MONTHS_KEPT :]}
        month = self.spending.months.setdefault(self._month, Month())
        base_id = base_id or NO_BASE
        self.is_outdated |= base_id not in month.calls
        account.calls += calls
        month.calls[base_id] = month.calls.get(base_id, 0) + calls
        month.purposes[purpose] = month.purposes.get(purpose, 0) + calls
        if lane is Lane.HONOURED:
            account.honoured += calls
            month.honoured[base_id] = month.honoured.get(base_id, 0) + calls
        elif lane is not Lane.EXEMPT:
            account.take(Lane.UPKEEP if lane is Lane.SPARE else lane, calls)

    def _key_of(self, base_id: str) -> str:
        """A base whose workspace is not known shares its budget with the others of its size."""
        if not self.is_automatic:
            return "stated"
        return self.spending.workspaces.get(base_id) or str(automatic_budget(self._size_of([base_id])))

    def _size_of(self, base_ids: list[str]) -> int:
        return max((self.spending.sizes.get(base_id, 0) for base_id in base_ids), default=0)

    def _open(self, key: str, base_ids: list[str]) -> Account:
        spending = self.spending
        limit = automatic_budget(self._size_of(base_ids))
        why = _REASONS[limit]
        if spending.stated is not None:
            limit, why = spending.stated, "the settings state it"
        elif not spending.capped_at.keys().isdisjoint(base_ids):
            limit, why = FREE_BUDGET, _CAPPED
        return Account(
            limit=math.ceil(limit * spending.share),
            why=why,
            buckets=spending.buckets.get(key) or Buckets(),
            clock=self.clock,
            bases=base_ids,
            calls=sum(self.this_month.calls.get(base_id, 0) for base_id in (*base_ids, ANY_BASE)),
            honoured=sum(self.this_month.honoured.get(base_id, 0) for base_id in (*base_ids, ANY_BASE)),
        )
