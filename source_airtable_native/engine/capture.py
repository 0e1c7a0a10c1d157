"""Runs a capture: starts a follower for each binding, and hands their commits to the destination."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b

from ..airtable.errors import BadToken, ReadError
from ..config import Resource
from ..settings.resource_id import BASES, COMMENTS, TABLES, ResourceId
from .bases_and_tables import list_bases, list_tables
from .bindings import Binding, proposed
from .comments import list_comments
from .commits import Commit, DocumentForm, Outbox
from .connection import Connection
from .discovery import Found, discover, is_wanted
from .entries import mark_departed, open_ledger
from .feed import Feed
from .follower import BindingLoop, Reader
from .health import Failure, HealthBoard
from .ledger import Ledger, warn_of_size
from .listings import Listing
from .privacy import Privacy
from .read_mode import ReadMode
from .schema_watch import SchemaWatch
from .spending import Budget
from .state import State
from .tables import TableReader
from .tasks import task_group
from .timetable import Timetable
from .webhook import WebhookKeeper, feed_is_off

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
        self.board = HealthBoard(options.once)
        self._timetable = Timetable(state.common, connection.clock)
        self._budget = Budget(connection, state.common, options.once, share=(last - first + 1) / 2**32)
        self._form = DocumentForm(options.as_rows, options.as_rows, options.as_rows)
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
            state.field_pins,
            self._save_pins,
        )

    @property
    def calls(self) -> int:
        return self._connection.calls

    def _save_pins(self, resource_id: ResourceId) -> None:
        if resource_id in self._state.entries:
            self._outbox.put(Commit(self._state.take_change(resource_id)))

    async def run(self, write: Callable[[list[Commit]], Awaitable[None]]) -> None:
        async def write_counted(commits: list[Commit]) -> None:
            self._budget.count_calls()
            if change := self._state.take_common_change():
                commits.insert(0, Commit(change))
            if commits:
                await write(commits)

        common, fatal = self._state.common, None
        common.stopped = ""
        async with task_group() as group:
            group.create_task(self._outbox.drain(write_counted))
            try:
                await self._read_all()
            except BadToken as error:
                common.stopped, fatal = str(error), error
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
        ledger = open_ledger(binding, self._state, self._outbox, self._options.record_limit)
        if binding.id in self._options.resync:
            ledger.resend()
        self.readers[binding.id] = reader = self._reader(ledger)
        self._followers[binding.id] = group.create_task(
            BindingLoop(reader, self._timetable, self._budget, self.board, self._options.once).run()
        )

    def _reader(self, ledger: Ledger) -> Reader:
        connection, binding = self._connection, ledger.binding
        watch = SchemaWatch(connection, ledger, self._privacy, self._form)
        if binding.id.kind == BASES:
            return Listing(ledger, partial(list_bases, connection, self._state))
        if binding.id.kind == TABLES:
            return Listing(
                ledger, partial(list_tables, connection, self._state, self._resources, self._privacy)
            )
        if binding.id.kind == COMMENTS:
            return Listing(ledger, partial(list_comments, connection.api, watch))
        feed = None if binding.resource.always_scanned else self._feed(binding.id.base_id)
        return TableReader(connection, ledger, watch, feed)

    def _feed(self, base_id: str) -> Feed | None:
        if feed_is_off(self._connection.endpoint) or not self._options.feed:
            return None
        if base_id not in self._feeds:
            keeper = WebhookKeeper(self._connection, base_id, self._state)
            if not self._options.once or self._options.resync:
                keeper.retry_if_refused()  # People restart a capture after fixing its token.
            self._feeds[base_id] = Feed(self._connection, base_id, keeper)
        return self._feeds[base_id]

    async def _adopt(self, adopt: Adopt, group: asyncio.TaskGroup) -> None:
        """Follows discovery: captures new resources, and lets go of those that it added and are gone."""
        listed, since, announced = set(self.readers), 0.0, False
        while True:
            found, error = await self._discover(since)
            self._state.common.stopped = f"New tables can't be found. {error}" if error else ""
            self.board.note_failure(Failure(None, "Discovery", error)) if error else self.board.note_success(
                None
            )
            before = set(self.readers)
            for resource_id in sorted(before - listed - {resource.id for resource in found}):
                self._followers.pop(resource_id).cancel()
                reader = self.readers.pop(resource_id)
                reader.stop()
            for resource in found:
                if resource.id not in self.readers and (binding := adopt(proposed(resource))):
                    self._add(replace(binding, number=self._number(resource.id)), group)
            if not announced or before != set(self.readers):
                announced = True
                self._announce()
            if self._options.once:
                return
            pause = 300 if error and error.temporary else self._timetable.interval(None, ReadMode.LISTING)
            since = await self._timetable.sleep_until(
                partial(self._timetable.next_tick, self._connection.clock(), pause)
            )

    async def _discover(self, since: float) -> tuple[list[Found], ReadError | None]:
        """What was discovered before still counts while its base is out of reach, so that it waits."""
        connection, pins, failures = self._connection, self._state.common.pins, dict[str, ReadError]()
        try:
            found = await discover(connection, pins, since, failures)
        except ReadError as error:
            found, failures[""] = [], error
        answered = {resource.id.base_id for resource in found}
        for id, entry in self._state.entries.items():
            if (
                entry.identity.discovered
                and id.base_id not in answered
                and is_wanted(connection.endpoint, pins, id)
            ):
                found += [Found(id, entry.identity.name)] if entry.identity.number is not None else []
        return found, next(iter(failures.values()), None)

    def _number(self, resource_id: ResourceId) -> int:
        """The number that an adopted binding had before, if it is still free, else a new one."""
        entries = self._state.entries
        number = entries[resource_id].identity.number if resource_id in entries else None
        if number is None or number in self._numbers:
            number = 1 + max(
                [-1, *self._numbers, *(entry.identity.number or 0 for entry in entries.values())]
            )
        self._numbers.add(number)
        return number

    def _announce(self) -> None:
        mark_departed(self._state, self.readers, self._outbox)
        self.board.note_bindings(self.readers)
        self._budget.note_bindings(self.readers, discovers=bool(self._options.adopt))


def _in_range(resource_id: ResourceId, key_range: tuple[int, int]) -> bool:
    """A shard takes whole bases, since they share a rate limit. Metadata goes to the first."""
    base_id = resource_id.base_id
    key = int.from_bytes(blake2b(base_id.encode(), digest_size=4).digest()) if base_id else 0
    return key_range[0] <= key <= key_range[1]
