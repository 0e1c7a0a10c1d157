"""The commands that mirror Flow's requests: discover, validate and capture."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..engine.capture import Capture
from ..engine.connection import connect
from ..engine.discovery import discover
from ..engine.state import State
from ..engine.validation import validate
from ..errors import SettingsError
from ..flow import responses
from ..flow.collections import collection_problems, warn_of_folded_names
from ..flow.exits import Exit, outcome
from ..flow.requests import Collection
from ..flow.responses import line, stdout
from ..safe_text import printable_json
from .bindings import bind, disabled_resources, listed_ids
from .catalog import Catalog
from .catalog_writer import write_catalog
from .flow_checks import disabled_binding_problems
from .state_file import locked_state
from .terminal import label, print_table, progress, working

log = logging.getLogger(__name__)


async def run_discover(catalog: Catalog, write: Path | None) -> Exit:
    async with connect(catalog.endpoint, catalog.seams) as connection:
        with working("Reading the bases' schemas"):
            found = await discover(connection, {})
        if write:
            listed = await listed_ids(connection, catalog)
            known = set(listed)
            new = [resource for resource in found if resource.id not in known]
            write_catalog(write, catalog, listed, new)
            log.info("Added %d of %d bindings to %s.", len(new), len(found), write)
    if not sys.stdout.isatty():
        await stdout(line(responses.discovered(found)))
    elif not write:
        print_table(["Name", "Id"], [[label(each.name), str(each.id)] for each in found], numbers_from=2)
    return Exit.DONE


async def run_validate(catalog: Catalog) -> Exit:
    async with connect(catalog.endpoint, catalog.seams) as connection:
        with working("Checking the token and the bindings"):
            problems = [*catalog.problems, *disabled_binding_problems(catalog)]
            try:
                disabled = await disabled_resources(connection, catalog, {})
            except SettingsError as error:
                disabled = []
                problems += error.problems
            resources = [listed.resource for listed in catalog.enabled]
            result = await validate(connection, resources, {}, disabled)
            ids = result.ids
            problems += result.problems
            unlisted = []
            if catalog.adds_bindings and not problems:
                others = [(id, each) for id, each in zip(ids, resources, strict=True) if id] + disabled
                taken = {resource_id for resource_id, _ in others}
                unlisted = [found for found in await discover(connection, {}) if found.id not in taken]
                more = await validate(connection, [found.as_resource() for found in unlisted], {}, others)
                problems += more.problems
                for found in unlisted:
                    warn_of_folded_names(found.name, more.field_names.get(found.id, []), Collection())
    for listed, resource_id in zip(catalog.enabled, ids, strict=True):
        if resource_id:
            name = listed.resource.name
            problems += collection_problems(name, resource_id, listed.collection)
            warn_of_folded_names(name, result.field_names.get(resource_id, []), listed.collection)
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
    return outcome(capture.board.failures.values())


async def _to_terminal(lines: bytes) -> None:
    await stdout(printable_json(lines))
