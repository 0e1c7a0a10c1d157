"""What people see: log lines, tables and progress, on stderr unless they are a command's result."""

import logging
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from ..flow.logs import json_handler, log_to

if TYPE_CHECKING:
    from ..engine.capture import Capture

READS = {"feed": "feed", "poll": "poll", "scan": "full refresh", "list": "listing"}

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


def harmless(text: str) -> str:
    """Names come from Airtable's users, and must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def label(name: str) -> str:
    """A binding's name without its table id."""
    return harmless(re.sub(r"/tbl[0-9A-Za-z]{14}\b", "", name))


def print_table(headings: list[str], rows: list[list[str]], numbers_from: int) -> None:
    """Piped, each row stays on one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, heading in enumerate(headings):
        justify: Literal["left", "right"] = "right" if index >= numbers_from else "left"
        table.add_column(heading, justify=justify, no_wrap=index > 0, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def paragraph(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10**6
    print("\n" + textwrap.fill(harmless(text), width, break_on_hyphens=False))


def print_notes(notes: dict[str, list[str]]) -> None:
    """Each note once, after the names of the bindings that it is about."""
    for note, names in notes.items():
        others = f" and {len(names) - 3} more" if len(names) > 3 else ""
        paragraph(f"{', '.join(names[:3])}{others}: {note}")


class _PlainHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.prefix = _PREFIXES.get(record.levelno, "")
        # sys.stderr is looked up each time, because the progress display stands in for it.
        print(harmless(self.format(record)), file=sys.stderr)


def start_logging(dated: bool) -> None:
    """`dated` is for commands whose lines end up in a log file."""
    plain, date = _PlainHandler(), "%(asctime)s " if dated and not sys.stderr.isatty() else ""
    plain.setFormatter(logging.Formatter(f"{date}%(prefix)s%(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    log_to(json_handler() if os.environ.get("LOG_FORMAT") == "json" else plain)


@contextmanager
def progress(capture: "Capture") -> Iterator[None]:
    """Shows the bindings that are being read, if someone is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots")

    def render() -> Table:
        ledgers = [reader.ledger for reader in list(capture.readers.values())]
        busy = sorted((ledger for ledger in ledgers if ledger.tally.busy), key=lambda each: -each.tally.read)
        table = Table.grid(padding=(0, 1))
        for ledger in busy[:12]:
            table.add_row(spinner, Text(label(ledger.binding.name)), f"{ledger.tally.read:,} read")
        doing = f"Reading {len(busy)} of {len(ledgers)}" if busy else "Waiting for the next interval"
        table.add_row("", doing if ledgers else "Looking for tables", f"{capture.overview.calls:,} calls")
        return table

    with Live(console=Console(stderr=True), get_renderable=render, transient=True, redirect_stdout=False):
        yield


@contextmanager
def working(message: str) -> Iterator[None]:
    """A spinner, if someone is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    with Live(Spinner("dots", message), console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield
