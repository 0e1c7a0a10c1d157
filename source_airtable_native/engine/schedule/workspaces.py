"""Finds out what the automatic budget depends on: each base's workspace and size, and any cap."""

from collections import defaultdict
from collections.abc import Callable

from ...airtable.api import Query
from ...airtable.errors import ReadError
from ...airtable.meter import Attempt, Lane
from ...settings.durations import DAY, HOUR
from ...settings.resource_id import RECORDS, ResourceId
from ..budget.account import MONTH, Account, month_of
from ..budget.accounts import FREE_BUDGET, Accounts, automatic_budget
from ..connection import Connection
from ..state.model import Entry
from ..state.state import State
from ..tasks import gather


def note_stored_sizes(state: State) -> None:
    """Gives a size to each base that has none, as in the state of an earlier release."""
    for base_id, tables in _tables_by_base(state).items():
        state.common.spending.sizes.setdefault(base_id, sum(map(_records_of, tables.values())))


class Workspaces:
    """Keeps the facts up to date by which the accounts are chosen."""

    def __init__(
        self, connection: Connection, state: State, accounts: Accounts, is_ours: Callable[[str], bool]
    ) -> None:
        """`is_ours` says whether this shard reads a base."""
        self._connection = connection
        self._state = state
        self._accounts = accounts
        self._spending = accounts.spending
        self._is_ours = is_ours
        self._read_bases: set[str] = set()

    def note_read(self, base_id: str) -> None:
        """Notes that a table of the base has been read, and may have another size."""
        self._read_bases.add(base_id)

    def note_cap(self, base_id: str) -> None:
        """Notes Airtable's monthly cap. A downgraded workspace keeps its records, so they prove nothing."""
        account = self._accounts.of(base_id)
        if self._accounts.is_automatic and not 0 < account.limit <= FREE_BUDGET:
            self._spending.capped_at |= dict.fromkeys(account.bases, self._accounts.clock())
            self._accounts.regroup()

    async def keep_up(self) -> None:
        """Does whatever is due."""
        self._accounts.turn_month()
        self._count_records()
        self._regroup_if_outdated()
        await self.ask_for_workspaces()
        for account in (
            list(self._accounts) if self._accounts.is_automatic and self._spending.capped_at else ()
        ):
            await self._try_capped(account)
        self._regroup_if_outdated()

    def _regroup_if_outdated(self) -> None:
        if self._accounts.is_outdated:
            self._accounts.regroup()

    def _count_records(self) -> None:
        spending = self._spending
        month = month_of(self._accounts.clock())
        by_base = _tables_by_base(self._state) if self._read_bases or spending.sized_in != month else {}
        if spending.sized_in != month:
            spending.sized_in = month
            self._accounts.is_outdated = True
            for base_id in filter(self._is_ours, list(spending.sizes)):
                size = spending.sizes.pop(base_id)
                if base_id in by_base:
                    spending.sizes[base_id] = min(size, sum(map(_records_of, by_base[base_id].values())))
        for base_id in self._read_bases & by_base.keys():
            self._note_growth(base_id, list(by_base[base_id].values()))
        self._read_bases.clear()

    def _note_growth(self, base_id: str, tables: list[Entry]) -> None:
        """Believes a size that crosses a line only as far as tables have been counted since it crossed.

        Until then, records that were moved from one table to another may be counted in both.
        """
        spending = self._spending
        known = spending.sizes.setdefault(base_id, 0)

        def crosses_line(entries: list[Entry]) -> bool:
            size = sum(map(_records_of, entries))
            return size > known and automatic_budget(size) != automatic_budget(known)

        if not crosses_line(tables):
            spending.crossed_at.pop(base_id, None)
            return
        crossed_at = min(
            spending.crossed_at.get(base_id, self._connection.clock()), max(map(_counted_at, tables))
        )
        spending.crossed_at[base_id] = crossed_at
        certain = [entry for entry in tables if _counted_at(entry) >= crossed_at]
        if crosses_line(certain):
            spending.sizes[base_id] = sum(map(_records_of, certain))
            del spending.crossed_at[base_id]
            self._accounts.is_outdated = True

    async def ask_for_workspaces(self) -> None:
        """Asks for each base's workspace, once a month. A single base, or a stated budget, has no need to."""
        base_ids = [base_id for account in self._accounts for base_id in account.bases]
        now = self._accounts.clock()
        if len(base_ids) > 1 and self._accounts.is_automatic:
            due = (id for id in base_ids if not 0 < self._spending.ask_again_at.get(id, now) - now <= MONTH)
            await gather(map(self._ask_for_workspace, filter(self._is_ours, due)))

    async def _ask_for_workspace(self, base_id: str) -> None:
        spending = self._spending
        attempt = Attempt(Lane.SPARE if base_id in spending.ask_again_at else Lane.EXEMPT)
        pause = MONTH
        try:
            with self._connection.meter.charging(attempt):
                workspace_id = await self._connection.api.workspace_id(base_id)
            self._accounts.is_outdated |= workspace_id != spending.workspaces.get(base_id, "")
            spending.workspaces[base_id] = workspace_id
        except ReadError:
            pause = DAY if base_id in spending.ask_again_at else HOUR
        spending.ask_again_at[base_id] = self._accounts.clock() + pause

    async def _try_capped(self, account: Account) -> None:
        """Reads records once a day. If that works in the month of the cap, the plan has been upgraded."""
        capped_at = self._spending.capped_at
        now = self._accounts.clock()
        last_try = max((capped_at.get(base_id, 0) for base_id in account.bases), default=0)
        if month_of(last_try) != month_of(now) or now - last_try < DAY:
            return
        capped_at |= dict.fromkeys(account.bases, now)
        tables = (id for base_id in account.bases for id in _tables_by_base(self._state)[base_id])
        if not (table := next(tables, None)):
            return
        try:
            with self._connection.meter.charging(Attempt(Lane.EXEMPT)):
                # It matches no record, so that no private field is ever asked for.
                await self._connection.api.first_page(Query(table.base_id, table.table_id, ("FALSE()",)))
        except ReadError:
            return
        for base_id in account.bases:
            del capped_at[base_id]
        self._accounts.is_outdated = True


def _tables_by_base(state: State) -> defaultdict[str, dict[ResourceId, Entry]]:
    by_base = defaultdict[str, dict[ResourceId, Entry]](dict)
    for resource_id, entry in state.captured().items():
        if resource_id.kind == RECORDS:
            by_base[resource_id.base_id][resource_id] = entry
    return by_base


def _records_of(entry: Entry) -> int:
    """A table's records, as they were last counted. Release 0.1 did not store that."""
    reading = entry.reading
    if reading.records is None and entry.health.synced_at:
        return len(entry.digests) - reading.departed
    return reading.records or 0


def _counted_at(entry: Entry) -> float:
    return 0 if entry.reading.records is None else entry.reading.counted_at or entry.reading.scanned_at or 0
