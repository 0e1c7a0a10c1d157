"""Turns whatever ended the process into its last log line and its exit code."""

import logging
from collections.abc import Collection, Sequence
from enum import IntEnum

from ..airtable.errors import BadToken, ReadError
from ..engine.health import Failure
from ..errors import DestinationError, SettingsError
from ..safe_text import and_more

log = logging.getLogger(__name__)

_LAST_LINE_BYTES = 1900  # Flow cuts the final error at 2,048 bytes.


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_SETTINGS = 2
    SOME_FAILED = 3
    TRY_LATER = 75
    INTERRUPTED = 130


def report(error: BaseException) -> Exit:
    """Flow shows the user the last line alone, so one line says it all."""
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED
    if isinstance(error, BrokenPipeError):
        log.error("Stopped, because the reader of the output has gone.")
    elif isinstance(error, SettingsError):
        _report_problems(error.problems)
    elif isinstance(error, BadToken | ReadError | DestinationError):
        _report_problems([str(error)])
    elif isinstance(error, OSError):
        log.error(
            "Can't use %s: %s. Mend that, and run it again.", error.filename or "a file", error.strerror
        )
    else:
        log.debug("The fault's traceback.", exc_info=error)
        log.error(
            "Stopped by a fault in the connector (%s: %s). Please report it; LOG_LEVEL=debug shows where.",
            *(type(error).__name__, error),
        )
    if isinstance(error, DestinationError) or (isinstance(error, ReadError) and error.temporary):
        return Exit.TRY_LATER
    return Exit.BAD_SETTINGS if isinstance(error, SettingsError | BadToken | ReadError) else Exit.FAILED


def _report_problems(problems: Sequence[str]) -> None:
    """Logs each problem. Flow shows only the start of the last line, so there a summary that fits follows."""
    for problem in problems:
        log.error("%s", problem)
    if len(problems) > 1 or len(problems[0].encode()) > _LAST_LINE_BYTES:
        log.error("%s", _summary(problems), extra={"repeats_earlier_lines": True})


def _summary(problems: Sequence[str]) -> str:
    """As many whole problems as fit into the last line, or as many sentences of the first."""
    shown: list[str] = []
    for problem in problems:
        if len("\n".join([*shown, problem]).encode()) > _LAST_LINE_BYTES:
            break
        shown.append(problem)
    if len(shown) == len(problems):
        return "\n".join(shown)
    if shown:
        return "\n".join([*shown, f"The log has all {len(problems)} problems."])
    start = problems[0].encode()[:_LAST_LINE_BYTES].decode(errors="ignore")
    return f"{start.rpartition('. ')[0] or start + '..'}. The log has the rest."


def outcome(failures: Collection[Failure]) -> Exit:
    """Logs the gravest failure of a run that has read every binding once, and returns the exit code."""
    if not failures:
        return Exit.DONE
    # A failure that needs the user outranks one that passes by itself.
    gravest = min(failures, key=lambda failure: failure.error.temporary)
    log.error("%s failed. %s", and_more([gravest.name], len(failures)), gravest.error)
    return Exit.TRY_LATER if gravest.error.temporary else Exit.SOME_FAILED
