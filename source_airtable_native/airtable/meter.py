"""Counts every call to Airtable by its purpose, and asks the budget whether it may be made."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class Purpose(StrEnum):
    """What a call is for. The values are what users read."""

    FIRST_LOAD = "first loads"
    SCAN = "scans"
    CHANGES = "changed records"
    FEED = "change feed"
    SCHEMA = "bases and schemas"
    COMMENTS = "comments"
    LINKS = "expired links"


class Lane(StrEnum):
    """What pays for a call. The values of the first two are those of the stored state."""

    CHANGES = "changes"
    """The bucket for reading changes."""
    UPKEEP = "upkeep"
    """The bucket for everything else: scans, comments, metadata and retries."""
    SPARE = "spare"
    """The same, for work that has waited for no turn. It must leave what is kept for reading changes."""
    EXEMPT = "exempt"
    """No bucket, because a first load needs it. The automatic budget never stops it."""
    HONOURED = "honoured"
    """The same, because a stated interval or schedule asks for it."""


@dataclass
class Attempt:
    """One piece of work, such as a sync of one table, and the calls that it has made."""

    lane: Lane = Lane.SPARE
    scan_lane: Lane | None = None
    """What pays for its scan, if that has been granted by itself."""
    is_first_load: bool = False
    calls: Counter[Purpose] = field(default_factory=Counter)

    @property
    def read_calls(self) -> int:
        """Its calls, apart from those of such a scan."""
        return self.calls.total() - (self.calls[Purpose.SCAN] if self.scan_lane else 0)


class Gate(Protocol):
    """Decides which calls are made."""

    async def wait_for_room(self, base_id: str, attempt: Attempt) -> None:
        """Returns when one call may be made at once. Raises BudgetSpent if none may."""

    def count(self, base_id: str, purpose: Purpose, attempt: Attempt) -> None:
        """Notes a call as it leaves."""


_attempt = ContextVar[Attempt]("attempt")


class Meter:
    """Every call passes it, retries and failed ones included. Without a gate it only counts."""

    def __init__(self) -> None:
        self.total = 0
        self.open_attempts = 0
        self.gate: Gate | None = None

    @contextmanager
    def charging(self, attempt: Attempt) -> Iterator[Attempt]:
        """Charges the calls of this task, and of the tasks that it starts, to an attempt."""
        token = _attempt.set(attempt)
        self.open_attempts += 1
        try:
            yield attempt
        finally:
            self.open_attempts -= 1
            _attempt.reset(token)

    async def wait_for_room(self, base_id: str) -> None:
        """Returns when one call may be made at once. Raises BudgetSpent if none may."""
        if self.gate:
            await self.gate.wait_for_room(base_id, _attempt.get(Attempt()))

    def count(self, base_id: str, purpose: Purpose) -> None:
        """Notes a call as it leaves."""
        attempt = _attempt.get(Attempt())
        self.total += 1
        attempt.calls[purpose] += 1
        if self.gate:
            self.gate.count(base_id, Purpose.FIRST_LOAD if attempt.is_first_load else purpose, attempt)
