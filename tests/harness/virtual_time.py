"""An event loop whose clock jumps to the next timer, so that days pass in milliseconds."""

import asyncio
import selectors
from datetime import UTC, datetime

START = datetime(2026, 1, 5, 10, tzinfo=UTC).timestamp()
"""The time at which a virtual clock begins."""


class _Jump(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and nothing will wake one"
        self.now += timeout and timeout + 1e-7  # As a real timer, it is never early.
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)

    def time(self):
        return self._jump.now

    def run_in_executor(self, executor, function, *arguments):
        """Runs it at once, since the clock would jump past a thread."""
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future
