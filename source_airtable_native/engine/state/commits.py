"""Commits, and the queue that carries them to the destination."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ...airtable.responses import Json
from ...airtable.schema import Field
from ...settings.resource_id import ResourceId
from ..bindings import Binding
from .changes import StateChange

_QUEUE_BYTES = 6 * 2**20
_LARGE_QUEUE_BYTES = 64 * 2**20
GATHERING_SECONDS = 20.0
"""For how long a large batch waits for more commits, unless someone waits for it."""
_COMMIT_BYTES = 1000  # What a commit counts as besides its documents.


@dataclass(frozen=True)
class DocumentForm:
    """The form in which a destination wants its documents."""

    by_field_id: bool = False
    """Whether cells are keyed by field id, whatever the settings say."""
    whole_records: bool = False
    """Whether a change to computed cells alone is sent as a whole record, rather than as a patch."""
    needs_base_name: bool = False
    """Whether a table's schema must name its base, which can cost a call."""
    checks_rows: bool = False
    """Whether it wants a scheduled scan's unchanged records too, to compare them with what it holds."""
    always_needs_base_name: bool = False
    """Whether it needs that name in every run, because it does not store it."""
    in_large_batches: bool = False
    """Whether each write takes seconds, however small it is, so that there should be few."""


@dataclass(frozen=True)
class TableSchema:
    """What a destination needs to know of a table."""

    base_name: str | None
    """None if the destination does not need it, or if it cannot be learned now."""
    table_name: str
    columns: dict[str, Field]
    """The captured fields, in the table's order, by their keys in the documents."""
    field_ids: frozenset[str]
    """The ids of all of the table's fields, captured or not."""
    has_comment_count: bool
    description: str = ""
    single_valued: frozenset[str] = frozenset()
    """The ids of the links that are limited to one record, and of the lookups of a scalar through them."""


@dataclass(frozen=True)
class Commit:
    """Documents, and the change to the state that says they were sent. Both must be stored, or neither.

    Only the change's digests speak of these documents. The rest of it may safely be stored before them.
    """

    change: StateChange
    binding: Binding | None = None
    documents: list[Json] = field(default_factory=list)
    schema: TableSchema | None = None
    """Given before a table's first documents of a run, and whenever it changes."""
    size: int = 0
    """Roughly how many bytes of memory the documents take."""
    unchanged: list[Json] = field(default_factory=list)
    """Whole records that the destination should hold already."""
    unchanged_digests: Mapping[str, str] = field(default_factory=dict)
    """Their digests, by record id."""
    ends_check: bool = False
    """Whether a scan that gave all unchanged records has just ended."""
    reserves_calls: bool = False
    """Whether calls will be made on the strength of this change, so that storing it cannot be put off."""


class Outbox:
    """Keeps commits in order, and holds the readers back while the destination is slow."""

    def __init__(self, in_large_batches: bool = False) -> None:
        self._in_large_batches = in_large_batches
        self._capacity = _LARGE_QUEUE_BYTES if in_large_batches else _QUEUE_BYTES
        self._is_wanted = asyncio.Event()
        self._commits: list[Commit] = []
        self._size = 0
        self._closed = False
        self._has_work = asyncio.Event()
        self._has_room = asyncio.Event()
        self._has_room.set()
        self._next_batch_stored = asyncio.Event()

    def put(self, commit: Commit) -> None:
        """Queues a commit.

        It never waits: a reader that has changed its ledger must not be cancelled first.
        """
        if commit.change or commit.schema or commit.unchanged or commit.ends_check:
            self._commits.append(commit)
            self._size += _COMMIT_BYTES + commit.size
            self._has_work.set()
            if self._size >= self._capacity / 2:
                self._is_wanted.set()
            if self._size >= self._capacity:
                self._has_room.clear()

    def discard(self, resource_id: ResourceId) -> list[Commit]:
        """Drops the queued commits of one binding, and returns them."""
        dropped = [commit for commit in self._commits if commit.change.resource_id == resource_id]
        self._commits = [commit for commit in self._commits if commit.change.resource_id != resource_id]
        return dropped

    async def wait_for_room(self) -> None:
        """Waits while the queue is full."""
        await self._has_room.wait()

    def wake(self) -> None:
        """Has a batch written, also an empty one, which stores the state's common part."""
        self._has_work.set()

    async def wait_until_stored(self) -> None:
        """Waits until the destination has taken every commit that was queued before."""
        self._has_work.set()
        self._is_wanted.set()
        await self._next_batch_stored.wait()

    def close(self) -> None:
        """Makes `drain` return once the queue is empty."""
        self._closed = True
        self._is_wanted.set()
        self._has_work.set()

    async def drain(self, write: Callable[[list[Commit]], Awaitable[None]]) -> None:
        """Hands over all that has gathered, again and again, until closed. A batch may be empty."""
        while self._has_work.is_set() or not self._closed:
            await self._has_work.wait()
            if self._in_large_batches and not self._closed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(GATHERING_SECONDS):
                        await self._is_wanted.wait()
            self._is_wanted.clear()
            self._has_work.clear()
            batch = self._commits
            stored = self._next_batch_stored
            self._commits = []
            self._size = 0
            self._next_batch_stored = asyncio.Event()
            self._has_room.set()
            await write(batch)
            stored.set()
