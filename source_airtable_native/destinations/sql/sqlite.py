"""SQLite, through the standard library."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from ...errors import DestinationError, SettingsError
from .database import Database, NoDatabase, Row, RowsRefused, stable_number

_UNUSABLE_FILE = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_ONE_STATEMENT = ("SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_TOOBIG", "SQLITE_MISMATCH", "SQLITE_RANGE")


class Sqlite(Database):
    """A SQLite file."""

    # "JSON TEXT" keeps SQLite from turning the JSON text 12.5 into a number.
    types: ClassVar = {
        "text": "TEXT",
        "number": "REAL",
        "integer": "INTEGER",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "datetime": "DATETIME",
        "json": "JSON TEXT",
    }
    holds_nul = True
    driver_error = sqlite3.Error

    def __init__(self, path: Path, *, create: bool) -> None:
        self.label = str(path)
        self.home = "main"
        self._schema_rows: dict[str, int] = {}
        """The rowid of each table in sqlite_master, which has no index."""
        self._path = path.resolve()
        self._open = ExitStack()
        if not create and not path.exists():
            raise NoDatabase(f"There is no {path}. Run `sync` first, or give its URL with --from.")
        with self._plain_errors():
            self._connection = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._open.enter_context(closing(self._connection))
            if create:
                # Readers and the writer do not block each other, and a crash leaves whole transactions.
                for setting in ("journal_mode = WAL", "synchronous = NORMAL", "cache_size = -65536"):
                    self.execute(f"PRAGMA {setting}")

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

    def stream(self, sql: str) -> Iterator[Row]:
        return self._connection.execute(sql)

    def execute_many(self, sql: str, rows: list[Row]) -> None:
        self._connection.executemany(sql, rows)

    def try_lock(self, capture: str) -> bool:
        try:
            lock = FileLock(f"{self._path}.{stable_number(capture) % 16**8:08x}.lock", thread_local=False)
            self._open.enter_context(lock.acquire(blocking=False))
        except Timeout:
            return False
        return True

    def exists(self, schema: str, name: str) -> bool:
        sql = "SELECT 1 FROM pragma_table_info(?) UNION ALL SELECT 1 FROM pragma_index_info(?)"
        return bool(self.execute(sql, name, name))

    def has_key(self, schema: str, name: str, key_name: str) -> bool:
        if name not in self._schema_rows:
            newest = next(reversed(self._schema_rows.values()), 0)
            self._schema_rows.update(
                self.execute("SELECT name, rowid FROM sqlite_master WHERE rowid > ?", newest)
            )
        sql = "SELECT 1 FROM sqlite_master WHERE name = ? AND instr(sql, ?)"
        if self.execute(f"{sql} AND rowid = ?", name, key_name, self._schema_rows.get(name)):
            return True
        self._schema_rows.clear()
        return bool(self.execute(sql, name, key_name))

    def column_names(self, schema: str, name: str) -> set[str]:
        return set(self.column("SELECT name FROM pragma_table_info(?)", name))

    def ensure_schema(self, schema: str) -> None:
        """There is only one."""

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
        self._open.close()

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


def _code(error: Exception) -> str:
    """SQLite's name for an error, such as SQLITE_FULL."""
    return getattr(error, "sqlite_errorname", None) or "SQLITE_ERROR"
