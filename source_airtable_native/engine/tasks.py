"""Runs coroutines side by side."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises its first failure as itself, so that callers can catch it plainly."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def gather(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Their results in order. One failure cancels the rest.

    Not a task group: there a child's failure replaces a cancellation that comes at the same moment, and a
    caller that survives the failure would then go on for ever.
    """
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    if not tasks:
        return []
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in tasks:
            task.cancel()
            # Asking for its failure keeps asyncio from logging it.
            task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        await asyncio.wait(tasks)
    return [task.result() for task in tasks if task in done]
