"""Runs a database's blocking work in a thread, and waits out its outages."""

import asyncio
import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from .errors import DatabaseUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_LONGEST_PAUSE = 10.0
_PATIENCE_OF_A_SINGLE_RUN = 30.0


class Worker:
    """Does one piece of work at a time."""

    def __init__(self, once: bool) -> None:
        self.busy = threading.Lock()  # An interrupted run can leave a call going on in its thread.
        self._once = once

    async def run(self, work: Callable[[], T]) -> T:
        """Does the work once."""

        def exclusively() -> T:
            with self.busy:
                return work()

        return await asyncio.to_thread(exclusively)

    async def persist(self, write: Callable[[float], T], now: float, label: str) -> T:
        """Repeats a write while it raises DatabaseUnavailable. The write is given the time of each try."""
        waited = 0.0
        while True:
            try:
                result = await self.run(partial(write, now + waited))
            except DatabaseUnavailable as error:
                if self._once and waited >= _PATIENCE_OF_A_SINGLE_RUN:
                    raise
                if not waited:
                    log.warning("Waiting for the database, without calling Airtable. %s", error.cause)
                pause = min(max(0.5, waited), _LONGEST_PAUSE)
                waited += pause
                await asyncio.sleep(pause)
                continue
            if waited:
                log.info("%s works again.", label)
            return result
