"""Spaces calls so that they stay within Airtable's rate limits, which other clients share."""

import asyncio
import math
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass

PENALTY = 30.0
"""Seconds for which Airtable refuses a base after one call too many."""

_SPACING_MARGIN = 1.03  # Calls arrive a little unevenly, which matters at Airtable's own limit.
_SECOND = 1.01
_CATCH_UP = 0.004  # Timers fire late. Making up this much keeps the rate, and is too little to burst.

_LONGEST_CONNECTING = 5.0
_LONGEST_JITTER = 3.0
_SLOWEST_RATE = 0.1
_FIRST_HOLD = 60.0
_LONGEST_HOLD = 1800.0
_RECOVERY_PER_SECOND = 1 / 60


@dataclass
class Departure:
    """When a call left. That is later than its turn if it needed a connection, or the process was busy."""

    time: float
    is_under_way: bool = False
    """Whether it is still connecting or sending, so that its time is not known yet."""


class Pacer:
    """Lets calls through one at a time and evenly spaced, also within the pace of a `parent`."""

    def __init__(self, rate: float, parent: "Pacer | None" = None, *, has_margin: bool = True) -> None:
        self._margin = _SPACING_MARGIN if has_margin else 1
        self._full_rate = rate
        self._parent = parent
        self._now = asyncio.get_running_loop().time
        self._turn = asyncio.Lock()
        self._bulk_turn = asyncio.Lock()
        self._next_call = -math.inf
        self._last_second = deque[Departure](maxlen=math.ceil(rate))
        self._paused_until = -math.inf
        self._held_rate = rate
        self._hold = 0.0
        """Seconds after the pause for which the rate stays at `_held_rate`. Then it climbs."""

    @property
    def rate(self) -> float:
        """The calls a second that are allowed now."""
        recovering_for = max(0.0, self._now() - self._paused_until - self._hold)
        return min(self._full_rate, self._held_rate + recovering_for * _RECOVERY_PER_SECOND)

    async def wait(self, bulk: bool) -> Departure:
        """Waits for a call's turn. Only one bulk call queues at a time, so other calls overtake the rest.

        The caller moves the departure's time to when the call has really left.
        """
        async with self._bulk_turn if bulk else nullcontext(), self._turn:
            while (delay := self._earliest_turn() - self._now()) > 0:
                await asyncio.sleep(delay)
            departure = await self._parent.wait(bulk) if self._parent else Departure(self._now())
            self._next_call = max(self._next_call, self._now() - _CATCH_UP) + self._margin / self.rate
            self._last_second.append(departure)
            return departure

    def _earliest_turn(self) -> float:
        earliest = max(self._next_call, self._paused_until)
        if len(self._last_second) == self._last_second.maxlen:
            # A call that left late must not share its second with one call too many.
            oldest = self._last_second[0]
            if oldest.is_under_way and self._now() < oldest.time + _LONGEST_CONNECTING:
                return max(earliest, self._now() + _SECOND / 10)
            return max(earliest, oldest.time + _SECOND)
        return earliest

    def penalize(self, jitter: float) -> None:
        """Pauses after a 429, and then leaves room for the other clients.

        `jitter` is a random number from 0 to 1, so that clients that were refused together resume apart.
        """
        if self._now() >= self._paused_until:  # Calls that were in flight together count once.
            self._slow_down()
        self._paused_until = self._now() + PENALTY + 0.5 + jitter * _LONGEST_JITTER

    def _slow_down(self) -> None:
        refused_rate = self.rate
        if refused_rate >= self._full_rate:
            # Nothing is known of the others. At one call a second, five clients fit.
            self._held_rate = min(1.0, refused_rate / 2)
            self._hold = _FIRST_HOLD
            return
        # Airtable counts calls in each second, so the last whole rate is the one that fitted.
        fitting_rate = math.ceil(refused_rate) - 1 or refused_rate / 2
        self._held_rate = max(min(_SLOWEST_RATE, refused_rate), fitting_rate)
        self._hold = min(4 * self._hold, _LONGEST_HOLD)
