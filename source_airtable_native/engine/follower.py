"""Follows one binding: syncs it when it is due, and waits out its failures."""

import logging
from typing import Protocol

from ..airtable.errors import ReadError
from ..settings.durations import HOUR
from .budget import Load
from .ledger import Ledger, Tally
from .overview import Overview
from .read_mode import ReadMode

log = logging.getLogger(__name__)


class Reader(Protocol):
    """`since` says which shared reads are fresh enough: those that began then or later."""

    ledger: Ledger

    @property
    def pages(self) -> int:
        """Calls for one whole read."""

    async def start(self, since: float) -> None:
        """Stands in for the first sync of a run, when none is due."""

    def stop(self) -> None: ...

    def due(self) -> float:
        """When it wants to be read, whatever its interval."""

    async def sync(self, since: float) -> None: ...


async def follow(reader: Reader, overview: Overview) -> None:
    ledger, clock = reader.ledger, overview.clock
    binding, entry = ledger.binding, ledger.entry
    started, since = False, 0.0
    retry_at: float | None = None

    def interval() -> float:
        return overview.interval(binding.resource.interval, entry.mode or ReadMode.POLL)

    def due() -> float:
        if retry_at:
            return retry_at
        if entry.waiting or entry.synced_at is None or entry.synced_at > clock():
            return clock()
        return min(reader.due() or clock(), overview.next_tick(entry.synced_at, interval()))

    while True:
        retry_at = None
        try:
            if not (started or overview.once or due() <= clock()):
                await reader.start(since)
            if overview.once or due() <= clock():
                await _sync(reader, since, overview)
            started = True
        except ReadError as error:
            entry.waiting = str(error)
            overview.failed(binding.name, error)
            tick = overview.next_tick(clock(), min(interval(), HOUR))
            retry_at = max(tick, clock() + (error.retry_after or 0))
        overview.weigh(
            binding.id, Load.of(binding.id, binding.resource, entry.mode or ReadMode.POLL, reader.pages)
        )
        entry.interval = interval()
        ledger.save()
        await ledger.room()
        if overview.once:
            return
        since = await overview.sleep_until(due)


async def _sync(reader: Reader, since: float, overview: Overview) -> None:
    ledger, entry = reader.ledger, reader.ledger.entry
    first, ledger.tally = entry.synced_at is None, Tally(busy=True)
    try:
        await reader.sync(since)
        ledger.check_room()
    finally:
        ledger.tally.busy = False
    entry.synced_at, entry.waiting = overview.clock(), ""
    overview.succeeded(entry.name)
    if first:
        log.info("Loaded %s: %s in all.", entry.name, f"{len(ledger.digests):,}")
    elif ledger.tally.sent:
        log.info("Updated %s: %s changed.", entry.name, f"{ledger.tally.sent:,}")
