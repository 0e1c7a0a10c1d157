"""SQLite, through the standard library."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from ..errors import DestinationError, SettingsError
from .database import Database, Row, number_for


class Sqlite(Database):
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

    def __init__(self, path: Path, *, create: bool) -> None:
        self.label, self.home = str(path), "main"
        self._path = path.resolve()
        self._open = ExitStack()
        if not create and not path.exists():
            raise SettingsError(f"There is no {path}. Run `sync` first, or give its URL with --from.")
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

    def execute(self, sql: str, *parameters: Any) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        return self._connection.execute(sql)

    def execute_many(self, sql: str, rows: list[Row]) -> None:
        self._connection.executemany(sql, rows)

    def try_lock(self, capture: str) -> bool:
        try:
            lock = FileLock(f"{self._path}.{number_for(capture) % 16**8:08x}.lock", thread_local=False)
            self._open.enter_context(lock.acquire(blocking=False))
        except Timeout:
            return False
        return True

    def exists(self, schema: str, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", name))

    def has_key(self, schema: str, name: str, key_name: str) -> bool:
        return bool(
            self.execute("SELECT 1 FROM sqlite_master WHERE name = ? AND instr(sql, ?)", name, key_name)
        )

    def column_names(self, schema: str, name: str) -> set[str]:
        return {row[0] for row in self.execute("SELECT name FROM pragma_table_info(?)", name)}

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
            problem, code = f"Can't use {self.label}: {error}.", getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise SettingsError(
                    f"{problem} Check the path and its permissions. An absolute one takes four slashes."
                ) from None
            remedy = "Mend that"
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                remedy = "The disk may be full: free some space"
            elif code.startswith("SQLITE_BUSY"):
                remedy = "End the other program's transaction"
            raise DestinationError(f"{problem} {remedy}, and run it again. Nothing is lost.") from None
