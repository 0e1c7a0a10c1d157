"""Runs a capture: starts and stops its bindings, and hands their commits to the destination."""

import asyncio
import math
from dataclasses import dataclass, replace
from functools import partial

from ..airtable.errors import BadToken
from ..errors import ConnectorError, Failure
from ..settings.durations import MINUTE
from ..settings.resource_id import ResourceId
from .bindings import Binding
from .connection import Connection
from .destination import Destination, Refusal
from .discovery.auto_discovery import AutoDiscovery
from .discovery.choice import BindingChoice
from .feed.pings import Pings
from .files.session import Files
from .options import RunOptions
from .progress import Progress
from .readers import Readers
from .schedule.base_sizes import BaseSizes
from .schedule.budget import Budget, write_with_count
from .schedule.health import HealthBoard
from .schedule.loop import BindingLoop, Reader, Scheduling
from .schedule.reporting import BudgetReporter
from .schedule.timetable import Timetable, discovery_load
from .state.commits import Commit, Outbox
from .state.entries import mark_departed, open_ledger
from .state.ledger import warn_of_size
from .state.model import DiscoveryProgress
from .state.state import State
from .table.links import Links
from .tasks import task_group

_DISCOVERY_RETRY = 5 * MINUTE


@dataclass(frozen=True)
class _Running:
    binding: Binding
    """As it was before the destination placed it."""
    reader: Reader
    loop: BindingLoop
    task: asyncio.Task[None]


class Capture:
    """One run of a capture, into one open destination."""

    def __init__(
        self,
        connection: Connection,
        destination: Destination,
        state: State,
        choice: BindingChoice,
        options: RunOptions,
        budget: Budget,
    ) -> None:
        self._connection = connection
        self._destination = destination
        self._state = state
        self._choice = choice
        self._options = options
        self._outbox = Outbox(destination.form.in_large_batches)
        self._budget = budget
        budget.store = self._outbox.wait_until_stored
        self._board = HealthBoard(
            options.once, sum(bool(entry.health.problem) for entry in state.entries.values())
        )
        self._timetable = Timetable(state, budget, connection.clock, options.once)
        self._reporter = BudgetReporter(budget, self._timetable, state.common, options.once)
        self.pings = (
            Pings(options.ping_url, connection, state, budget, self._wake) if options.ping_url else None
        )
        self._scheduling = Scheduling(
            connection.meter,
            budget,
            self._timetable,
            self._reporter,
            self._board,
            BaseSizes(budget),
            options.once,
            options.needs_schemas,
            self.pings,
        )
        privacy = choice.privacy(state, self._save_entry)
        links = Links(self._note_linked)
        self.files = Files(connection, state, self._outbox, options.files_url, options.once)
        self._readers = Readers(
            connection,
            state,
            choice,
            privacy,
            destination.form,
            options,
            self._timetable,
            links,
            self.files,
            self.pings,
        )
        self._running: dict[ResourceId, _Running] = {}
        self._announced: set[ResourceId] | None = None
        self._discovery_not_before = -math.inf
        self._loops: asyncio.TaskGroup

    @property
    def bindings(self) -> list[Binding]:
        """The bindings that run now."""
        return [running.binding for running in self._running.values()]

    @property
    def failures(self) -> list[Failure]:
        """Why bindings are not up to date now."""
        return [*self._board.failures.values(), *self.files.failures]

    @property
    def expiring(self) -> int:
        """How many attachments this run's first loads have sent without copying their files."""
        return self._board.expiring

    def progress(self) -> Progress:
        """What the capture is doing. It may be called from another thread."""
        balance = self._budget.balance
        return Progress(
            bindings=[running.loop.progress() for running in list(self._running.values())],
            calls=self._connection.calls,
            budget_left=max(0, balance.limit - balance.used) if self._budget.limit.calls else None,
            pending_files=self.files.ledger.summary.pending,
            pings=self.pings.received if self.pings else 0,
        )

    async def run(self) -> None:
        """Runs until it is cancelled, or with `once` until every binding has been read and stored."""
        self._state.common.stopped = ""
        self._state.common.runs_once = self._options.once
        self.files.ledger.begin(self._options.includes_base)
        await self._write([])
        bad_token = None
        async with task_group() as group:
            group.create_task(self._outbox.drain(self._write))
            try:
                async with self.files.copying():
                    await self._run_bindings()
                self._reporter.report()
            except BadToken as error:
                bad_token = error  # What has been read is still stored.
            finally:
                if self.pings:
                    self.pings.close()
            self._budget.finish()
            self._outbox.close()
        if bad_token:
            raise bad_token

    async def _run_bindings(self) -> None:
        options = self._options
        for resource_id in [id for id in self._state.entries if not options.includes(id)]:
            self._outbox.put(Commit(self._state.forget(resource_id)))
        if options.record_limit:
            warn_of_size(0, self._state.size, options.record_limit)
        async with task_group() as self._loops:
            for binding in self._choice.listed:
                if options.includes(binding.id):
                    self._start(binding, resend=binding.id in options.resync)
            if self._choice.settings.discovers:
                await self._follow_discovery()
                return
            self._state.common.discovery = DiscoveryProgress()
            self._announce()
            if not options.once:
                await asyncio.Event().wait()  # Flow expects a capture without bindings to stay, too.

    def _start(self, binding: Binding, *, resend: bool, refusal: ConnectorError | None = None) -> None:
        placed = self._destination.place(binding)
        if not placed:
            return
        ledger = open_ledger(placed, self._state, self._outbox, self._options.record_limit)
        if resend:
            ledger.resend()
        reader = self._readers.reader_for(ledger)
        loop = BindingLoop(reader, self._scheduling)
        if self.pings and (since := self.pings.last_wake(binding.id.base_id)):
            loop.note_ping(since)
        self._running[binding.id] = _Running(
            binding, reader, loop, self._loops.create_task(loop.run(refusal))
        )

    def _stop(self, resource_id: ResourceId) -> None:
        running = self._running.pop(resource_id)
        running.task.cancel()
        running.reader.ledger.close()
        running.reader.stop()

    async def _follow_discovery(self) -> None:
        discovery = AutoDiscovery(self._connection, self._choice, self._state)
        timetable = self._timetable
        self._weigh_discovery()
        # A run begins with discovery, unless the budget has slowed that and it is not due.
        is_slowed = timetable.intervals(None).is_slowed
        if is_slowed and self._discovery_due(discovery) > timetable.clock():
            self._adopt(await discovery.known(), discovery)
        else:
            await self._discover(discovery, since=0.0)
        while not self._options.once:
            since = await timetable.sleep_until(partial(self._discovery_due, discovery))
            await self._discover(discovery, since or 0.0)

    def _weigh_discovery(self) -> None:
        load = discovery_load(self._state.common.discovery)
        self._timetable.weigh(None, replace(load, is_pinged=bool(self.pings)))

    def _discovery_due(self, discovery: AutoDiscovery) -> float:
        searched_at = discovery.searched_at
        if searched_at is not None and searched_at <= self._timetable.clock():
            due = self._timetable.due(None, searched_at)
        else:
            due = -math.inf
        return max(due, self._discovery_not_before)

    async def _discover(self, discovery: AutoDiscovery, since: float) -> None:
        found, error = await discovery.find(since)
        self._discovery_not_before = self._timetable.next_tick(self._timetable.clock(), _DISCOVERY_RETRY)
        self._weigh_discovery()
        if error:
            self._board.note_failure(None, "Discovery", error)
        else:
            self._board.note_success(None, self._timetable.clock())
        self._adopt(found, discovery)
        await self._outbox.wait_until_stored()

    def _adopt(self, found: list[Binding], discovery: AutoDiscovery) -> None:
        """Starts the bindings that discovery finds, and stops those that it added and no longer finds."""
        found_ids = {binding.id for binding in found}
        for binding in self.bindings:
            if binding.discovered and binding.id not in found_ids:
                self._stop(binding.id)
                self._scheduling.sizes.forget(binding.id)
        for binding in found:
            if binding.id not in self._running and self._destination.place(binding):
                self._start(discovery.numbered(binding), resend=binding.id in self._options.resync)
        self._announce()

    def _announce(self) -> None:
        """Tells the state, the log and the timetable which bindings run, if that has changed."""
        if self._announced == self._running.keys():
            return
        self._announced = set(self._running)
        mark_departed(self._state, self._running, self._outbox)
        self._board.note_bindings(self._running)
        self._timetable.keep_only({*self._running, None})
        self._reporter.expect(self._running)

    def _wake(self, base_id: str, since: float) -> None:
        for resource_id, running in self._running.items():
            if resource_id.base_id == base_id:
                running.loop.note_ping(since)

    def _note_linked(self, resource_id: ResourceId, record_ids: set[str]) -> None:
        """Has a table fetch these records. That is stored before the change which asks for it."""
        running = self._running.get(resource_id)
        if not running or running.binding.resource.always_scanned:
            return
        ledger = running.reader.ledger
        ledger.entry.reading.linked = sorted(record_ids.union(ledger.entry.reading.linked))
        ledger.save()
        running.loop.woken.set()
        if running.task.done():
            self._running[resource_id] = replace(running, task=self._loops.create_task(running.loop.finish()))

    def _save_entry(self, resource_id: ResourceId) -> None:
        if resource_id in self._state.entries:
            self._outbox.put(Commit(self._state.take_change(resource_id)))

    async def _write(self, commits: list[Commit]) -> None:
        for refusal in await write_with_count(self._destination, self._state, self._budget, commits):
            self._roll_back(refusal)

    def _roll_back(self, refusal: Refusal) -> None:
        """Takes a binding back to what the destination holds, and starts it again from there."""
        resource_id = refusal.resource_id
        running = self._running.get(resource_id)
        ahead = self._state.entries[resource_id]
        self._outbox.discard(resource_id)
        self._state.restore(resource_id, refusal.stored_entry)
        restored = self._state.entries[resource_id]
        restored.fields = ahead.fields  # What its names mean does not depend on the destination.
        if running:
            self._stop(resource_id)
            lost_a_resend = restored.sent.epoch < ahead.sent.epoch
            self._start(running.binding, resend=lost_a_resend, refusal=refusal.error)
