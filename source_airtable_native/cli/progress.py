"""Shows on stderr that a command is working."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..api import Progress, Reading
from ..settings.durations import format_duration
from .terminal import label

log = logging.getLogger(__name__)

_MOST_ROWS = 12
_SECONDS_BETWEEN_LINES = 30


@contextmanager
def show_progress(current: Callable[[], Progress]) -> Iterator[None]:
    """Shows the tables that are being read. In a log file, a long read gets a line now and then."""
    display = _live_display if sys.stderr.isatty() else _logged_lines
    with display(current):
        yield


def describe_reading(reading: Reading) -> str:
    """How far a read has come, such as `4,000 of about 20,000, 450/s, 36s left`."""
    rate = f"{reading.rate:,.0f}/s"
    if reading.seconds_left is None or not reading.expected:
        return f"{reading.records:,} read, {rate}"
    two_digits = float(f"{reading.expected:.2g}")
    total = max(two_digits, reading.records)
    return f"{reading.records:,} of about {total:,.0f}, {rate}, {format_duration(reading.seconds_left)} left"


def _readings(progress: Progress) -> list[tuple[str, Reading]]:
    """The reads under way, with the largest first."""
    readings = [(label(each.name), each.reading) for each in progress.bindings if each.reading]
    return sorted(readings, key=lambda pair: pair[1].expected or pair[1].records, reverse=True)


@contextmanager
def _logged_lines(current: Callable[[], Progress]) -> Iterator[None]:
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LINES):
            for name, reading in _readings(current())[:3]:
                if reading.seconds >= _SECONDS_BETWEEN_LINES / 2 and reading.records:
                    fields = {
                        "event": "reading",
                        "table": name,
                        "records": reading.records,
                        "expected": reading.expected,
                    }
                    log.info("Reading %s: %s.", name, describe_reading(reading), extra={"fields": fields})

    threading.Thread(target=report, name="airtable progress", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def _live_display(current: Callable[[], Progress]) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots")

    def render() -> Table:
        progress = current()
        table = Table.grid(padding=(0, 1))
        for name, reading in _readings(progress)[:_MOST_ROWS]:
            table.add_row(spinner, Text(name), describe_reading(reading))
        table.add_row("", _activity(progress), f"{progress.calls:,} calls")
        return table

    with Live(console=Console(stderr=True), get_renderable=render, transient=True, redirect_stdout=False):
        yield


def _activity(progress: Progress) -> str:
    reading = len(_readings(progress))
    if not progress.bindings:
        return "Looking for tables"
    if not reading and progress.pending_files:
        return f"Copying {progress.pending_files:,} files"
    if not reading:
        return "Nothing is due"
    return f"Reading {reading} of {len(progress.bindings)}"


@contextmanager
def working(message: str) -> Iterator[None]:
    """Shows a spinner with a message."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    with Live(Spinner("dots", message), console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield
