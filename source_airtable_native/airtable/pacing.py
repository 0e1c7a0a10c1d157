"""Spaces calls so that they stay within Airtable's rate limits."""

import asyncio
import math
from contextlib import nullcontext

PENALTY = 30.0
"""Seconds for which Airtable refuses a base after one call too many."""

_ROOM = 1.03  # Calls arrive a little unevenly.
_CATCH_UP = 0.004  # Timers fire late. Making up this much keeps the rate, and is too little to burst.
_SLOWDOWN = 0.6
_SLOWEST = 0.1
_RECOVERY = 1200.0  # Seconds to regain the whole rate, from none.


class Pacer:
    """Lets calls through one at a time and evenly spaced, also within the pace of a `parent`."""

    def __init__(self, rate: float, parent: "Pacer | None" = None) -> None:
        self._rate = rate
        self._parent = parent
        self._turn = asyncio.Lock()
        self._bulk_turn = asyncio.Lock()
        self._next = -math.inf
        self._resumes = -math.inf  # when the last penalty ends
        self._share = 1.0  # of the rate, at that time

    @property
    def rate(self) -> float:
        return self._rate * self._share_at(asyncio.get_running_loop().time())

    async def wait(self, bulk: bool) -> None:
        """Only one bulk call queues at a time, so fresh ones overtake the rest and yet cannot starve them."""
        now = asyncio.get_running_loop().time
        async with self._bulk_turn if bulk else nullcontext(), self._turn:
            while (delay := max(self._next, self._resumes) - now()) > 0:
                await asyncio.sleep(delay)
            if self._parent:
                await self._parent.wait(bulk)
            self._next = max(self._next, now() - _CATCH_UP) + _ROOM / self.rate

    def penalize(self) -> None:
        """Pauses, then runs slower for a while: other integrations share the limit."""
        now = asyncio.get_running_loop().time()
        if now >= self._resumes:  # Calls that were in flight together count once.
            self._share = max(_SLOWEST, self._share_at(now) * _SLOWDOWN)
        self._resumes = now + PENALTY + 0.5

    def _share_at(self, time: float) -> float:
        return min(1.0, self._share + max(0.0, time - self._resumes) / _RECOVERY)
