"""Runs a capture: starts and stops its bindings, and hands their commits to the destination."""

from dataclasses import dataclass
from functools import partial

from ..airtable.errors import BadToken
from ..errors import Failure
from ..settings.resource_id import ResourceId
from .bindings import Binding
from .budget.gate import Gate
from .connection import Connection
from .destination import Destination, Refusal
from .discovery.auto_discovery import AutoDiscovery
from .discovery.choice import BindingChoice
from .feed.pings import Pings
from .files.session import Files
from .health import HealthBoard
from .options import RunOptions
from .progress import Progress
from .readers import Readers
from .reporting import Reporter
from .schedule.demand import DISCOVERY
from .schedule.job import Job, Scheduling
from .schedule.scheduler import Scheduler
from .schedule.timing import Run, Timing
from .schedule.workspaces import Workspaces
from .state.commits import Commit, Outbox
from .state.common import DiscoveryProgress
from .state.entries import mark_departed, open_ledger
from .state.ledger import warn_of_size
from .state.model import Entry
from .state.state import State
from .syncs import BindingSyncs, DiscoverySyncs
from .table.links import Links
from .tasks import task_group


async def write_with_count(
    destination: Destination, state: State, gate: Gate, commits: list[Commit]
) -> list[Refusal]:
    """Writes the state's common part, which holds the count of calls, and then the commits."""
    with gate.storing() as reserves_calls:
        if change := state.take_common_change():
            commits = [Commit(change, reserves_calls=reserves_calls), *commits]
        return await destination.write(commits, gate.now())


@dataclass(frozen=True)
class _Running:
    binding: Binding
    """As it was before the destination placed it."""
    syncs: BindingSyncs
    job: Job


class Capture:
    """One run of a capture, into one open destination."""

    def __init__(
        self,
        connection: Connection,
        destination: Destination,
        state: State,
        choice: BindingChoice,
        options: RunOptions,
        gate: Gate,
    ) -> None:
        self._connection = connection
        self._destination = destination
        self._state = state
        self._choice = choice
        self._options = options
        self._outbox = Outbox(destination.form.in_large_batches)
        self._gate = gate
        gate.store = self._outbox.wait_until_stored
        self._board = HealthBoard(options.once)
        self.pings = Pings(options.ping_url, connection, state, self._wake) if options.ping_url else None
        if state.common.anchor is None:
            state.common.anchor = connection.clock()
        self._run = Run(gate.accounts, connection.clock, options.once, state.common.anchor, self.pings)
        workspaces = Workspaces(connection, state, gate.accounts, options.includes_base)
        self._scheduling = Scheduling(
            connection.meter, self._board, workspaces, options.needs_schemas, options.settings_hash
        )
        self._scheduler = Scheduler(self._run, workspaces)
        self._reporter = Reporter(state, self._run, self._scheduler)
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
            links,
            self.files,
            self.pings,
        )
        self._running: dict[ResourceId, _Running] = {}
        self._announced: set[ResourceId] | None = None

    @property
    def bindings(self) -> list[Binding]:
        """The bindings that run now."""
        return [running.binding for running in self._running.values()]

    @property
    def failures(self) -> list[Failure]:
        """Why bindings are not up to date now."""
        return [*self._board.failures.values(), *self.files.failures]

    @property
    def deferrals(self) -> dict[ResourceId, float]:
        """When the changes arrive that the budget holds back, for each binding that has such changes."""
        times = {id: running.job.health.deferred_until for id, running in self._running.items()}
        return {resource_id: time for resource_id, time in times.items() if time}

    @property
    def expiring(self) -> int:
        """How many attachments this run's first loads have sent without copying their files."""
        return self._board.expiring

    def progress(self) -> Progress:
        """What the capture is doing. It may be called from another thread."""
        accounts = list(self._gate.accounts)
        return Progress(
            bindings=[running.syncs.progress() for running in list(self._running.values())],
            calls=self._connection.calls,
            budget_left=sum(each.left for each in accounts) if all(each.limit for each in accounts) else None,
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
            except BadToken as error:
                bad_token = error  # What has been read is still stored.
            finally:
                if self.pings:
                    self.pings.close()
            self._gate.is_finished = True
            self._outbox.close()
        if bad_token:
            raise bad_token

    async def _run_bindings(self) -> None:
        options = self._options
        for resource_id in [id for id in self._state.entries if not options.includes(id)]:
            self._outbox.put(Commit(self._state.forget(resource_id)))
        if options.record_limit:
            warn_of_size(0, self._state.size, options.record_limit)
        for binding in self._choice.listed:
            if options.includes(binding.id):
                self._start(binding, resend=binding.id in options.resync)
        if self._choice.settings.discovers:
            await self._begin_discovery()
        else:
            self._state.common.discovery = DiscoveryProgress()
            self._announce()
        await self._scheduler.run(self._reporter.note_booking, self._outbox.wait_until_stored)
        self._reporter.report_single_run()

    def _start(self, binding: Binding, *, resend: bool) -> Job | None:
        placed = self._destination.place(binding)
        if not placed:
            return None
        ledger = open_ledger(placed, self._state, self._outbox, self._options.record_limit)
        if resend:
            ledger.resend()
        syncs = BindingSyncs(
            self._readers.reader_for(ledger), self._board, self._connection.clock, self.pings
        )
        job = Job(syncs, Timing(placed.id, placed.resource, ledger.entry, self._run), self._scheduling)
        if self.pings and (since := self.pings.last_wake(binding.id.base_id)):
            job.note_ping(since)
        self._running[binding.id] = _Running(binding, syncs, job)
        self._scheduler.add(job)
        return job

    def _stop(self, resource_id: ResourceId) -> None:
        running = self._running.pop(resource_id)
        self._scheduler.remove(resource_id)
        running.syncs.reader.ledger.close()
        running.syncs.reader.stop()

    async def _begin_discovery(self) -> None:
        """A run begins with discovery. If the budget defers that, it goes on with what the last one found."""
        discovery = AutoDiscovery(self._connection, self._choice, self._state)
        syncs = DiscoverySyncs(discovery, partial(self._adopt, discovery=discovery), self._outbox.wake)
        timing = Timing(None, DISCOVERY, Entry(health=discovery.progress().health), self._run)
        known = await discovery.known()
        others = (Timing(each.id, each.resource, self._state.entries[each.id], self._run) for each in known)
        await self._scheduler.run_first(Job(syncs, timing, self._scheduling), others)
        if not timing.has_tried:
            self._adopt(known, discovery)

    def _adopt(self, found: list[Binding], discovery: AutoDiscovery) -> None:
        """Starts the bindings that discovery finds, and stops those that it added and no longer finds."""
        found_ids = {binding.id for binding in found}
        for binding in self.bindings:
            if binding.discovered and binding.id not in found_ids:
                self._stop(binding.id)
        for binding in found:
            if binding.id not in self._running and self._destination.place(binding):
                self._start(discovery.numbered(binding), resend=binding.id in self._options.resync)
        self._announce()

    def _announce(self) -> None:
        """Tells the state and the log which bindings run, if that has changed."""
        if self._announced == self._running.keys():
            return
        self._announced = set(self._running)
        mark_departed(self._state, self._running, self._outbox)
        self._board.note_bindings(self._running)

    def _wake(self, base_id: str, since: float) -> None:
        for resource_id, running in self._running.items():
            if resource_id.base_id == base_id:
                running.job.note_ping(since)
        self._scheduler.woken.set()

    def _note_linked(self, resource_id: ResourceId, record_ids: set[str]) -> None:
        """Has a table fetch these records. That is stored before the change which asks for it."""
        running = self._running.get(resource_id)
        if not running or running.binding.resource.always_scanned:
            return
        running.syncs.reader.note_linked(record_ids)
        running.job.has_links_to_follow = True
        self._scheduler.woken.set()

    def _save_entry(self, resource_id: ResourceId) -> None:
        if resource_id in self._state.entries:
            self._outbox.put(Commit(self._state.take_change(resource_id)))

    async def _write(self, commits: list[Commit]) -> None:
        for refusal in await write_with_count(self._destination, self._state, self._gate, commits):
            self._roll_back(refusal, commits)

    def _roll_back(self, refusal: Refusal, batch: list[Commit]) -> None:
        """Takes a binding back to what the destination holds, and starts it again from there."""
        resource_id = refusal.resource_id
        running = self._running.get(resource_id)
        ahead = self._state.entries[resource_id]
        dropped = [each for each in batch if each.change.resource_id == resource_id]
        dropped += self._outbox.discard(resource_id)
        self._state.restore(resource_id, refusal.stored_entry)
        restored = self._state.entries[resource_id]
        restored.fields = ahead.fields  # What its names mean does not depend on the destination.
        if not running:
            return
        self._stop(resource_id)
        job = self._start(running.binding, resend=restored.sent.epoch < ahead.sent.epoch)
        if job and refusal.error:
            job.note_failure(refusal.error, running.job.attempt.read_calls)
        # The changes of other tables that asked for these fetches have been stored, and ask only once.
        revisions = (commit.change.entry for commit in dropped if commit.change.entry)
        if linked := {id for revision in revisions for id in revision.after.get("linked", ())}:
            self._note_linked(resource_id, linked)
