"""Writes JSON lines to the process's standard output."""

import os
import sys
from typing import Any

import orjson


def json_line(message: Any) -> bytes:
    """One message of a JSON-lines stream."""
    return orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE)


def write_stdout(data: bytes) -> None:
    """Writes all of the data, without a buffer that a kill could lose."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]


async def write_stdout_in_thread(data: bytes) -> None:
    """Writes from a thread, so that a slow reader does not stall the calls in flight."""
    import asyncio  # The spec request does not need it.

    await asyncio.to_thread(write_stdout, data)
