"""Works through the pending files beside the reading of records, which never waits for it."""

import asyncio
import itertools
import logging
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass

from ...airtable.downloads import BadDownload, Downloader, LinkExpired
from ...airtable.errors import BadToken
from ...airtable.formulas import PAGE_SIZE
from ...airtable.meter import Attempt
from ...errors import ConnectorError, Failure, as_connector_error
from ...settings.durations import DAY, MINUTE
from ...settings.resource_id import ResourceId
from ..connection import Connection
from ..state.file_ledger import NO_RESOURCE, FileLedger, key_of
from ..table.schema_watch import SchemaWatch
from ..tasks import gather
from .renewal import read_again
from .store import FileStore, StoreFailed
from .transfer import Transfers

log = logging.getLogger(__name__)

_WORKERS = 32
_WORKERS_BESIDE_A_SCAN = 8  # More would keep the process so busy that the records came more slowly.
_TRIES = 3
_MOST_LINKS = 200_000  # A link that is not kept in memory is fetched again when its turn comes.
_GATHERING_TIME = MINUTE
_SWEEP_PAUSE = 5 * MINUTE
_STORE_PAUSE = MINUTE
_MOST_WARNINGS = 10


@dataclass(slots=True)
class _Job:
    link: str | None
    tries: int = 0


class FileCopier:
    """Each file is a job, which is in the queue, with a worker, or waiting for a new link."""

    def __init__(self, connection: Connection, files: FileLedger, store: FileStore, once: bool) -> None:
        self._connection = connection
        self._files = files
        self._transfers = Transfers(store, _WORKERS)
        self._once = once
        self._watches: dict[str, SchemaWatch] = {}
        self._jobs: dict[str, _Job] = {}
        # A job with a renewed link comes first, or that would expire again behind the others.
        self._queue = asyncio.PriorityQueue[tuple[bool, int, str]]()
        self._numbers = itertools.count()
        self._linkless = defaultdict[str, dict[str, list[str]]](dict)
        """The keys of the jobs that need a link, by resource id and record id."""
        self._linkless_count = 0
        self._changed = asyncio.Event()
        self._store_failure: StoreFailed | None = None
        self._store_failures_in_a_row = 0
        self._warnings = 0
        files.on_link = self._note_link

    @property
    def failure(self) -> Failure | None:
        """Why files of the running bindings are not stored."""
        entries = (self._files.entries[key] for each in self._watches for key in self._files.unfinished[each])
        failing = [entry.unfinished for entry in entries if entry.unfinished and entry.unfinished.problem]
        error: ConnectorError | None = self._store_failure
        if failing and not error:
            error = ConnectorError(
                f"Files that could not be copied: {len(failing):,}. They are tried again later. The last was "
                f"{self._files.summary.problem or failing[0].problem}"
            )
            error.temporary = all(each.failures < _TRIES for each in failing)
        return Failure(None, "Copying attachments", error) if error else None

    def follow(self, resource_id: ResourceId, watch: SchemaWatch) -> None:
        """Notes a binding whose files are copied, and takes up those that it has left unfinished."""
        self._watches[str(resource_id)] = watch
        self._take_up(str(resource_id))

    def look_for_unchecked(self) -> None:
        """Takes up the files that may be in the store already."""
        self._take_up(NO_RESOURCE)

    async def run(self) -> None:
        """Runs until it is cancelled."""
        try:
            await gather(
                [self._renew_links(), self._sweep(), *(self._work(number) for number in range(_WORKERS))]
            )
        finally:
            self._transfers.close()

    async def finish(self) -> None:
        """Waits until every file is stored or has failed, and commits that."""
        while self._jobs:
            await self._next_change()
        self._retire_unfollowed()
        self._files.commit()

    def _note_link(self, key: str, link: str) -> None:
        kept_link = link if len(self._jobs) < _MOST_LINKS else None
        if job := self._jobs.get(key):
            job.link = link if job.link else kept_link
        elif self._is_due(key):
            self._jobs[key] = _Job(kept_link)
            self._enqueue(key)

    def _is_due(self, key: str) -> bool:
        unfinished = self._files.entries[key].unfinished
        return unfinished is not None and not 0 < unfinished.retry_at - self._connection.clock() <= DAY

    def _take_up(self, resource: str) -> None:
        for key in sorted(self._files.unfinished[resource]):
            if key not in self._jobs and self._is_due(key):
                self._jobs[key] = _Job(None)
                self._enqueue(key)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_PAUSE)
            if not self._once:
                self._retire_unfollowed()
                for resource in self._watches:
                    self._take_up(resource)

    def _retire_unfollowed(self) -> None:
        for resource in self._files.unfinished.keys() - {NO_RESOURCE, *self._watches}:
            for key in self._files.unfinished[resource] - self._jobs.keys():
                self._files.note_lost(key, "Its table's files are no longer copied.")

    def _enqueue(self, key: str, is_urgent: bool = False) -> None:
        self._queue.put_nowait((not is_urgent, next(self._numbers), key))

    async def _work(self, number: int) -> None:
        async with aclosing(self._connection.downloader()) as downloader:
            while True:
                _, _, key = await self._queue.get()
                while number >= _WORKERS_BESIDE_A_SCAN and self._connection.api.bulk_walks.total():
                    await asyncio.sleep(1)
                try:
                    await self._copy(key, downloader)
                except StoreFailed as error:
                    await self._wait_for_store(key, error)
                except BadDownload as error:
                    await self._try_again(key, error)
                except Exception as error:
                    self._fail(key, str(as_connector_error(error)))
                self._changed.set()

    async def _copy(self, key: str, downloader: Downloader) -> None:
        if self._once and self._store_failure:
            raise self._store_failure.with_traceback(None)
        entry = self._files.entries[key]
        location = self._files.location(key)
        stored = await self._transfers.look_for(location, entry.size)
        link = self._jobs[key].link
        if not stored and link:
            stored = await self._transfers.copy(downloader, link, location, entry)
        if not stored:
            self._ask_for_link(key)
        elif self._files.entries[key].size in (None, stored[0]):
            self._store_failures_in_a_row = 0
            if not self._once:
                self._store_failure = None
            self._files.note_stored(key, *stored)
            del self._jobs[key]
        else:
            self._enqueue(key)  # Its size has become known meanwhile, and is another.

    async def _try_again(self, key: str, error: BadDownload) -> None:
        job = self._jobs[key]
        job.tries += 1
        if job.tries >= _TRIES:
            self._fail(key, f"The download failed: {error}.")
        elif isinstance(error, LinkExpired):
            job.link = None
            self._ask_for_link(key)
        else:
            await asyncio.sleep(job.tries)
            self._enqueue(key, is_urgent=True)

    async def _wait_for_store(self, key: str, error: StoreFailed) -> None:
        """If the whole store fails, a single run leaves its files pending."""
        self._store_failures_in_a_row += 1
        may_be_one_file = not self._store_failure and self._store_failures_in_a_row <= _WORKERS
        if may_be_one_file and await self._transfers.store_answers():
            self._fail(key, str(error))
            return
        if not self._store_failure:
            log.warning("%s", error)
            self._files.summary.problem = str(error)
        self._store_failure = error
        if self._once:
            del self._jobs[key]
        else:
            await asyncio.sleep(_STORE_PAUSE)
            self._enqueue(key)

    def _fail(self, key: str, problem: str) -> None:
        """The first failure is tried again at once by the next run. Later ones wait longer each time."""
        unfinished = self._files.entries[key].unfinished
        failures = unfinished.failures if unfinished else 0
        pause = min(DAY, 15 * MINUTE * (4 ** min(failures, 5) - 1) / 3)
        self._files.note_failure(key, problem, self._connection.clock() + pause)
        del self._jobs[key]
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            log.warning("Attachment %s is not copied yet. %s", self._files.location(key), problem)

    def _ask_for_link(self, key: str) -> None:
        unfinished = self._files.entries[key].unfinished
        assert unfinished is not None
        self._linkless[unfinished.resource].setdefault(unfinished.record, []).append(key)
        self._linkless_count += 1

    async def _renew_links(self) -> None:
        while True:
            while not self._linkless_count:
                await self._next_change()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHERING_TIME):
                    while not self._has_enough_to_renew():
                        await self._next_change()
            resource = max(self._linkless, key=lambda each: len(self._linkless[each]))
            waiting = self._linkless[resource]
            batch = {record: waiting.pop(record) for record in list(itertools.islice(waiting, PAGE_SIZE))}
            self._linkless_count -= sum(map(len, batch.values()))
            await self._renew(resource, batch)
            self._changed.set()

    def _has_enough_to_renew(self) -> bool:
        fills_a_call = any(len(records) >= PAGE_SIZE for records in self._linkless.values())
        return fills_a_call or self._linkless_count == len(self._jobs)

    async def _renew(self, resource: str, keys_by_record: dict[str, list[str]]) -> None:
        record_of = {key: record for record, own_keys in keys_by_record.items() for key in own_keys}
        keys = list(record_of)
        # A read of the table may have brought a link meanwhile.
        records = [
            record for record, own in keys_by_record.items() if not all(self._jobs[key].link for key in own)
        ]
        try:
            links = await self._read_links(resource, records) if records else {}
        except BadToken:
            raise
        except Exception as error:
            for key in keys:
                self._fail(key, f"Its link could not be renewed. {as_connector_error(error)}")
            return
        for key in keys:
            job = self._jobs[key]
            job.link = links.get(key) or job.link
            unfinished = self._files.entries[key].unfinished
            if job.link:
                self._enqueue(key, is_urgent=True)
            elif unfinished and (unfinished.resource, unfinished.record) != (resource, record_of[key]):
                self._ask_for_link(key)  # Another record has shown it meanwhile.
            else:
                self._files.note_lost(key, "It is not stored, and no copied field is known to have it.")
                del self._jobs[key]

    async def _read_links(self, resource: str, record_ids: list[str]) -> dict[str, str]:
        if resource not in self._watches:
            return {}
        resource_id = ResourceId.parse(resource)
        watch = self._watches[resource]
        with self._connection.meter.charging(Attempt()):
            projection = watch.projection or await watch.refresh(0)
            references = await read_again(self._connection.api, resource_id, projection, record_ids)
        return {key_of(resource_id, each): each.attachment["url"] for each in references}

    async def _next_change(self) -> None:
        await self._changed.wait()
        self._changed.clear()
