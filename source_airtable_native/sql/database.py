"""The little that differs between the two databases. All other SQL is shared, with `?` for parameters."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from hashlib import blake2b
from typing import Any, ClassVar

Row = tuple[Any, ...]


class Database(ABC):
    types: ClassVar[dict[str, str]]
    """The column type for each kind of value."""
    holds_nul: ClassVar[bool]

    label: str
    """For messages. It holds no password."""
    home: str
    """The schema of the bookkeeping tables."""

    @abstractmethod
    def transaction(self, *, read_only: bool = False) -> AbstractContextManager[None]:
        """Turns the driver's errors into DestinationError."""

    @abstractmethod
    def execute(self, sql: str, *parameters: Any) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Rows without holding them all in memory."""

    @abstractmethod
    def execute_many(self, sql: str, rows: list[Row]) -> None: ...

    @abstractmethod
    def try_lock(self, capture: str) -> bool:
        """Takes a lock that ends with the connection or the process."""

    @abstractmethod
    def exists(self, schema: str, name: str) -> bool:
        """Whether anything has that name: a table, a view or an index."""

    @abstractmethod
    def has_key(self, schema: str, name: str, key_name: str) -> bool:
        """Whether that table exists and its primary key has that name."""

    @abstractmethod
    def column_names(self, schema: str, name: str) -> set[str]: ...

    @abstractmethod
    def ensure_schema(self, schema: str) -> None: ...

    @abstractmethod
    def compact(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        """Rewrites these tables' storage without their overwritten values. It runs outside a transaction.

        Each table comes with the values of a row that may stand in it for a moment, or with none.
        """

    @abstractmethod
    def close(self) -> None: ...

    def upsert(self, table: str, columns: list[str], keys: int, rows: list[Row]) -> None:
        """The first `keys` columns are the primary key."""
        updates = ", ".join(f"{name} = excluded.{name}" for name in map(quote, columns[keys:]))
        self.execute_many(
            f"INSERT INTO {table} ({listed(columns)}) VALUES ({marks(columns)}) "
            f"ON CONFLICT ({listed(columns[:keys])}) DO UPDATE SET {updates}",
            rows,
        )


def quote(*parts: str) -> str:
    """An identifier. Our names never need escaping, and anything else is refused outright."""
    if odd := [part for part in parts if re.search(r'["?%\x00]', part)]:
        raise ValueError(f"not a name that sync would choose: {odd[0]!r}")
    return ".".join(f'"{part}"' for part in parts)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))


def number_for(*texts: str) -> int:
    """A stable 64-bit key."""
    return int.from_bytes(blake2b("\n".join(texts).encode(), digest_size=8).digest(), signed=True)
