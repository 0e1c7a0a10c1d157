"""Commits, and the queue that carries them to whoever stores them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..airtable.responses import Json
from ..config import Resource
from ..settings.resource_id import ResourceId
from .discovery import Found
from .shape import Shape

_QUEUED_CELLS = 20_000
_LEAST_CELLS = 10  # what a narrow document, or a commit itself, counts as


@dataclass(frozen=True)
class Binding:
    id: ResourceId
    resource: Resource
    number: int
    target: str
    destination: str
    """Changes when the target loses its contents."""
    backfill: str = ""
    """Changes when the same destination wants everything again."""
    discovered: bool = False

    @property
    def name(self) -> str:
        return self.resource.name


def proposed(found: Found) -> Binding:
    """A binding for a discovered resource, yet without a number or a destination."""
    return Binding(found.id, found.as_resource(), -1, found.collection, "", discovered=True)


@dataclass(frozen=True)
class Commit:
    """Documents and the state that says they were sent. Both must be stored, or neither."""

    patch: Json
    binding: Binding | None = None
    documents: list[Json] = field(default_factory=list)
    shape: Shape | None = None
    """The table's fields: before its first documents of a run, and whenever they change."""


Write = Callable[[list[Commit]], Awaitable[None]]


class Outbox:
    """Keeps commits in order, and holds the readers back while the destination is slow."""

    def __init__(self) -> None:
        self._commits: list[Commit] = []
        self._weight = 0
        self._closed = False
        self._filled = asyncio.Event()
        self._room = asyncio.Event()
        self._room.set()

    def put(self, commit: Commit) -> None:
        """Never waits: a reader that has changed its ledger must not be cancelled before this."""
        if commit.patch or commit.shape:
            self._commits.append(commit)
            width = len(commit.documents[0].get("fields", ())) if commit.documents else 0
            self._weight += _LEAST_CELLS + len(commit.documents) * max(width, _LEAST_CELLS)
            self._filled.set()
            if self._weight >= _QUEUED_CELLS:
                self._room.clear()

    async def room(self) -> None:
        await self._room.wait()

    def close(self) -> None:
        self._closed = True
        self._filled.set()

    async def drain(self, write: Write) -> None:
        """Hands over all that has gathered, again and again, until closed."""
        while self._commits or not self._closed:
            await self._filled.wait()
            self._filled.clear()
            commits, self._commits, self._weight = self._commits, [], 0
            self._room.set()
            if commits:
                await write(commits)
