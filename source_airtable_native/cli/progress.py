"""Shows on stderr that a command is working, if someone is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter

from ..api import Progress
from .terminal import label

_MOST_ROWS = 12


@contextmanager
def show_progress(current: Callable[[], Progress]) -> Iterator[None]:
    """Shows the bindings that a capture is reading."""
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
        progress = current()
        table = Table.grid(padding=(0, 1))
        for name, records in sorted(progress.reading, key=itemgetter(1), reverse=True)[:_MOST_ROWS]:
            table.add_row(spinner, Text(label(name)), f"{records:,} read")
        table.add_row("", _activity(progress), f"{progress.calls:,} calls")
        return table

    with Live(console=Console(stderr=True), get_renderable=render, transient=True, redirect_stdout=False):
        yield


def _activity(progress: Progress) -> str:
    if not progress.bindings:
        return "Looking for tables"
    if not progress.reading and progress.pending_files:
        return f"Copying {progress.pending_files:,} files"
    if not progress.reading:
        return "Waiting for the next interval"
    return f"Reading {len(progress.reading)} of {progress.bindings}"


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
