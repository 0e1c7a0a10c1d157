"""The two kinds of task that a capture runs: the syncs of a binding, and the search for new tables."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ..airtable.client import Clock
from ..airtable.meter import Attempt, Purpose
from ..settings.resource_id import RECORDS
from .bindings import Binding
from .discovery.auto_discovery import AutoDiscovery
from .feed.pings import Pings
from .health import HealthBoard
from .progress import BindingProgress, Reading
from .state.ledger import Tally
from .turn import Reader, Turn

log = logging.getLogger(__name__)


class BindingSyncs:
    """Runs a binding's reader, and logs and counts what it has done."""

    def __init__(self, reader: Reader, board: HealthBoard, clock: Clock, pings: Pings | None) -> None:
        self.reader = reader
        self.name = reader.ledger.binding.name
        self.start = reader.start
        self.follow_links = reader.follow_links
        self._ledger = reader.ledger
        self._binding = reader.ledger.binding
        self._board = board
        self._clock = clock
        self._pings = pings

    async def sync(self, turn: Turn, attempt: Attempt) -> None:
        ledger = self._ledger
        ledger.tally = Tally(busy=True, began=self._clock())
        try:
            await self.reader.sync(turn)
            ledger.check_room()
            await ledger.wait_until_stored()
        finally:
            ledger.tally.busy = False
        if self._binding.id.kind == RECORDS:
            ledger.entry.reading.pages = attempt.calls[Purpose.SCAN] or ledger.entry.reading.pages
        if self._pings and ledger.entry.feed.recheck_ids and self._pings.work(self._binding.id.base_id):
            self._pings.look_again(self._binding.id.base_id)
        self._log_sync(ledger.tally, attempt)

    def save(self) -> None:
        self._ledger.save()

    def progress(self) -> BindingProgress:
        """What the binding is doing. It may be called from another thread."""
        tally = self._ledger.tally
        health = self._ledger.entry.health
        return BindingProgress(
            id=str(self._binding.id),
            name=self.name,
            reading=Reading(tally.read, tally.expected, self._clock() - tally.began) if tally.busy else None,
            last_success=health.synced_at,
            changes=self._board.change_counts[self._binding.id],
            failures=self._board.failure_counts[self._binding.id],
            is_failing=bool(health.problem or health.overdue),
        )

    def _log_sync(self, tally: Tally, attempt: Attempt) -> None:
        self._board.change_counts[self._binding.id] += tally.sent
        counts = {"changes": tally.sent, "calls": attempt.calls.total()}
        if self._ledger.entry.health.synced_at is None:
            extra = self._binding.log_fields("loaded", **counts)
            log.info("Loaded %s: %s in all.", self.name, f"{len(self._ledger.digests):,}", extra=extra)
            self._board.note_expiring(self.name, tally.expiring)
        elif tally.sent:
            extra = self._binding.log_fields("updated", **counts)
            log.info("Updated %s: %s changed.", self.name, f"{tally.sent:,}", extra=extra)


@dataclass
class DiscoverySyncs:
    """Searches for tables, and gives all that should run to `adopt`."""

    discovery: AutoDiscovery
    adopt: Callable[[list[Binding]], None]
    save: Callable[[], None]
    name: str = "Discovery"

    async def start(self) -> None:
        """There is nothing to prepare."""

    async def sync(self, turn: Turn, attempt: Attempt) -> None:
        found, error = await self.discovery.find(turn)
        self.adopt(found)
        if error:
            raise error

    async def follow_links(self) -> None:
        """There are no links to follow."""
