"""Runs the engine into a SQL destination."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from ..airtable.errors import ReadError
from ..engine.capture import Capture, Options
from ..engine.commits import Binding, Commit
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
        if base_ids := {commit.shape.table.base_id for commit in commits if commit.shape}:
            await _learn_names(connection, destination.base_names, base_ids, options.once)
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
    patches = [state.patch(resource_id if resource_id in state.entries else None) for resource_id in erasures]
    await asyncio.to_thread(destination.write, [Commit(patch) for patch in patches])
    log.info("Purged %s stored values of private fields.", f"{erased:,}")


async def _learn_names(connection: Connection, names: dict[str, str], base_ids: set[str], once: bool) -> None:
    """Tables are named only once, so a new base's name is worth waiting for."""
    since = 0.0
    while True:
        try:
            names.update((base.id, base.name) for base in (await connection.bases.get(since)).values())
            return
        except ReadError as error:
            if base_ids <= names.keys():
                return
            if once:
                raise
            log.warning("New tables are waiting for the name of their base. %s", error)
        await asyncio.sleep(60)
        since = connection.clock()


def _for_rows(options: Options, destination: Destination) -> Options:
    def adopt(binding: Binding) -> Binding | None:
        # The catalog table says what the metadata would, so that is captured only if it is listed.
        adopted = options.adopt(binding) if options.adopt and not binding.id.kind.is_metadata else None
        return adopted and destination.place(adopted)

    return replace(options, as_rows=True, adopt=adopt if options.adopt else None)
