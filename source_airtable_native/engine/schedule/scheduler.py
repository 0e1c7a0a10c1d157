"""Starts each job when its turn has come."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from ...settings.durations import MINUTE
from ..health import Key
from ..tasks import task_group
from .job import Job, Work
from .timetable import book
from .timing import Run, Timing
from .workspaces import Workspaces

_LONGEST_SLEEP = 15 * MINUTE
_REST_PER_JOB = 5e-5  # seconds. Booking looks at every job, so many of them are booked less often.


class Scheduler:
    """Books all jobs anew whenever one ends or is woken."""

    def __init__(self, run: Run, workspaces: Workspaces) -> None:
        self.jobs: dict[Key, Job] = {}
        self.woken = asyncio.Event()
        self._run = run
        self._workspaces = workspaces
        self._tasks: dict[Key, asyncio.Task[None]] = {}
        self._unsaved: set[Key] = set()
        self._booked_at = -math.inf
        self._accounts_version = 0

    def add(self, job: Job) -> None:
        """Adds a job."""
        self.jobs[job.timing.key] = job
        self._unsaved.add(job.timing.key)
        self.woken.set()

    def remove(self, key: Key) -> None:
        """Cancels a job."""
        del self.jobs[key]
        self._run.failure_costs.pop(key, None)
        if task := self._tasks.pop(key, None):
            task.cancel()

    async def run_first(self, job: Job, others: Iterable[Timing]) -> None:
        """Runs a job before all the rest, if it is its turn. `others` are those that it is going to add."""
        self.add(job)
        await self._workspaces.keep_up()
        requests = {timing.key: timing.request() for timing in others}
        requests |= {key: each.request() for key, each in self.jobs.items()}
        now = self._run.clock()
        if work := job.next_work(book(requests, self._run.accounts, now)[job.timing.key], now):
            await work()
            job.reconsider()

    async def run(
        self, on_booking: Callable[[bool], None], wait_until_stored: Callable[[], Awaitable[None]]
    ) -> None:
        """Runs until it is cancelled. A single run ends when nothing more can begin, and all is stored.

        `on_booking` is told after each booking whether all jobs are idle.
        """
        async with task_group() as group:
            while True:
                self.woken.clear()
                await self._workspaces.keep_up()
                next_turn = self._begin_jobs(group)
                on_booking(not self._tasks)
                if self._run.once and not self._tasks:
                    await wait_until_stored()  # A refusal adds its job again.
                    if not self.woken.is_set():
                        return
                await asyncio.sleep(_REST_PER_JOB * len(self.jobs))
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(next_turn - self._run.clock() + 0.001, _LONGEST_SLEEP)):
                        await self.woken.wait()

    def _begin_jobs(self, group: asyncio.TaskGroup) -> float:
        """Begins what can begin now, stores when the rest will, and returns the time of the next turn."""
        run = self._run
        if run.clock() < self._booked_at or run.accounts.version != self._accounts_version:
            self._accounts_version = run.accounts.version
            for job in self.jobs.values():
                job.reconsider()
        requests = {key: job.request(is_busy=key in self._tasks) for key, job in self.jobs.items()}
        now = self._booked_at = run.clock()
        bookings = book(requests, run.accounts, now)
        for key, job in self.jobs.items():
            if key not in self._tasks and (work := job.next_work(bookings[key], now)):
                self._tasks[key] = group.create_task(self._do(job, work))
        waiting = {key: job for key, job in self.jobs.items() if key not in self._tasks}
        for key, job in waiting.items():
            before = dict(vars(job.health))
            if not (run.once and self._tasks):  # What a single run defers is known only at its end.
                job.note_booking(bookings[key], now)
            if key in self._unsaved or vars(job.health) != before:
                self._unsaved.discard(key)
                job.task.save()
        return math.inf if run.once else min((bookings[key].read_at for key in waiting), default=math.inf)

    async def _do(self, job: Job, work: Work) -> None:
        await work()
        job.reconsider()
        del self._tasks[job.timing.key]
        self._unsaved.add(job.timing.key)
        self._workspaces.note_read(job.timing.base_id)
        self.woken.set()
