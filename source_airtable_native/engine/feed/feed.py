"""A base's change feed: reads its webhook's payloads, and hands them to the base's tables."""

import itertools
import logging
from collections.abc import Callable

from ...airtable.errors import BudgetSpent, ReadError, Refused
from ...airtable.http import TooLarge
from ...airtable.webhooks import PAYLOADS_PER_CALL, PayloadPage, Webhook
from ...settings.durations import DAY, MINUTE
from ..connection import Connection, SharedRead
from ..state.model import Position
from .pending import PendingChanges
from .webhook import WebhookKeeper

log = logging.getLogger(__name__)

_OLDEST_POSITION = 6.5 * DAY  # Airtable deletes payloads after a week.
_CALLS_BEFORE_SKIPPING = 10
_SHORT_OUTAGE = 9 * MINUTE


class _WebhookBroken(Exception):
    """The webhook sent an error payload, and never recovers."""


class Feed:
    """Reads one base's payloads once for all of its tables."""

    def __init__(self, connection: Connection, base_id: str, keeper: WebhookKeeper) -> None:
        self._base_id = base_id
        self._keeper = keeper
        self._now = connection.airtable_time
        self._schema = connection.schema(base_id)
        self._reads = SharedRead(self._catch_up, connection.clock)
        self._failing_since: float | None = None
        self._scan_costs: dict[PendingChanges, Callable[[], int]] = {}

    @property
    def has_webhook(self) -> bool:
        """Whether the base has a webhook, although it may be out of reach now."""
        return bool(self._keeper.known.hook)

    @property
    def has_cells(self) -> bool:
        """Whether its payloads hold all cells of a changed record."""
        return bool(self._keeper.known.has_cells)

    def join(self, table: PendingChanges, scan_cost: Callable[[], int]) -> None:
        """Adds a table. `scan_cost` tells how many calls a scan of it takes."""
        self._scan_costs[table] = scan_cost
        self._reads.expire()

    def leave(self, table: PendingChanges) -> None:
        """Removes a table."""
        del self._scan_costs[table]

    async def refresh(self, since: float, *, may_wait: bool) -> bool:
        """Brings the tables' pending changes up to date. False if they must be read without the feed now.

        With `may_wait`, the first minutes of an outage raise instead, because polling every table costs more
        than a short wait is worth.
        """
        try:
            is_current = await self._reads.get(since)
        except BudgetSpent:
            raise
        except ReadError as error:
            if self._failing_since is None:
                self._failing_since = self._now()
            if may_wait and error.temporary and self._now() - self._failing_since < _SHORT_OUTAGE:
                raise
            log.debug("The change feed of base %s failed. %s", self._base_id, error)
            return False
        self._failing_since = None
        return is_current

    async def _catch_up(self) -> bool:
        tables = list(self._scan_costs)
        is_broken = False
        # After a failure it checks the webhook and tries again. After another it also skips ahead.
        for failures in range(3):
            has_lost_table = self.has_webhook and not all(map(self._can_follow, tables))
            if failures or has_lost_table or self._keeper.check_is_due:
                webhook, is_new = await self._keeper.check(is_broken)
                if webhook:
                    self._skip_to(
                        webhook, [each for each in tables if failures == 2 or not self._can_follow(each)]
                    )
                if is_new and not failures:
                    await self._finish_previous(tables)
                    return True
            if not self.has_webhook:
                break
            try:
                await self._finish_previous(tables)
                await self._read_payloads(self._keeper.known.hook, tables)
                return True
            except (Refused, _WebhookBroken) as error:
                is_broken = isinstance(error, _WebhookBroken)
        else:
            self._keeper.give_up("Airtable refuses to hand over the webhook's payloads.")
        for table in tables:
            table.skip_to(None)
        return False

    def _can_follow(self, table: PendingChanges) -> bool:
        """Whether the payloads from the table's position on are all still there."""
        position = table.position
        if not position or position.hook not in (self._keeper.known.hook, self._keeper.known.previous):
            return False
        return self._now() - position.at < _OLDEST_POSITION

    def _skip_to(self, webhook: Webhook, tables: list[PendingChanges]) -> None:
        for table in tables:
            table.skip_to(Position(hook=webhook.id, next=webhook.next_payload, at=self._now()))
            self._schema.expire()  # A gap can hide a change to the schema, too.

    async def _finish_previous(self, tables: list[PendingChanges]) -> None:
        """Reads the webhook that has been replaced to its end, and moves its tables on to the new one."""
        known = self._keeper.known
        earlier = [table for table in tables if table.position and table.position.hook == known.previous]
        start = Position(hook=known.hook, next=known.first_payload, at=known.taken_at)
        try:
            if earlier:
                await self._read_payloads(known.previous, earlier)
        except (Refused, _WebhookBroken):
            self._schema.expire()
            for table in earlier:
                table.skip_to(start)
        for table in earlier:
            table.position = start

    async def _read_payloads(self, webhook_id: str, tables: list[PendingChanges]) -> None:
        """Reads up to the newest payload."""
        limit = PAYLOADS_PER_CALL
        for calls in itertools.count(1):
            began = self._now()
            first = min(table.position.next for table in tables if table.position)
            try:
                page = await self._keeper.api.payloads(webhook_id, first, limit)
            except TooLarge:
                if limit == 1:
                    await self._skip_backlog(webhook_id, first, tables, at_any_cost=True)
                limit = max(1, limit // 7)
                continue
            limit = min(2 * limit, PAYLOADS_PER_CALL)
            if any(payload.error for payload in page.payloads):
                raise _WebhookBroken
            if page.cursor != first + len(page.payloads):
                raise Refused("Airtable has skipped some payloads.")
            if any(payload.schema_changed for payload in page.payloads):
                self._schema.expire()
            is_latest_webhook = webhook_id == self._keeper.known.hook
            if self._keeper.pings and is_latest_webhook:
                self._keeper.pings.note_payloads(self._base_id, [payload.time for payload in page.payloads])
            behind = _hand_out(page, first, began, tables, has_cells=is_latest_webhook and self.has_cells)
            if not page.has_more:
                return
            if calls == _CALLS_BEFORE_SKIPPING:
                await self._skip_backlog(webhook_id, page.cursor, behind)

    async def _skip_backlog(
        self, webhook_id: str, cursor: int, behind: list[PendingChanges], at_any_cost: bool = False
    ) -> None:
        """Jumps to the newest payload, if scanning the tables that are behind is cheaper than reading on."""
        scan_calls = sum(self._scan_costs[table]() for table in behind if table in self._scan_costs)
        listed = {webhook.id: webhook for webhook in await self._keeper.api.webhooks() if webhook.usable}
        backlog = listed[webhook_id].next_payload - cursor if webhook_id in listed else 0
        if at_any_cost and backlog <= 0:
            raise Refused("Airtable sends a payload that is too large, and lists none after it.")
        if at_any_cost or backlog / PAYLOADS_PER_CALL > scan_calls:
            self._skip_to(listed[webhook_id], behind)


def _hand_out(
    page: PayloadPage, first: int, began: float, tables: list[PendingChanges], *, has_cells: bool
) -> list[PendingChanges]:
    """Gives each table the payloads that it has not had. Returns the tables that were not ahead."""
    changes = (change for payload in page.payloads for change in payload.tables.values())
    records = sum(len(change.created) + len(change.changed) for change in changes)
    record_size = page.size // max(1, records) if has_cells else None
    behind = []
    for table in tables:
        position = table.position
        if position and position.next <= page.cursor:
            for payload in page.payloads[position.next - first :]:
                table.add(payload, record_size)
            table.position = Position(
                hook=position.hook,
                next=page.cursor,
                at=position.at if page.has_more else began,
                transaction=page.payloads[-1].transaction if page.payloads else position.transaction,
            )
            behind.append(table)
    return behind
