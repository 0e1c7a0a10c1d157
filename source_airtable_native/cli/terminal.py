"""What people see: log lines on stderr, and a command's result on stdout."""

import logging
import os
import shutil
import sys
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from ..flow.logs import json_handler, log_to
from ..safe_text import and_more, printable, printable_json, without_secrets
from ..settings.resource_id import without_table_id

_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


def label(name: str) -> str:
    """A binding's name without its table id."""
    return printable(without_table_id(name))


def format_time(time: str) -> str:
    """A report's time, to the minute."""
    return f"{time[:16].replace('T', ' ')} UTC"


def print_table(headings: list[str], rows: list[list[str]], numbers_from: int) -> None:
    """Prints a table whose columns from `numbers_from` on align right. Piped, each row stays on one line."""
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


def print_json(report: object) -> None:
    """Prints a report, which may be a dataclass, as indented JSON."""
    import orjson

    print(printable_json(orjson.dumps(report, option=orjson.OPT_INDENT_2)).decode())


def paragraph(text: str) -> None:
    """Prints text after an empty line, wrapped if it goes to a terminal."""
    print("\n" + _wrapped(printable(text), sys.stdout.isatty()))


def _wrapped(text: str, for_terminal: bool) -> str:
    if not for_terminal:
        return text
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)


def print_notes(notes: Iterable[tuple[str, str]]) -> None:
    """Prints each note once, after the names of the bindings that it is about. They come as (name, note)."""
    names_by_note = defaultdict[str, list[str]](list)
    for name, note in notes:
        names_by_note[note].append(label(name))
    for note, names in names_by_note.items():
        paragraph(f"{and_more(names[:3], len(names))}: {note}")


def log_date() -> str:
    """The time, as it begins a line in a log file."""
    return time.strftime("%Y-%m-%dT%H:%M:%S%z ")


class _PlainHandler(logging.Handler):
    def __init__(self, dated: bool) -> None:
        super().__init__()
        self._dated = dated

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "repeats_earlier_lines"):
            return
        date = log_date() if self._dated else ""
        lines = [date + _PREFIXES.get(record.levelno, "") + record.getMessage()]
        if record.exc_info:
            lines += [
                f"    {line}" for line in logging.Formatter().formatException(record.exc_info).split("\n")
            ]
        for line in lines:
            # sys.stderr is looked up each time, because the progress display stands in for it.
            print(_wrapped(printable(without_secrets(line)), sys.stderr.isatty()), file=sys.stderr)


def start_logging(dated: bool, for_programs: bool) -> None:
    """Sends the log to stderr. `dated` is for commands whose lines end up in a log file.

    `for_programs` makes JSON the default where no one watches. `$LOG_FORMAT` overrides that.
    """
    is_watched = sys.stderr.isatty()
    default = "json" if for_programs and not is_watched else "text"
    is_json = (os.environ.get("LOG_FORMAT", "").strip().lower() or default) == "json"
    log_to(json_handler() if is_json else _PlainHandler(dated and not is_watched))
