"""The commands that mirror Flow's requests: `discover`, `validate` and `capture`."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from ..api.capture import capture_lines
from ..api.catalog_files import validate_catalog, write_discovered
from ..api.discover import discover_resources
from ..api.source import Source, load_source
from ..api.stored import Store
from ..errors import TablesFailed
from ..flow.exits import Exit
from ..output import json_line, write_stdout, write_stdout_in_thread
from ..safe_text import printable_json
from ..settings.service import ServiceOptions
from .progress import show_progress, working
from .terminal import label, print_table

log = logging.getLogger(__name__)


async def run_discover(file: Path | None, capture: str | None, write: bool) -> Exit:
    """Lists the resources: as a table at a terminal, and otherwise as Flow's response."""
    with working("Reading the bases' schemas"):
        if write:
            discovered = await write_discovered(file, capture, Store())
        else:
            discovered = await discover_resources(load_source(file, capture))
    if write:
        return Exit.DONE
    if not sys.stdout.isatty():
        write_stdout(json_line(discovered.as_response()))
    else:
        rows = [[label(resource.name), str(resource.id)] for resource in discovered.resources]
        print_table(["Name", "Id"], rows, numbers_from=2)
    return Exit.DONE


async def run_validate(file: Path | None, capture: str | None, store: Store, as_json: bool) -> Exit:
    """Checks a catalog. With `as_json`, it also prints Flow's response."""
    with working("Checking the token and the tables"):
        validated = await validate_catalog(file, capture, store)
    if as_json:
        write_stdout(json_line(validated.as_response()))
    log.info(
        "The settings and the token are in order, for %d listed and %d other tables. `plan` shows how each "
        "would be read.",
        len(validated.listed),
        validated.discovered,
    )
    return Exit.DONE


async def run_capture_command(
    source: Source,
    state: Path | None,
    once: bool,
    resync: Sequence[str],
    service: ServiceOptions,
) -> Exit:
    """Prints the lines that Flow would get."""
    at_terminal = sys.stdout.isatty()
    outcome = await capture_lines(
        source,
        _write_to_terminal if at_terminal else write_stdout_in_thread,
        state=state,
        once=once,
        resync=resync,
        watch=None if at_terminal else show_progress,  # At a terminal, the documents show progress enough.
        service=service,
    )
    if outcome.failures:
        raise TablesFailed(outcome.failures)
    return Exit.DONE


async def _write_to_terminal(lines: bytes) -> None:
    await write_stdout_in_thread(printable_json(lines))
