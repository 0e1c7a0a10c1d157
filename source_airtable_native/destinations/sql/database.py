"""What differs between the two databases. All other SQL is shared, with `?` for parameters."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager
from hashlib import blake2b
from typing import Any, ClassVar, NamedTuple, Protocol

Row = tuple[Any, ...]


class TableIdentity(NamedTuple):
    """Where a table of ours is. The name of its primary key proves that it is the one that we created."""

    schema: str
    name: str
    key_name: str


class WriterLock(Protocol):
    """Keeps a second run from writing the same capture. A run numbers its transactions from 1."""

    def acquire(self) -> bool:
        """Takes the lock. False if a live run holds it."""

    def writing(self, number: int) -> AbstractContextManager[None]:
        """A transaction that fails unless the lock is still held, and the one before it was stored."""

    def has_stored(self, number: int) -> bool:
        """Whether a transaction that seemed to fail was stored after all. It may raise DatabaseReplaced."""

    def renew(self) -> None:
        """Shows other runs that this one is alive."""

    def release(self) -> None:
        """Gives the lock up, if it is held."""


class Database(ABC):
    """One connection to SQLite or PostgreSQL."""

    types: ClassVar[dict[str, str]]
    """The column type for each kind of value."""
    byte_order: ClassVar[str]
    """What follows a text column in ORDER BY, to sort it by its bytes."""
    locks_by_file: ClassVar[bool]
    """Whether the writer's lock is a file, rather than a row of the bookkeeping."""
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
    def run(self, sql: str, *parameters: Any) -> None:
        """Runs a statement without a result. It may fail as late as the end of the transaction."""

    @abstractmethod
    def run_many(self, sql: str, rows: list[Row]) -> None:
        """Runs one statement for each row of parameters."""

    @abstractmethod
    def alter(self, sql: str, *parameters: Any) -> None:
        """Runs a statement that changes a table's definition. It hardly waits for the table's lock."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Runs one query, without holding all of its rows in memory."""

    @abstractmethod
    def upsert(
        self, table: str, kinds: Mapping[str, str], keys: int, rows: list[Row], *, spare_equal: bool = False
    ) -> None:
        """Inserts rows, or replaces those with the same key.

        `kinds` names the columns, and the first `keys` of them are the key. With `spare_equal`, a row that
        would not change is not written.
        """

    @abstractmethod
    def writer_lock(self, capture: str) -> WriterLock:
        """The lock of one capture, not yet acquired."""

    @abstractmethod
    def lock_format(self, capture: str) -> bool:
        """Lets no one else create or migrate the bookkeeping during this transaction.

        False if release 0.1 is writing the capture.
        """

    @abstractmethod
    def exists(self, schema: str, name: str) -> bool:
        """Whether anything had that name when the transaction first asked: a table, a view or an index."""

    @abstractmethod
    def describe(self, tables: Sequence[TableIdentity]) -> dict[TableIdentity, set[str]]:
        """The column names of those of the tables that exist."""

    @abstractmethod
    def require(self, table: TableIdentity) -> None:
        """Makes the transaction or savepoint fail unless the table exists."""

    @abstractmethod
    def ensure_schema(self, schema: str) -> None:
        """Creates a schema unless it exists."""

    @abstractmethod
    def create_index(self, table: TableIdentity, name: str, column: str) -> None:
        """Creates an index on one column, unless one of that name exists."""

    @abstractmethod
    def views_of(self, table: TableIdentity, column: str) -> list[str]:
        """The names of the views that keep a column from being retyped."""

    @abstractmethod
    def retype(self, table: TableIdentity, column: str, old_kind: str, new_kind: str) -> None:
        """Gives a column another type, and leaves it NULL in every row."""

    @abstractmethod
    def comment(self, table: TableIdentity, column: str | None, text: str | None) -> None:
        """Describes a table or a column, where the database has a place for that."""

    @abstractmethod
    def can_hold(self, value: Any) -> bool:
        """Whether the database's text can hold every character of a value."""

    @abstractmethod
    def escaped(self, value: Any) -> str:
        """A value as JSON text that the database can hold."""

    @abstractmethod
    def compact(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        """Rewrites these tables' storage without their overwritten values. It runs outside a transaction.

        Each table comes with the values of a row that may stand in it for a moment, or with none.
        """

    @abstractmethod
    def close(self) -> None:
        """Closes the connection."""

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        """Runs one query, and returns the first value of each row."""
        return [row[0] for row in self.execute(sql, *parameters)]

    def storable(self, text: str) -> str:
        """A name or a message, with a stand-in for each character that the database cannot hold."""
        text = text.replace("\x00", "\ufffd")
        if self.can_hold(text):
            return text
        return "".join(character if self.can_hold(character) else "?" for character in text)


def on_conflict(table: str, columns: Sequence[str], keys: int, differs: str | None) -> str:
    """The clause that makes an INSERT an upsert. `differs` is the operator that spares equal rows."""
    others = [quote(name) for name in columns[keys:]]
    updates = ", ".join(f"{name} = excluded.{name}" for name in others)
    clause = f"ON CONFLICT ({column_list(columns[:keys])}) DO UPDATE SET {updates}"
    if not differs:
        return clause
    changes = " OR ".join(f"{table}.{name} {differs} excluded.{name}" for name in others)
    return f"{clause} WHERE {changes}"


def value_by_key(column: str, values: Mapping[str, Any], otherwise: str) -> tuple[str, list[Any]]:
    """An expression that looks a row's key up in `values`, and its parameters."""
    if not values:
        return otherwise, []
    branches = "WHEN ? THEN ? " * len(values)
    return f"CASE {column} {branches}ELSE {otherwise} END", [part for pair in values.items() for part in pair]


def quote(*parts: str) -> str:
    """An identifier. Our names never need escaping, and anything else is refused outright."""
    if odd := [part for part in parts if re.search(r'["?%\x00]', part)]:
        raise ValueError(f"not a name that sync would choose: {odd[0]!r}")
    return ".".join(f'"{part}"' for part in parts)


def column_list(names: Iterable[str]) -> str:
    """Quoted names, separated by commas."""
    return ", ".join(map(quote, names))


def placeholders(values: Sized) -> str:
    """A `?` for each value, separated by commas."""
    return ", ".join("?" * len(values))


def stable_number(*texts: str) -> int:
    """A stable 64-bit key."""
    return int.from_bytes(blake2b("\n".join(texts).encode(), digest_size=8).digest(), signed=True)
