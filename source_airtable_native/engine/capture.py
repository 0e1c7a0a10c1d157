"""Runs a capture: starts a follower for each binding, and hands their commits to the destination."""

import asyncio
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b

from ..airtable.errors import BadToken, ReadError
from ..config import Resource
from ..settings.resource_id import ResourceId
from .comments import read_comments
from .commits import Binding, Commit, Outbox, Write, proposed
from .connection import Connection
from .discovery import Found, discover, is_wanted
from .feed import Feed
from .follower import Reader, follow
from .ledger import Ledger, warn_of_size
from .listings import Listing, read_bases, read_tables
from .overview import DISCOVERY, Overview
from .privacy import Privacy
from .state import FeedState, State
from .tables import TableReader
from .tasks import task_group

log = logging.getLogger(__name__)

WHOLE_RANGE = (0, 2**32 - 1)

Adopt = Callable[[Binding], Binding | None]
"""Takes the binding that discovery proposes, and gives it its destination or declines it."""


@dataclass(frozen=True)
class Options:
    once: bool = False
    """Reads every binding whatever its interval, then ends."""
    adopt: Adopt | None = None
    resync: Collection[ResourceId] = ()
    """Ids of resources to send again."""
    feed: bool = True
    """False where nothing would come back to read a webhook."""
    as_rows: bool = False
    """Documents are keyed by field id, and a patch is sent as a whole record."""
    key_range: tuple[int, int] = WHOLE_RANGE
    """The shard's part of the bases."""
    record_limit: int | None = None
    disabled: Collection[tuple[ResourceId, Resource]] = ()
    """The ids and settings of disabled bindings, whose private fields still count."""


class Capture:
    def __init__(
        self, connection: Connection, bindings: list[Binding], state: State, options: Options
    ) -> None:
        first, last = options.key_range
        self.readers: dict[ResourceId, Reader] = {}
        self.overview = Overview(connection, state.common, options.once, share=(last - first + 1) / 2**32)
        self._connection = connection
        self._bindings = [binding for binding in bindings if _in_range(binding.id, options.key_range)]
        self._state = state
        self._options = options
        self._outbox = Outbox()
        self._numbers = {binding.number for binding in bindings}
        self._followers: dict[ResourceId, asyncio.Task[None]] = {}
        self._feeds: dict[str, Feed] = {}
        self._resources = {binding.id: binding.resource for binding in bindings}
        self._privacy = Privacy(
            [*self._resources.items(), *options.disabled],
            connection.endpoint.advanced.hash_key,
            state.pins_of,
            self._save_pins,
        )

    def _save_pins(self, resource_id: ResourceId) -> None:
        has_entry = resource_id in self._state.entries
        self._outbox.put(Commit(self._state.patch(resource_id if has_entry else None)))

    async def run(self, write: Write) -> None:
        async def write_counted(commits: list[Commit]) -> None:
            self.overview.count_calls()
            await write([*commits, Commit(patch)] if (patch := self._state.patch()) else commits)

        common, fatal = self._state.common, None
        common.stopped = ""
        async with task_group() as group:
            group.create_task(self._outbox.drain(write_counted))
            try:
                await self._read_all()
            except BadToken as error:
                common.stopped, fatal = str(error), error
            self.overview.count_calls()
            self._outbox.put(Commit(self._state.patch()))
            self._outbox.close()
        if fatal:
            raise fatal

    async def _read_all(self) -> None:
        state, options = self._state, self._options
        for resource_id in [key for key in state.entries if not _in_range(key, options.key_range)]:
            self._outbox.put(Commit(state.forget(resource_id)))
        if options.record_limit:
            warn_of_size(0, state.size, options.record_limit)
        async with task_group() as group:
            for binding in self._bindings:
                self._add(binding, group)
            if options.adopt:
                await self._adopt(options.adopt, group)
            else:
                self._announce()
                if not options.once:
                    await asyncio.Event().wait()  # Flow expects a capture without bindings to stay, too.

    def _add(self, binding: Binding, group: asyncio.TaskGroup) -> None:
        ledger = Ledger(binding, self._state, self._outbox, self._options.record_limit)
        if binding.id in self._options.resync:
            ledger.resend()
        self.readers[binding.id] = reader = self._reader(ledger)
        self._followers[binding.id] = group.create_task(follow(reader, self.overview))

    def _reader(self, ledger: Ledger) -> Reader:
        connection, binding, pins = self._connection, ledger.binding, self._state.common.pins
        match binding.id.kind.name:
            case "bases":
                return Listing(ledger, partial(read_bases, connection, pins))
            case "tables":
                return Listing(
                    ledger, partial(read_tables, connection, self._state, self._resources, self._privacy)
                )
            case "comments":
                return Listing(ledger, partial(read_comments, connection, self._privacy))
        feed = None if binding.resource.always_scanned else self._feed(binding.id.base_id)
        return TableReader(connection, ledger, feed, self._privacy, self._options.as_rows)

    def _feed(self, base_id: str) -> Feed | None:
        if self._connection.endpoint.advanced.change_feed == "off" or not self._options.feed:
            return None
        if base_id not in self._feeds:
            state = self._state.common.feeds.setdefault(base_id, FeedState())
            if not state.hook and (not self._options.once or self._options.resync):
                state.checked_at = None  # People restart a capture after mending its token.
            self._feeds[base_id] = Feed(self._connection, base_id, state)
        return self._feeds[base_id]

    async def _adopt(self, adopt: Adopt, group: asyncio.TaskGroup) -> None:
        """Follows discovery: captures new resources, and lets go of those that it added and are gone."""
        listed, since, announced, overview = set(self.readers), 0.0, False, self.overview
        while True:
            found, error = await self._discover(since)
            self._state.common.stopped = f"New tables can't be found. {error}" if error else ""
            overview.failed(DISCOVERY, error) if error else overview.succeeded(DISCOVERY)
            before = set(self.readers)
            for resource_id in sorted(before - listed - {resource.id for resource in found}):
                self._followers.pop(resource_id).cancel()
                reader = self.readers.pop(resource_id)
                reader.stop()
                overview.failures.pop(reader.ledger.binding.name, None)
            for resource in found:
                if resource.id not in self.readers and (binding := adopt(proposed(resource))):
                    self._add(replace(binding, number=self._number(resource.id)), group)
            if not announced or before != set(self.readers):
                announced = True
                self._announce()
            if self._options.once:
                return
            pause = 300 if error and error.temporary else None
            since = await overview.sleep_until(partial(overview.next_discovery, overview.clock(), pause))

    async def _discover(self, since: float) -> tuple[list[Found], ReadError | None]:
        """What was discovered before still counts while its base is out of reach, so that it waits."""
        connection, pins, failures = self._connection, self._state.common.pins, dict[str, ReadError]()
        try:
            found = await discover(connection, pins, since, failures)
        except ReadError as error:
            found, failures[""] = [], error
        answered = {resource.id.base_id for resource in found}
        for id, entry in self._state.entries.items():
            if entry.discovered and id.base_id not in answered and is_wanted(connection.endpoint, pins, id):
                found += [Found(id, entry.name)] if entry.number is not None else []
        return found, next(iter(failures.values()), None)

    def _number(self, resource_id: ResourceId) -> int:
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
        self.overview.expect(set(self.readers), adopts=bool(self._options.adopt))


def _in_range(resource_id: ResourceId, key_range: tuple[int, int]) -> bool:
    """A shard takes whole bases, since they share a rate limit. Metadata goes to the first."""
    base_id = resource_id.base_id
    key = int.from_bytes(blake2b(base_id.encode(), digest_size=4).digest()) if base_id else 0
    return key_range[0] <= key <= key_range[1]
