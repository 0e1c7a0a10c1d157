"""Runs the engine into a SQL destination."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from ..engine.bindings import Binding
from ..engine.capture import Capture, Options
from ..engine.commits import Commit
from ..engine.connection import Connection
from ..engine.erasures import find_erasures, note_purge
from ..engine.state import State
from ..engine.tasks import gather
from .destination import Destination, Dropped

log = logging.getLogger(__name__)

Bind = Callable[[State], Awaitable[tuple[list[Binding], Options]]]


async def sync(
    connection: Connection,
    destination: Destination,
    bind: Bind,
    watch: Callable[[Capture], AbstractContextManager[None]] = lambda _: nullcontext(),
) -> Capture:
    """Returns the capture that ran to its end."""

    async def write(commits: list[Commit]) -> None:
        await asyncio.to_thread(destination.write, commits)

    while True:
        state = await asyncio.to_thread(destination.begin)
        bindings, options = await bind(state)
        capture = Capture(
            connection, [*map(destination.place, bindings)], state, _for_rows(options, destination)
        )
        with suppress(Dropped), watch(capture):
            await gather([capture.run(write)])  # In a task of its own, which a failure leaves cancelled.
            return capture


async def purge_excluded(connection: Connection, destination: Destination, bind: Bind) -> None:
    """Erases what the database holds of private fields."""
    state = await asyncio.to_thread(destination.begin)
    bindings, options = await bind(state)
    resources = [*options.disabled, *((binding.id, binding.resource) for binding in bindings)]
    erasures = await find_erasures(connection, resources, state)
    erased = await asyncio.to_thread(destination.purge, erasures)
    note_purge(state, erasures, connection.clock())
    changes = [state.take_common_change(), *(state.take_change(id) for id in erasures if id in state.entries)]
    await asyncio.to_thread(destination.write, [Commit(change) for change in changes])
    log.info("Purged %s stored values of private fields.", f"{erased:,}")


def _for_rows(options: Options, destination: Destination) -> Options:
    def adopt(binding: Binding) -> Binding | None:
        # The catalog table says what the metadata would, so that is captured only if it is listed.
        adopted = options.adopt(binding) if options.adopt and not binding.id.kind.is_metadata else None
        return adopted and destination.place(adopted)

    return replace(options, as_rows=True, adopt=adopt if options.adopt else None)
