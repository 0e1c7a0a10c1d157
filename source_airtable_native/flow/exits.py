"""Turns whatever ended the process into its last log line and its exit code."""

import logging
from collections.abc import Sequence
from enum import IntEnum

from ..errors import (
    SettingsError,
    TablesFailed,
    UnexpectedError,
    as_connector_error,
)

log = logging.getLogger(__name__)

_LAST_LINE_BYTES = 1900  # Flow cuts the final error at 2,048 bytes.


class Exit(IntEnum):
    """The exit codes that the manual lists."""

    DONE = 0
    FAILED = 1
    BAD_SETTINGS = 2
    SOME_FAILED = 3
    DAMAGED = 4
    TRY_LATER = 75
    INTERRUPTED = 130


def report(ending: Exception | KeyboardInterrupt) -> Exit:
    """Logs what ended the process, and returns its exit code."""
    if isinstance(ending, KeyboardInterrupt):
        return Exit.INTERRUPTED
    error = as_connector_error(ending)
    _report_problems(error.problems if isinstance(error, SettingsError) else [str(error)])
    if error.temporary:
        return Exit.TRY_LATER
    if isinstance(error, TablesFailed):
        return Exit.SOME_FAILED
    return Exit.FAILED if isinstance(error, UnexpectedError) else Exit.BAD_SETTINGS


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
