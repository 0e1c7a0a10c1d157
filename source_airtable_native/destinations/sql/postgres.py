"""PostgreSQL's dialect, and what its errors mean."""

import codecs
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import orjson
import psycopg
from psycopg import errors

from ...errors import DestinationError, SettingsError
from ..errors import DatabaseUnavailable, RowsRefused, TableBusy
from ..tabular.values import as_ascii_json, as_json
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
from .lease import Lease
from .postgres_connection import PostgresConnection
from .postgres_url import connection_settings

# The classes of SQLSTATE that concern the connection or the server, rather than one table.
_SERVER_ERRORS = ("08", "25", "28", "3D", "53", "57", "58")
_OUTAGES = ("08", "25006", "25P03", "53300", "57P")
_WAITED_IN_VAIN = (errors.DeadlockDetected, errors.LockNotAvailable, errors.QueryCanceled)
_LOGIN_REFUSALS = ("authentication", "no password", "does not exist", "no such database")

# This is shorter than `deadlock_timeout` usually is, so in a deadlock it is never the other side that fails.
_WAIT_FOR_ROWS = "SET LOCAL lock_timeout = '700ms'"
# Every other query of a table queues behind a statement that waits to alter it.
_WAIT_FOR_TABLE = "SET LOCAL lock_timeout = '50ms'"
_FORMATS = "SET LOCAL datestyle = 'ISO'; SET LOCAL timezone = 'UTC'; SET LOCAL extra_float_digits = 3"
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_FORMATS}"
# The server must end the transaction of a writer that has vanished, since it holds the lease's row.
_BEGIN_WRITING = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_FORMATS}; {_WAIT_FOR_ROWS}; "
    "SET LOCAL idle_in_transaction_session_timeout = '20s'"
)

_ROWS_PER_STATEMENT = 5000
_UNICODE_ENCODINGS = ("UTF8", "SQL_ASCII")  # The second stores whatever bytes it is given.


class Postgres(Database):
    """A connection to a PostgreSQL server."""

    types: ClassVar = {
        "text": "TEXT",
        "decimal": "NUMERIC",
        "number": "DOUBLE PRECISION",
        "integer": "BIGINT",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "datetime": "TIMESTAMPTZ",
        "json": "JSONB",
    }
    byte_order = 'COLLATE "C"'
    locks_by_file = False
    driver_error = psycopg.Error

    def __init__(self, url: str, home: str | None, capture: str | None) -> None:
        """Without a `home`, it is where the capture has been before, else the default schema."""
        settings = connection_settings(url)
        self.label = f"PostgreSQL database {settings.get('dbname', '')}".strip()
        self._password = str(settings.get("password") or "")
        self._connection = PostgresConnection(settings)
        self._names_by_schema: dict[str, set[str]] = {}
        self._known_schemas: set[str] = set()
        self._cursor_numbers = itertools.count()
        with self._plain_errors():
            self._connection.ensure_connected()
            sql = "SELECT current_setting('server_encoding'), coalesce(current_schema(), 'public')"
            ((encoding, default_schema),) = self.execute(sql)
            self._is_unicode = encoding in _UNICODE_ENCODINGS
            self._narrow_codec = _codec_of(encoding)
            self.home = home or self._find_home(capture, default_schema)

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[None]:
        self._names_by_schema.clear()
        self._known_schemas.clear()
        with self._plain_errors(), self._undone_by("ROLLBACK"):
            self._connection.ensure_connected()
            self.run(_BEGIN_READING if read_only else _BEGIN_WRITING)
            yield
            self.execute("COMMIT")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.execute("SAVEPOINT part")
        try:
            with self._undone_by("ROLLBACK TO part; RELEASE part"):
                yield
                # A user's deferred constraint would otherwise fail at the commit, which all tables share.
                self.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; RELEASE part")
        except psycopg.Error as error:
            self._known_schemas.clear()
            if self._connection.is_lost:
                raise
            if isinstance(error, _WAITED_IN_VAIN):
                raise TableBusy(
                    f"Its table in {self.label} is busy: {self._cause(error)}. It is tried again. If this "
                    "lasts, end the transaction that holds the table."
                ) from None
            if (error.sqlstate or "").startswith(_SERVER_ERRORS):
                raise
            remedy = _remedy_for_settings(error) or "Fix that in the database."
            raise RowsRefused(f"{self.label} refuses its rows: {self._cause(error)}. {remedy}") from None

    def execute(self, sql: str, *parameters: Any) -> list[Row]:
        self._connection.queue(sql, *parameters)
        return self._connection.send()

    def run(self, sql: str, *parameters: Any) -> None:
        self._connection.queue_or_send(sql, *parameters)

    def run_many(self, sql: str, rows: list[Row]) -> None:
        for row in rows:
            self.run(sql, *row)

    def alter(self, sql: str, *parameters: Any) -> None:
        self.run(f"{_WAIT_FOR_TABLE}; {sql}; {_WAIT_FOR_ROWS}", *parameters)

    def stream(self, sql: str) -> Iterator[Row]:
        cursor = f"rows_{next(self._cursor_numbers)}"
        self.run(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}")
        while True:
            rows = self.execute(f"FETCH {_ROWS_PER_STATEMENT} FROM {cursor}")
            yield from rows
            if len(rows) < _ROWS_PER_STATEMENT:
                break
        self.run(f"CLOSE {cursor}")

    def upsert(
        self, table: str, kinds: Mapping[str, str], keys: int, rows: list[Row], *, spare_equal: bool = False
    ) -> None:
        # Many rows in one JSON array cost both sides far less than a statement for each.
        values = ", ".join(
            f"(item ->> {place})::{self.types[kind]}" for place, kind in enumerate(kinds.values())
        )
        sql = (
            f"INSERT INTO {table} AS stored ({column_list(kinds)}) "
            f"SELECT {values} FROM jsonb_array_elements(?) AS item "
            + on_conflict("stored", list(kinds), keys, "IS DISTINCT FROM" if spare_equal else None)
        )
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            self.run(sql, as_json(rows[start : start + _ROWS_PER_STATEMENT]))

    def writer_lock(self, capture: str) -> Lease:
        return Lease(self, capture)

    def lock_format(self, capture: str) -> bool:
        self.run("SET LOCAL lock_timeout = '30s'")
        self.run(f"SELECT pg_advisory_xact_lock({stable_number(self.home)}); {_WAIT_FOR_ROWS}")
        self._names_by_schema.clear()
        return bool(self.column("SELECT pg_try_advisory_xact_lock(?)", stable_number(self.home, capture))[0])

    def exists(self, schema: str, name: str) -> bool:
        if schema not in self._names_by_schema:
            sql = "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace(?)"
            self._names_by_schema[schema] = set(self.column(sql, quote(schema)))
        return name in self._names_by_schema[schema]

    def describe(self, tables: Sequence[TableIdentity]) -> dict[TableIdentity, set[str]]:
        sql = (
            "SELECT nspname, relname, conname, array_agg(attname::text) FROM pg_constraint "
            "JOIN pg_class ON pg_class.oid = conrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace "
            "JOIN pg_attribute ON attrelid = conrelid AND NOT attisdropped "
            f"WHERE conname IN ({placeholders(tables)}) GROUP BY 1, 2, 3"
        )
        rows = self.execute(sql, *(table.key_name for table in tables)) if tables else []
        return {TableIdentity(schema, name, key): set(columns) for schema, name, key, columns in rows}

    def require(self, table: TableIdentity) -> None:
        sql = "SELECT 1 / count(*) FROM pg_constraint WHERE conrelid = to_regclass(?) AND conname = ?"
        self.run(sql, quote(table.schema, table.name), table.key_name)

    def ensure_schema(self, schema: str) -> None:
        if schema in self._known_schemas:
            return
        # IF NOT EXISTS would need the right to create schemas even when this one is there.
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema):
            self.run(f"CREATE SCHEMA {quote(schema)}")
        self._known_schemas.add(schema)

    def create_index(self, table: TableIdentity, name: str, column: str) -> None:
        self.alter(
            f"CREATE INDEX IF NOT EXISTS {name} ON {quote(table.schema, table.name)} ({quote(column)})"
        )

    def views_of(self, table: TableIdentity, column: str) -> list[str]:
        sql = (
            "SELECT DISTINCT ev_class::regclass::text FROM pg_depend "
            "JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid "
            "JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid "
            "WHERE refobjid = to_regclass(?) AND attname = ? ORDER BY 1"
        )
        return self.column(sql, quote(table.schema, table.name), column)

    def retype(self, table: TableIdentity, column: str, old_kind: str, new_kind: str) -> None:
        name = quote(table.schema, table.name)
        self.alter(f"ALTER TABLE {name} ALTER COLUMN {quote(column)} TYPE {self.types[new_kind]} USING NULL")

    def comment(self, table: TableIdentity, column: str | None, text: str | None) -> None:
        if column:
            self.alter(f"COMMENT ON COLUMN {quote(table.schema, table.name, column)} IS ?", text)
        else:
            self.alter(f"COMMENT ON TABLE {quote(table.schema, table.name)} IS ?", text)

    def can_hold(self, value: Any) -> bool:
        if type(value) is str:
            return "\x00" not in value and (self._is_unicode or self._can_encode(value))
        if type(value) not in (list, dict):
            return True
        content = orjson.dumps(value)
        return b"\\u0000" not in content and (self._is_unicode or self._can_encode(content.decode()))

    def escaped(self, value: Any) -> str:
        return as_json(value) if self._is_unicode else as_ascii_json(value)

    def compact(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        for table, placeholder in tables.items():
            with self.transaction():
                # The planner's statistics hold sample values, and analyzing an empty table keeps them.
                needs_row = placeholder and not self.execute(f"SELECT 1 FROM {table} LIMIT 1")
                if needs_row:
                    values = list(placeholder.values())
                    self.execute(
                        f"INSERT INTO {table} ({column_list(placeholder)}) VALUES ({placeholders(values)})",
                        *values,
                    )
                self.execute(f"ANALYZE {table}")
                if needs_row:
                    self.execute(f"DELETE FROM {table}")
            with self._plain_errors():
                self.execute(f"VACUUM FULL {table}")

    def close(self) -> None:
        self._connection.close()

    def _can_encode(self, text: str) -> bool:
        return text.encode(self._narrow_codec, errors="ignore").decode(self._narrow_codec) == text

    def _find_home(self, capture: str | None, default: str) -> str:
        sql = "SELECT table_schema FROM information_schema.tables WHERE table_name = '_airtable_captures'"
        homes: list[str] = [schema for schema in sorted(self.column(sql)) if self._holds(schema, capture)]
        if not homes or default in homes:
            return default
        if len(homes) > 1:
            raise SettingsError(
                f"{self.label} holds several copies. Choose with --schema: {', '.join(homes)}."
            )
        return homes[0]

    def _holds(self, schema: str, capture: str | None) -> bool:
        sql = f"SELECT 1 FROM {quote(schema, '_airtable_captures')} WHERE capture = ?"
        return not capture or bool(self.execute(sql, capture))

    @contextmanager
    def _undone_by(self, sql: str) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._connection.discard()
            if not self._connection.is_lost:
                with suppress(psycopg.OperationalError):  # The first failure says more.
                    self.execute(sql)
            raise

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            problem = f"Can't use {self.label}: {self._cause(error)}."
            if remedy := _remedy_for_settings(error):
                raise SettingsError(f"{problem} {remedy}") from None
            remedy = "Fix that" if error.sqlstate else "Check that the server runs and can be reached"
            if isinstance(error, errors.DiskFull):
                remedy = "Free some space on the server"
            remedy += ", and run it again. Nothing is lost."
            if self._connection.is_lost or (error.sqlstate or "").startswith(_OUTAGES):
                self._connection.close()  # After a failover, only a new connection reaches the new primary.
                raise DatabaseUnavailable(problem, remedy) from None
            if isinstance(error, _WAITED_IN_VAIN):
                raise DatabaseUnavailable(problem, remedy) from None
            raise DestinationError(f"{problem} {remedy}") from None

    def _cause(self, error: psycopg.Error) -> str:
        """The error's first line. The later ones can quote a row."""
        cause = " ".join(str(error).partition("\n")[0].split())
        return cause.replace(self._password, "***") if self._password else cause


def _remedy_for_settings(error: psycopg.Error) -> str | None:
    """What the user must change, if trying again cannot help."""
    if isinstance(error, errors.InsufficientPrivilege):
        return "Grant the right, or give --schema one that the user owns."
    if isinstance(error, errors.ProgramLimitExceeded | errors.TooManyColumns):
        return "Capture fewer fields, with fields or exclude_fields."
    if not error.sqlstate and any(words in str(error) for words in _LOGIN_REFUSALS):
        return "Check the URL's user, password and database."
    return None


def _codec_of(encoding: str) -> str:
    """Python's name for a server's encoding. Every encoding holds ASCII."""
    try:
        return codecs.lookup(encoding.replace("WIN", "cp").replace("KOI8", "koi8_")).name
    except LookupError:
        return "ascii"
