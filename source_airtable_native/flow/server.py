"""Serves Flow's requests, one JSON line each, from stdin."""

import sys
from codecs import BOM_UTF8
from typing import Any

import orjson

from ..errors import SettingsError
from ..output import json_line, write_stdout, write_stdout_in_thread
from .exits import Exit, report
from .logs import json_handler, log_to
from .spec import spec

_KINDS = ("spec", "discover", "validate", "apply", "open", "acknowledge")
_LONGEST_LINE = 256 * 2**20


def serve() -> Exit:
    """Answers requests until stdin ends or one fails."""
    log_to(json_handler())
    try:
        # Flow waits for each response before it sends the next line.
        while line := sys.stdin.buffer.readline(_LONGEST_LINE + 1):
            if len(line) > _LONGEST_LINE:
                raise SettingsError(
                    f"A request line is longer than the limit of {_LONGEST_LINE // 2**20} MB. "
                    "Divide the bindings among several captures."
                )
            if not line.isspace():
                kind, body = _parse(line)
                del line  # With a large state it is tens of megabytes.
                _answer(kind, body)
    except (Exception, KeyboardInterrupt) as error:
        return report(error)
    return Exit.DONE


def _parse(line: bytes) -> tuple[str, Any]:
    remedy = 'Send one JSON object a line, such as {"spec":{}}, or run with --help for the commands.'
    try:
        request = orjson.loads(line.removeprefix(BOM_UTF8))
    except ValueError:
        raise SettingsError(
            f"A request line is not valid JSON, or passes the limit of 1,024 levels. {remedy}"
        ) from None
    for kind in _KINDS:
        if isinstance(request, dict) and request.get(kind) is not None:
            return kind, request[kind]
    raise SettingsError(f"A request line holds none of {', '.join(_KINDS)}. {remedy}")


def _answer(kind: str, body: Any) -> None:
    if kind == "spec":
        write_stdout(json_line(spec()))
    elif kind == "apply":
        write_stdout(json_line({"applied": {}}))
    elif kind != "acknowledge":
        # Imported here, so that `spec` is answered quickly.
        import asyncio

        from .handlers import handle

        asyncio.run(handle(kind, body, write_stdout_in_thread))
