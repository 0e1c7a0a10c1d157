"""How the process ends on SIGTERM: soon, even if its output is blocked, but not while saving OAuth tokens."""

import atexit
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_DELAY = 240.0
"""Seconds that work which must not be cut short may delay the end."""

_GRACE = 5  # seconds
_delaying: set[object] = set()


@contextmanager
def delayed() -> Iterator[None]:
    """Marks work that the process finishes before it ends."""
    work = object()
    _delaying.add(work)
    try:
        yield
    finally:
        _delaying.remove(work)


def handle_signals() -> None:
    """Makes SIGTERM act as Ctrl-C does. A container's first process ignores unhandled signals."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _terminate)


def _terminate(*_: object) -> None:
    deadline = time.monotonic() + LONGEST_DELAY

    def force_exit(*_: object) -> None:
        if not _delaying or time.monotonic() > deadline:
            os._exit(130)
        signal.alarm(1)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second interrupt would cancel the delaying work.
    signal.signal(signal.SIGALRM, force_exit)
    signal.alarm(_GRACE)
    atexit.register(signal.alarm, 0)  # While Python ends, the alarm would have no handler.
    signal.raise_signal(signal.SIGINT)
