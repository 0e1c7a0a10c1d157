"""Takes rows some at a time, so that no table is ever in memory as a whole."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def in_groups(items: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    """The items in lists of `size`. The last may be shorter."""
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield group
