"""Counts a capture's calls, and refuses those that its budget does not allow."""

import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from ...airtable.errors import BudgetSpent
from ...airtable.meter import Attempt, Lane, Purpose
from ...settings.durations import MINUTE, format_moment
from ..connection import Connection
from ..state.spending import Spending
from .account import Account, next_month
from .accounts import Accounts


class Gate:
    """Counts calls, and refuses those over the limit.

    A kill must not lose calls from the count. So before calls are made, the state is stored with a
    reservation for them, which the next run counts as spent unless this one has stored what it really made.
    """

    def __init__(self, connection: Connection, spending: Spending, share: float, is_slow: bool) -> None:
        """`share` is the shard's part of the capture. `is_slow` says that storing the state takes seconds."""
        self.store: Callable[[], Awaitable[None]]
        """Stores the state, within `storing`. The owner sets it before the first call."""
        self.is_finished = False
        """Whether the run makes no more calls, so that its last write reserves none."""
        self._connection = connection
        self._meter = connection.meter
        self._spending = spending
        self._is_slow = is_slow
        self._reserved_until = 0
        """The meter's total up to which a reservation is stored."""

        # Each half of a split shard inherits the whole count, and takes its part of it.
        part = min(1, share / spending.share)
        for month in spending.months.values():
            for counts in (month.calls, month.honoured, month.purposes):
                counts.update({key: math.ceil(calls * part) for key, calls in counts.items()})
        spending.share = share
        spending.stated = connection.endpoint.advanced.monthly_call_budget
        self.accounts = Accounts(spending, self.now)
        for account in [each for each in self.accounts if each.limit and spending.reserved]:
            base_id = account.bases[0] if account.bases else ""
            self.accounts.count(base_id, "unconfirmed, after a kill", Lane.UPKEEP, spending.reserved)

    def now(self) -> float:
        """Airtable's time. A wrong clock must not count the first calls of every run in another month."""
        connection = self._connection
        if not connection.api.client.knows_time:
            return connection.clock() + self._spending.clock_offset
        now = connection.airtable_time()
        self._spending.clock_offset = round((now - connection.clock()) / MINUTE) * MINUTE
        return now

    async def wait_for_room(self, base_id: str, attempt: Attempt) -> None:
        """Returns when one call may be made at once. Raises BudgetSpent if none may."""
        self.accounts.turn_month()
        while (account := self.accounts.of(base_id)).limit:
            # The very first call to a base is a part of its first load, whoever makes it.
            is_first = base_id and not any(base_id in each.calls for each in self._spending.months.values())
            is_exempt = self.accounts.is_automatic and (
                is_first or attempt.lane in (Lane.EXEMPT, Lane.HONOURED)
            )
            if not is_exempt and (account.spare if attempt.lane is Lane.SPARE else account.left) < 1:
                raise BudgetSpent(refusal_notice(account))
            # Calls that cannot be refused wait for a slow destination only once, to learn that it works.
            is_spared = self._is_slow and is_exempt and self._reserved_until
            if self._meter.total < self._reserved_until or is_spared:
                return
            await self.store()

    def count(self, base_id: str, purpose: Purpose, attempt: Attempt) -> None:
        """Notes a call as it leaves."""
        lane = attempt.scan_lane if attempt.scan_lane and purpose is Purpose.SCAN else attempt.lane
        self.accounts.count(base_id, str(purpose), lane)

    @contextmanager
    def storing(self) -> Iterator[bool]:
        """Surrounds a write of the state, and says whether that reserves calls which the last did not."""
        total = self._meter.total
        size = self._reservation_size()
        is_running_out = self._reserved_until - total < size / 2
        self._reserved_until = min(self._reserved_until, total + size)
        reserved_until = total + size if is_running_out else self._reserved_until
        self._spending.reserved = reserved_until - total
        yield bool(size) and is_running_out
        self._reserved_until = reserved_until

    def _reservation_size(self) -> int:
        """A small part of the smallest budget. Where a write takes seconds, it must last that long."""
        limits = [account.limit for account in self.accounts if account.limit]
        if self.is_finished or not limits:
            return 0
        if self._is_slow:
            return max(16, min(limits) // 25)
        return max(4, min(limits) // 200) if self._meter.open_attempts else 0


def refusal_notice(account: Account) -> str:
    """Why a call is not made."""
    if account.left:
        return f"What is left of this month's budget of {account.limit:,} calls is kept for reading changes."
    until = format_moment(next_month(account.clock()))
    return f"This month's budget of {account.limit:,} calls is spent, until {until}."
