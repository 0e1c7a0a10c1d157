"""SQLite, through the standard library."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from ...errors import DestinationError, SettingsError
from ..errors import DatabaseReplaced, NoDatabase, RowsRefused
from ..tabular.values import as_json
from .database import (
    Database,
    Row,
    TableIdentity,
    column_list,
    on_conflict,
    placeholders,
    quote,
    stable_number,
)

_UNUSABLE_FILE = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_ONE_STATEMENT = ("SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_TOOBIG", "SQLITE_MISMATCH", "SQLITE_RANGE")


class Sqlite(Database):
    """A SQLite file."""

    # "JSON TEXT" keeps SQLite from turning the JSON text 12.5 into a number.
    types: ClassVar = {
        "text": "TEXT",
        "decimal": "REAL",
        "number": "REAL",
        "integer": "INTEGER",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "datetime": "DATETIME",
        "json": "JSON TEXT",
    }
    byte_order = ""
    locks_by_file = True
    driver_error = sqlite3.Error

    def __init__(self, path: Path, *, create: bool) -> None:
        self.label = str(path)
        self.home = "main"
        self._schema_rows: dict[str, int] = {}
        """The rowid of each table in sqlite_master, which has no index."""
        self._path = path.resolve()
        if not create and not path.exists():
            raise NoDatabase(f"There is no {path}. Run `sync` first, or give its URL with --from.")
        with self._plain_errors():
            self._connection = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            # With this, renaming a table leaves the users' views as they are.
            self.execute("PRAGMA legacy_alter_table = ON")

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[None]:
        with self._plain_errors(), self._connection:
            self.execute("BEGIN" if read_only else "BEGIN IMMEDIATE")
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.execute("SAVEPOINT binding")
        try:
            yield
        except Exception as error:
            is_sqlite_error = isinstance(error, sqlite3.Error)
            if not self._connection.in_transaction or (
                is_sqlite_error and not _code(error).startswith(_ONE_STATEMENT)
            ):
                raise
            self.execute("ROLLBACK TO binding")
            self.execute("RELEASE binding")
            if is_sqlite_error:
                raise RowsRefused(
                    f"{self.label} refuses its rows: {error}. Fix that in the database."
                ) from None
            raise
        self.execute("RELEASE binding")

    def execute(self, sql: str, *parameters: Any) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: Any) -> None:
        self._connection.execute(sql, parameters)

    def run_many(self, sql: str, rows: list[Row]) -> None:
        self._connection.executemany(sql, rows)

    def alter(self, sql: str, *parameters: Any) -> None:
        self.run(sql, *parameters)

    def stream(self, sql: str) -> Iterator[Row]:
        return self._connection.execute(sql)

    def upsert(
        self, table: str, kinds: Mapping[str, str], keys: int, rows: list[Row], *, spare_equal: bool = False
    ) -> None:
        clause = on_conflict("stored", list(kinds), keys, "IS NOT" if spare_equal else None)
        sql = f"INSERT INTO {table} AS stored ({column_list(kinds)}) VALUES ({placeholders(kinds)}) {clause}"
        self.run_many(sql, rows)

    def writer_lock(self, capture: str) -> "_FileLock":
        return _FileLock(self, self._path, capture)

    def lock_format(self, capture: str) -> bool:
        return True  # A transaction that writes is alone, and release 0.1 takes the same file lock.

    def begin_writing(self) -> None:
        """Switches to the write-ahead log, with which readers and the writer do not block each other."""
        with self._plain_errors():
            for setting in ("journal_mode = WAL", "synchronous = NORMAL", "cache_size = -65536"):
                self.execute(f"PRAGMA {setting}")

    def end_writing(self) -> None:
        """Leaves a single file, since reading one with a write-ahead log takes the right to write."""
        with suppress(sqlite3.Error):  # Someone else has it open, and keeps the log's files in place.
            self.execute("PRAGMA busy_timeout = 0")
            self.execute("PRAGMA journal_mode = DELETE")

    def exists(self, schema: str, name: str) -> bool:
        sql = "SELECT 1 FROM pragma_table_info(?) UNION ALL SELECT 1 FROM pragma_index_info(?)"
        return bool(self.execute(sql, name, name))

    def describe(self, tables: Sequence[TableIdentity]) -> dict[TableIdentity, set[str]]:
        return {table: set(self._column_names(table.name)) for table in tables if self._has_key(table)}

    def require(self, table: TableIdentity) -> None:
        if not self._has_key(table):
            raise RowsRefused(f"Table {table.name} has been dropped.")

    def ensure_schema(self, schema: str) -> None:
        """There is only one."""

    def create_index(self, table: TableIdentity, name: str, column: str) -> None:
        self.run(f"CREATE INDEX IF NOT EXISTS {name} ON {quote(table.name)} ({quote(column)})")

    def views_of(self, table: TableIdentity, column: str) -> list[str]:
        return []  # SQLite's views do not depend on types.

    def retype(self, table: TableIdentity, column: str, old_kind: str, new_kind: str) -> None:
        # SQLite cannot alter a type, so the table is made again, with the user's indexes and triggers.
        sql = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type <> 'table'"
        definition, *dependents = self.column(sql, table.name)
        old = re.escape(f"{quote(column)} {self.types[old_kind]}")
        definition, count = re.subn(f"{old}(?=[,)])", f"{quote(column)} {self.types[new_kind]}", definition)
        if count != 1:
            raise RowsRefused(f"Someone else has redefined the column in {self.label}.")
        names = (name.replace('"', '""') for name in self._column_names(table.name) if name != column)
        others = ", ".join(f'"{name}"' for name in names)
        self.run(f"ALTER TABLE {quote(table.name)} RENAME TO _airtable_retyped")
        self.run(definition)
        self.run(f"INSERT INTO {quote(table.name)} ({others}) SELECT {others} FROM _airtable_retyped")
        self.run("DROP TABLE _airtable_retyped")
        for dependent in dependents:
            self.run(dependent)

    def comment(self, table: TableIdentity, column: str | None, text: str | None) -> None:
        """SQLite has no comments."""

    def can_hold(self, value: Any) -> bool:
        return True

    def escaped(self, value: Any) -> str:
        return as_json(value)

    def compact(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        with self._plain_errors():
            self.execute("VACUUM")
            ((blocked, _, _),) = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if blocked:
            raise DestinationError(
                f"The values are erased from the tables, but a reader keeps them in the log file of "
                f"{self.label}. End the other program's transaction, and purge again."
            )

    def close(self) -> None:
        self._connection.close()

    def _has_key(self, table: TableIdentity) -> bool:
        if table.name not in self._schema_rows:
            newest = next(reversed(self._schema_rows.values()), 0)
            self._schema_rows.update(
                self.execute("SELECT name, rowid FROM sqlite_master WHERE rowid > ?", newest)
            )
        sql = "SELECT 1 FROM sqlite_master WHERE name = ? AND instr(sql, ?)"
        if self.execute(
            f"{sql} AND rowid = ?", table.name, table.key_name, self._schema_rows.get(table.name)
        ):
            return True
        self._schema_rows.clear()
        return bool(self.execute(sql, table.name, table.key_name))

    def _column_names(self, table: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_info(?)", table)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            problem = f"Can't use {self.label}: {error}."
            code = _code(error)
            if code.startswith(_UNUSABLE_FILE):
                raise SettingsError(
                    f"{problem} Check the path and its permissions. An absolute one takes four slashes."
                ) from None
            remedy = "Fix that"
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                remedy = "The disk may be full: free some space"
            elif code.startswith("SQLITE_BUSY"):
                remedy = "End the other program's transaction"
            raise DestinationError(f"{problem} {remedy}, and run it again. Nothing is lost.") from None


class _FileLock:
    """The `WriterLock` of a SQLite file. It ends with its process."""

    def __init__(self, database: Sqlite, path: Path, capture: str) -> None:
        self._database = database
        self._path = path
        self._file = path.stat()
        self._lock = FileLock(f"{path}.{stable_number(capture) % 16**8:08x}.lock", thread_local=False)

    def acquire(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        self._database.begin_writing()
        return True

    def writing(self, number: int) -> AbstractContextManager[None]:
        if not self._is_same_file():
            raise DatabaseReplaced(f"{self._database.label} has been deleted or replaced.")
        return self._database.transaction()

    def has_stored(self, number: int) -> bool:
        return False

    def renew(self) -> None:
        """The system knows whether the process is alive."""

    def release(self) -> None:
        if self._lock.is_locked and self._is_same_file():
            self._database.end_writing()
        self._lock.release()

    def _is_same_file(self) -> bool:
        return self._path.exists() and os.path.samestat(self._file, self._path.stat())


def _code(error: Exception) -> str:
    """SQLite's name for an error, such as SQLITE_FULL."""
    return getattr(error, "sqlite_errorname", None) or "SQLITE_ERROR"
