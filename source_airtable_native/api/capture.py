"""Captures into Flow's JSON lines: for Flow itself, and for the `capture` command."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from ..airtable.responses import Json
from ..destinations.changes import Change, ChangeDestination
from ..destinations.lines.destination import LineDestination, Output
from ..destinations.state_file import StateFile
from ..engine.options import RunOptions
from ..settings.service import ServiceOptions
from .assembly import Outcome, Run, Watch, run_capture
from .source import Source

FLOW_RECORD_LIMIT = 1_000_000
"""Flow hands the whole state back in one message of at most 64 MiB."""


async def capture_for_flow(
    source: Source, output: Output, stored: Json | None, key_range: tuple[int, int]
) -> None:
    """Runs one shard of a capture, from the state that Flow has stored, until it is cancelled."""
    options = RunOptions(key_range=key_range, record_limit=FLOW_RECORD_LIMIT)
    # Flow's own discover and validate use the stored token, so it is renewed even while nothing is due.
    await run_capture(source, LineDestination(output, stored=stored), Run(options, keeps_tokens_fresh=True))


async def capture_lines(
    source: Source,
    output: Output,
    *,
    state: Path | None = None,
    once: bool = False,
    resync: Sequence[str] = (),
    watch: Watch | None = None,
    service: ServiceOptions | None = None,
) -> Outcome:
    """Runs a capture whose state is in a file, or is lost at the end."""
    file = StateFile(state) if state else None
    options = RunOptions(once=once, uses_feed=bool(file) or not once)
    run = Run(options, resync, watch, service=service or ServiceOptions())
    return await run_capture(source, LineDestination(output, file=file), run)


async def capture_changes(
    source: Source,
    consume: Callable[[Iterator[Change]], Awaitable[None]],
    *,
    state: Path | None = None,
    resync: Sequence[str] = (),
) -> Outcome:
    """Makes one pass over the tables' records, and gives the changes to `consume` in batches."""
    file = StateFile(state) if state else None
    options = RunOptions(once=True, uses_feed=bool(file))
    return await run_capture(source, ChangeDestination(consume, file), Run(options, resync))
