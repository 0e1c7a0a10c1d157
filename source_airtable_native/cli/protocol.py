"""The commands that mirror Flow's requests: discover, validate and capture."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..engine.capture import Capture
from ..engine.commits import proposed
from ..engine.connection import connect
from ..engine.discovery import discover
from ..engine.state import State
from ..engine.validation import validate
from ..errors import SettingsError
from ..flow import responses
from ..flow.collections import collection_problems
from ..flow.exits import Exit, outcome
from ..flow.responses import line, stdout
from ..safe_text import printable_json
from .bindings import bind, listed_ids
from .catalog import Catalog
from .catalog_writer import add_bindings
from .state_file import locked_state
from .terminal import label, print_table, progress, working

log = logging.getLogger(__name__)


async def run_discover(catalog: Catalog, write: Path | None) -> Exit:
    async with connect(catalog.endpoint, catalog.seams) as connection:
        with working("Reading the bases' schemas"):
            found = await discover(connection)
        if write:
            listed = await listed_ids(connection, catalog)
            if new := [resource for resource in found if resource.id not in listed]:
                add_bindings(write, catalog, new)
            log.info("Added %d of %d bindings to %s.", len(new), len(found), write)
    if not sys.stdout.isatty():
        await stdout(line(responses.discovered(found)))
    elif not write:
        print_table(["Name", "Id"], [[label(each.name), each.id] for each in found], numbers_from=2)
    return Exit.DONE


async def run_validate(catalog: Catalog) -> Exit:
    async with connect(catalog.endpoint, catalog.seams) as connection:
        with working("Checking the token and the bindings"):
            ids, problems = await validate(connection, [listed.resource for listed in catalog.enabled], {})
            problems, unlisted = [*catalog.problems, *problems], []
            if catalog.adds_bindings and not problems:
                _, options = await bind(connection, catalog, State(None))
                new = [proposed(found) for found in await discover(connection) if found.id not in ids]
                unlisted = [binding.resource for binding in new if options.adopt and options.adopt(binding)]
                problems += (await validate(connection, unlisted, {}))[1]
    for listed, resource_id in zip(catalog.enabled, ids, strict=True):
        if resource_id:
            problems += collection_problems(listed.resource.name, resource_id, listed.collection)
    if problems:
        raise SettingsError(*problems)
    if not sys.stdout.isatty():
        await stdout(line(responses.validated([resource_id for resource_id in ids if resource_id])))
    log.info(
        "The settings and the token are in order, for %d listed and %d discovered bindings. `plan` shows how "
        "each would be read.",
        *(len(ids), len(unlisted)),
    )
    return Exit.DONE


async def run_capture(catalog: Catalog, state_path: Path | None, once: bool, resync: tuple[str, ...]) -> Exit:
    with ExitStack() as stack:
        file = stack.enter_context(locked_state(state_path)) if state_path else None
        state = file.state if file else State(None)
        send = partial(responses.send, _to_terminal if sys.stdout.isatty() else stdout)
        async with connect(catalog.endpoint, catalog.seams) as connection:
            bindings, options = await bind(connection, catalog, state, once, resync)
            capture = Capture(connection, bindings, state, replace(options, feed=bool(file) or not once))
            await stdout(line({"opened": {}}))
            if not sys.stdout.isatty():  # The documents show progress enough.
                stack.enter_context(progress(capture))
            await capture.run(partial(file.store, send) if file else send)
    return outcome(capture.overview.failures)


async def _to_terminal(lines: bytes) -> None:
    await stdout(printable_json(lines))
