"""A table as `export` sees it, whichever database it is in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..tabular.columns import Column


@dataclass(frozen=True)
class ExportedTable:
    """A table's columns, and a way to read its rows."""

    name: str
    """The file's name, without its ending."""
    columns: dict[str, Column]
    """By slot."""
    rows: Callable[[], Iterator[tuple[Any, ...]]]
    """Gives a value for each column, as `stored_value` takes it."""
