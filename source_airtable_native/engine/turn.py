"""What the schedule and a binding's reader ask of each other."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from ..airtable.meter import Attempt
from .state.ledger import Ledger


@dataclass(frozen=True)
class Turn:
    """What one sync may do. By default it may do anything."""

    began_at: float = 0
    """It is the same for the syncs that begin together."""
    since: float = 0
    """Says which shared reads are fresh enough: those that began then or later."""
    schema_lifetime: float = 0
    """For how many seconds longer a schema serves, if the change feed would report a change to it."""
    may_wait: bool = False
    """Whether it may sit out a short outage of the change feed."""
    is_tight: bool = False
    """Whether it is part of a single run that should spare every call."""
    settings_hash: str = ""
    """In a single run, a hash of all of its settings."""
    may_scan: Callable[[], bool] = lambda: True
    """Asks the budget for a scan."""
    allow: Callable[[int], int] = lambda calls: calls
    """Asks the budget for further calls, and returns how many of them may be made."""


class Task(Protocol):
    """What the schedule runs: the syncs of one binding, or the search for new tables."""

    name: str

    async def start(self) -> None:
        """Prepares it at the start of a run in which no sync is due yet."""

    async def sync(self, turn: Turn, attempt: Attempt) -> None:
        """Does one sync, and returns when that is stored."""

    async def follow_links(self) -> None:
        """Reads the records that link to a changed one."""

    def save(self) -> None:
        """Queues what has changed in its state."""


class Reader(Protocol):
    """Reads one binding."""

    ledger: Ledger

    async def start(self) -> None:
        """Prepares the binding at the start of a run in which no sync is due yet."""

    def stop(self) -> None:
        """Lets go of what it shares with other readers."""

    async def sync(self, turn: Turn) -> None:
        """Brings the destination up to date."""

    def note_linked(self, record_ids: Collection[str]) -> None:
        """Notes records to read again, because one that they link to has changed."""

    async def follow_links(self) -> None:
        """Reads those records."""
