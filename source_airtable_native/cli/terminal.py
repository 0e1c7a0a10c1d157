"""What people see: log lines, tables and progress, on stderr unless they are a command's result."""

import logging
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from ..flow.logs import json_handler, log_to
from ..safe_text import printable, printable_json, without_secrets

if TYPE_CHECKING:
    from ..engine.capture import Capture

_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


def label(name: str) -> str:
    """A binding's name without its table id."""
    return printable(re.sub(r"/tbl[0-9A-Za-z]{14}\b", "", name))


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
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_json(report: dict[str, Any]) -> None:
    import orjson

    print(printable_json(orjson.dumps(report, option=orjson.OPT_INDENT_2)).decode())


def paragraph(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10**6
    print("\n" + textwrap.fill(printable(text), width, break_on_hyphens=False))


def print_notes(notes: dict[str, list[str]]) -> None:
    """Each note once, after the names of the bindings that it is about."""
    for note, names in notes.items():
        others = f" and {len(names) - 3} more" if len(names) > 3 else ""
        paragraph(f"{', '.join(names[:3])}{others}: {note}")


class _PlainHandler(logging.Handler):
    def __init__(self, dated: bool) -> None:
        super().__init__()
        self._dated = dated

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "repeats_earlier_lines"):
            return
        date = time.strftime("%Y-%m-%dT%H:%M:%S%z ") if self._dated else ""
        lines = [date + _PREFIXES.get(record.levelno, "") + record.getMessage()]
        if record.exc_info:
            lines += [
                f"    {line}" for line in logging.Formatter().formatException(record.exc_info).split("\n")
            ]
        for line in lines:
            # sys.stderr is looked up each time, because the progress display stands in for it.
            print(printable(without_secrets(line)), file=sys.stderr)


def start_logging(dated: bool) -> None:
    """`dated` is for commands whose lines end up in a log file."""
    plain = _PlainHandler(dated and not sys.stderr.isatty())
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
        table.add_row("", doing if ledgers else "Looking for tables", f"{capture.calls:,} calls")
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
