"""The little that differs between the two databases. All other SQL is shared, with `?` for parameters."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from hashlib import blake2b
from typing import Any, ClassVar

from ...errors import ConnectorError, SettingsError

Row = tuple[Any, ...]


class NoDatabase(SettingsError):
    """The database does not exist, or `sync` has not written to it."""


class RowsRefused(ConnectorError):
    """The database rejects one binding's tables or rows, and would take those of others."""


class TableBusy(RowsRefused):
    """Someone else holds a lock on one binding's tables."""

    temporary = True


class Database(ABC):
    """One connection to SQLite or PostgreSQL."""

    types: ClassVar[dict[str, str]]
    """The column type for each kind of value."""
    holds_nul: ClassVar[bool]
    """Whether text can hold the NUL character."""
    driver_error: ClassVar[type[Exception]]
    """The base of the driver's own errors."""

    label: str
    """For messages. It holds no password."""
    home: str
    """The schema of the bookkeeping tables."""

    @abstractmethod
    def transaction(self, *, read_only: bool = False) -> AbstractContextManager[None]:
        """A transaction, which turns the driver's errors into DestinationError or SettingsError."""

    @abstractmethod
    def savepoint(self) -> AbstractContextManager[None]:
        """A part of a transaction that is undone if it fails. Raises RowsRefused if the rest can go on."""

    @abstractmethod
    def execute(self, sql: str, *parameters: Any) -> list[Row]:
        """Runs one statement, and returns its rows."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Runs one query, without holding all of its rows in memory."""

    @abstractmethod
    def execute_many(self, sql: str, rows: list[Row]) -> None:
        """Runs one statement for each row of parameters."""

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
    def column_names(self, schema: str, name: str) -> set[str]:
        """The names of a table's columns."""

    @abstractmethod
    def ensure_schema(self, schema: str) -> None:
        """Creates a schema unless it exists."""

    @abstractmethod
    def compact(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        """Rewrites these tables' storage without their overwritten values. It runs outside a transaction.

        Each table comes with the values of a row that may stand in it for a moment, or with none.
        """

    @abstractmethod
    def close(self) -> None:
        """Closes the connection, and gives up its lock."""

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        """Runs one query, and returns the first value of each row."""
        return [row[0] for row in self.execute(sql, *parameters)]

    def upsert(self, table: str, columns: list[str], keys: int, rows: list[Row]) -> None:
        """Inserts rows, or replaces those with the same key. The first `keys` columns are the key."""
        updates = ", ".join(f"{name} = excluded.{name}" for name in map(quote, columns[keys:]))
        self.execute_many(
            f"INSERT INTO {table} ({column_list(columns)}) VALUES ({placeholders(columns)}) "
            f"ON CONFLICT ({column_list(columns[:keys])}) DO UPDATE SET {updates}",
            rows,
        )


def quote(*parts: str) -> str:
    """An identifier. Our names never need escaping, and anything else is refused outright."""
    if odd := [part for part in parts if re.search(r'["?%\x00]', part)]:
        raise ValueError(f"not a name that sync would choose: {odd[0]!r}")
    return ".".join(f'"{part}"' for part in parts)


def column_list(names: Iterable[str]) -> str:
    """Quoted names, separated by commas."""
    return ", ".join(map(quote, names))


def placeholders(values: Sequence[Any]) -> str:
    """A `?` for each value, separated by commas."""
    return ", ".join("?" * len(values))


def stable_number(*texts: str) -> int:
    """A stable 64-bit key."""
    return int.from_bytes(blake2b("\n".join(texts).encode(), digest_size=8).digest(), signed=True)
