"""Runs one binding: syncs it when it is due, and waits out its failures."""

import logging
import math
from typing import Protocol

from ...airtable.errors import BadToken, ReadError
from ...errors import ConnectorError, as_connector_error
from ...settings.durations import HOUR
from ..read_mode import ReadMode
from ..state.ledger import Ledger, Tally
from .budget import Budget
from .forecast import Load
from .health import HealthBoard
from .timetable import Timetable

log = logging.getLogger(__name__)


class Reader(Protocol):
    """Reads one binding. `since` says which shared reads are fresh enough: those that began then or later."""

    ledger: Ledger

    @property
    def pages(self) -> int:
        """The calls for one whole read."""

    async def start(self, since: float) -> None:
        """Prepares the binding at the start of a run in which no sync is due yet."""

    def stop(self) -> None:
        """Lets go of what it shares with other readers."""

    def due(self) -> float:
        """When the binding needs a sync apart from its interval, as for a scheduled scan."""

    async def sync(self, since: float) -> None:
        """Brings the destination up to date."""


class BindingLoop:
    """Syncs one binding again and again. Whatever goes wrong in it stops no other, except a bad token."""

    def __init__(
        self, reader: Reader, timetable: Timetable, budget: Budget, board: HealthBoard, once: bool
    ) -> None:
        self._reader = reader
        self._ledger = reader.ledger
        self._binding = reader.ledger.binding
        self._health = reader.ledger.entry.health
        self._timetable = timetable
        self._budget = budget
        self._board = board
        self._once = once
        self._clock = timetable.clock
        self._has_started = False
        self._retry_at: float | None = None

    async def run(self, refusal: ConnectorError | None = None) -> None:
        """Runs until cancelled, or for one sync.

        `refusal` is why the destination rejected its last commits.
        """
        since = 0.0
        if refusal:
            self._note_failure(refusal)
        else:
            await self._take_turn(since)
        while True:
            self._budget.weigh(self._binding.id, self._load())
            self._health.interval = self._interval()
            self._ledger.save()
            if self._once:
                await self._ledger.wait_until_stored()  # A refusal restarts the loop, so it must still run.
                return
            since = await self._timetable.sleep_until(self._due)
            await self._take_turn(since)

    async def _take_turn(self, since: float) -> None:
        self._retry_at = None
        try:
            if not self._has_started and not self._is_due():
                await self._reader.start(since)
            if self._is_due():
                await self._sync(since)
            self._has_started = True
        except BadToken:
            raise
        except Exception as error:
            self._note_failure(as_connector_error(error))

    async def _sync(self, since: float) -> None:
        ledger = self._ledger
        ledger.tally = Tally(busy=True)
        try:
            await self._reader.sync(since)
            ledger.check_room()
            await ledger.wait_until_stored()
        finally:
            ledger.tally.busy = False
        is_first = self._health.synced_at is None
        self._health.synced_at = self._clock()
        self._health.problem = ""
        self._board.note_success(self._binding.id)
        if is_first:
            log.info("Loaded %s: %s in all.", self._binding.name, f"{len(ledger.digests):,}")
        elif ledger.tally.sent:
            log.info("Updated %s: %s changed.", self._binding.name, f"{ledger.tally.sent:,}")

    def _note_failure(self, error: ConnectorError) -> None:
        self._health.problem = str(error)
        self._board.note_failure(self._binding.id, self._binding.name, error)
        now = self._clock()
        retry_after = error.retry_after if isinstance(error, ReadError) else None
        self._retry_at = max(
            self._timetable.next_tick(now, min(self._interval(), HOUR)), now + (retry_after or 0)
        )

    def _is_due(self) -> bool:
        return self._once or self._due() <= self._clock()

    def _due(self) -> float:
        if self._retry_at:
            return self._retry_at
        now = self._clock()
        synced_at = self._health.synced_at
        if self._health.problem or synced_at is None or synced_at > now:  # The clock may have been set back.
            return now
        due = min(self._reader.due(), self._timetable.next_tick(synced_at, self._interval()))
        return now if due == -math.inf else due

    def _mode(self) -> ReadMode:
        return self._ledger.entry.reading.mode or ReadMode.POLL

    def _interval(self) -> float:
        return self._timetable.interval(self._binding.resource.interval, self._mode())

    def _load(self) -> Load:
        return Load.of(self._binding.id, self._binding.resource, self._mode(), self._reader.pages)
