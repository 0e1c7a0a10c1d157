"""Runs a coroutine for a caller that blocks, whether or not that caller has an event loop of its own."""

import asyncio
import queue
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """A coroutine on an event loop in a thread of its own, where it touches no signal handler."""

    def __init__(
        self, work: Callable[[], Coroutine[Any, Any, T]], on_end: Callable[[], None] = lambda: None
    ) -> None:
        self._result = Future[T]()
        self._task = Future[asyncio.Task[Any]]()
        self._thread = threading.Thread(target=self._run, args=(work, on_end), name="airtable", daemon=True)
        self._thread.start()

    def result(self) -> T:
        """Waits for the coroutine to end, and returns its result or raises its exception."""
        return self._result.result()

    def stop(self) -> None:
        """Cancels the coroutine unless it has ended, and waits until it has let go of its files and locks."""
        if sys.is_finalizing():
            return  # The thread no longer runs, and the system frees what it holds.
        task = self._task.result()
        with suppress(RuntimeError):  # Its loop has closed.
            task.get_loop().call_soon_threadsafe(task.cancel)
        self._thread.join()

    def _run(self, work: Callable[[], Coroutine[Any, Any, T]], on_end: Callable[[], None]) -> None:
        async def main() -> T:
            task = asyncio.create_task(work())
            self._task.set_result(task)
            return await task

        try:
            self._result.set_result(asyncio.run(main()))
        except BaseException as error:
            self._result.set_exception(error)
        on_end()


def run_in_background(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs a coroutine to its end. An interrupt of the caller, such as Ctrl-C, stops it in good order."""
    background = Background(work)
    try:
        return background.result()
    finally:
        background.stop()


def iterate_in_background(
    work: Callable[[Callable[[Iterator[T]], Awaitable[None]]], Coroutine[Any, Any, None]],
) -> Generator[T]:
    """Yields the items that a coroutine offers in batches. Each offer waits until its batch is used up."""
    offers = queue.SimpleQueue[tuple[Iterator[T], Future[None]] | None]()

    async def offer(batch: Iterator[T]) -> None:
        used_up = Future[None]()
        used_up.set_running_or_notify_cancel()  # From now on only the consumer ends it.
        offers.put((batch, used_up))
        await asyncio.wrap_future(used_up)

    background = Background(lambda: work(offer), on_end=lambda: offers.put(None))
    try:
        while offered := offers.get():
            batch, used_up = offered
            yield from batch
            used_up.set_result(None)
        background.result()
    finally:
        background.stop()
