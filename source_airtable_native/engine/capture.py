"""Runs a capture: each binding on its own interval, side by side, until stopped."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Protocol

from ..airtable.errors import ReadError
from .commits import Binding, Commit, Outbox, Write
from .connection import Connection
from .discovery import Found, base_of, discover, kind_of
from .ledger import Ledger, warn_of_size
from .listings import Listing, read_bases, read_tables
from .schedule import HOUR, interval_of, next_tick
from .state import State
from .tables import TableReader
from .tasks import task_group

log = logging.getLogger(__name__)

WHOLE_RANGE = (0, 2**32 - 1)


class Reader(Protocol):
    ledger: Ledger

    @property
    def mode(self) -> str: ...

    async def start(self, since: float) -> None: ...

    def due(self) -> float: ...

    async def sync(self, since: float) -> None:
        """Brings the destination in line. Shared reads that began at `since` or later are fresh enough."""


@dataclass(frozen=True)
class Options:
    once: bool = False
    """Reads every binding whatever its interval, then ends."""
    adopt: Callable[[Found], tuple[str, str] | None] | None = None
    """Also captures resources without a binding. Gives the target and destination, or None to pass."""
    key_range: tuple[int, int] = WHOLE_RANGE
    """The shard's part of the bases."""
    record_limit: int | None = None


class Capture:
    def __init__(
        self, connection: Connection, bindings: list[Binding], state: State, options: Options
    ) -> None:
        self.readers: dict[str, Reader] = {}
        self.failures: dict[str, ReadError] = {}
        """Why bindings are waiting, by their names."""
        self._connection = connection
        self._bindings = [binding for binding in bindings if _in_range(binding.id, options.key_range)]
        self._state = state
        self._options = options
        self._outbox = Outbox()
        self._clock = connection.clock
        self._numbers = {binding.number for binding in bindings}
        self._followers: dict[str, asyncio.Task[None]] = {}
        if state.common.anchor is None:
            state.common.anchor = self._clock()
        self._anchor = state.common.anchor

    @property
    def calls(self) -> int:
        return self._connection.api.client.calls

    async def run(self, write: Write) -> None:
        async with task_group() as group:
            group.create_task(self._outbox.drain(write))
            await self._read_all()
            self._outbox.close()

    async def _read_all(self) -> None:
        state, options = self._state, self._options
        for resource_id in [key for key in state.entries if not _in_range(key, options.key_range)]:
            self._outbox.put(Commit(state.forget(resource_id)))
        async with task_group() as group:
            for binding in self._bindings:
                self._add(binding, group)
            if options.record_limit and state.size > 0.8 * options.record_limit:
                warn_of_size(state.size, options.record_limit)
            if options.adopt:
                await self._adopt(options.adopt, group)
            else:
                self._announce()
                if not options.once:
                    await asyncio.Event().wait()  # Flow expects a capture without bindings to stay, too.

    def _add(self, binding: Binding, group: asyncio.TaskGroup) -> None:
        ledger = Ledger(binding, self._state, self._outbox, self._options.record_limit)
        reader: Reader
        if (kind := kind_of(binding.id)) == "records":
            reader = TableReader(self._connection, ledger)
        else:
            reader = Listing(
                ledger, partial(read_bases if kind == "bases" else read_tables, self._connection)
            )
        self.readers[binding.id] = reader
        self._followers[binding.id] = group.create_task(self._follow(reader))

    async def _follow(self, reader: Reader) -> None:
        entry, name = reader.ledger.entry, reader.ledger.binding.name
        started, since = False, 0.0
        while True:
            retry = None
            try:
                if not started:
                    await reader.start(since)
                    started = True
                if self._options.once or self._due(reader) <= self._clock():
                    await self._sync(reader, since)
            except ReadError as error:
                entry.waiting = str(error)
                self._fail(name, error)
                pause = min(self._interval(reader), HOUR)
                retry = next_tick(self._clock(), pause, self._anchor)
                retry = max(retry, self._clock() + (error.retry_after or 0))
            reader.ledger.save()
            await self._outbox.room()
            if self._options.once:
                return
            while (delay := (since := retry or self._due(reader)) - self._clock()) > 0:
                await asyncio.sleep(min(delay, HOUR) + 0.001)

    async def _sync(self, reader: Reader, since: float) -> None:
        entry, tally, name = reader.ledger.entry, reader.ledger.tally, reader.ledger.binding.name
        first = entry.synced_at is None
        tally.busy = True
        try:
            await reader.sync(since)
        finally:
            tally.busy = False
        entry.synced_at, entry.waiting = self._clock(), ""
        if first:
            log.info(
                "Loaded %s (binding %d): %s.", name, entry.number, f"{len(reader.ledger.digests):,} in all"
            )
        if self.failures.pop(name, None):
            log.info("%s is being read again.", name)
            self._report()

    def _interval(self, reader: Reader) -> float:
        return interval_of(reader.ledger.binding.resource, reader.mode)

    def _due(self, reader: Reader) -> float:
        entry = reader.ledger.entry
        if entry.waiting or entry.synced_at is None or entry.synced_at > self._clock():
            return 0
        return min(reader.due(), next_tick(entry.synced_at, self._interval(reader), self._anchor))

    async def _adopt(
        self, adopt: Callable[[Found], tuple[str, str] | None], group: asyncio.TaskGroup
    ) -> None:
        """Follows discovery: captures new resources, and lets go of those that it added and are gone."""
        listed, since = set(self.readers), 0.0
        while True:
            pause = HOUR
            try:
                found = {resource.id: resource for resource in await discover(self._connection, since)}
            except ReadError as error:
                self._fail("Discovery", error)
                pause = error.retry_after or 300
            else:
                self.failures.pop("Discovery", None)
                before = set(self.readers)
                for resource_id in sorted(before - listed - found.keys()):
                    self._followers.pop(resource_id).cancel()
                    self.failures.pop(self.readers.pop(resource_id).ledger.binding.name, None)
                for resource in found.values():
                    if resource.id not in self.readers and (place := adopt(resource)):
                        number = self._number(resource.id)
                        self._add(Binding(resource.id, resource.as_resource(), number, *place), group)
                if not since or before != set(self.readers):
                    self._announce()
            if self._options.once:
                return
            since = next_tick(self._clock(), pause, self._anchor)
            await asyncio.sleep(since - self._clock() + 0.001)

    def _number(self, resource_id: str) -> int:
        """The number that an adopted binding had before, if it is still free, else a new one."""
        entries = self._state.entries
        number = entries[resource_id].number if resource_id in entries else None
        if number is None or number in self._numbers:
            number = 1 + max([-1, *self._numbers, *(entry.number or 0 for entry in entries.values())])
        self._numbers.add(number)
        return number

    def _announce(self) -> None:
        """Notes which bindings have left the capture. Their ledgers stay, since they may come back."""
        for resource_id, entry in self._state.entries.items():
            if resource_id not in self.readers and entry.number is not None:
                log.warning("%s is no longer captured. What was captured is kept.", entry.name)
                entry.number = None
                self._outbox.put(Commit(self._state.patch(resource_id)))
        self._report()

    def _fail(self, name: str, error: ReadError) -> None:
        known, self.failures[name] = self.failures.get(name), error
        if str(known) != str(error):
            log.warning("%s is waiting. %s", name, error)
            self._report()

    def _report(self) -> None:
        status = f"Capturing {len(self.readers)} binding{'' if len(self.readers) == 1 else 's'}."
        if self.failures:
            name, error = next(iter(self.failures.items()))
            others = f" and {len(self.failures) - 1} more" if len(self.failures) > 1 else ""
            status += f" Waiting: {name}{others}. {error}"
        log.info("%s", status, extra={"fields": {"eventType": "connectorStatus"}})


def _in_range(resource_id: str, key_range: tuple[int, int]) -> bool:
    """A shard takes whole bases, since they share a rate limit. Metadata goes to the first."""
    base_id = base_of(resource_id)
    key = int.from_bytes(blake2b(base_id.encode(), digest_size=4).digest()) if base_id else 0
    return key_range[0] <= key <= key_range[1]
