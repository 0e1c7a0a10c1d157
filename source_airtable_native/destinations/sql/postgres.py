"""PostgreSQL, through psycopg."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from ...errors import DestinationError, SettingsError
from .database import Database, Row, RowsRefused, TableBusy, column_list, placeholders, quote, stable_number

_BAD_URL = (
    "The PostgreSQL URL is malformed. Write postgresql://user:password@host:port/database, and "
    "percent-encode any @ : / ? # % or space in the password. Options follow a ?, and are joined by &."
)
_FREE_TEXT = ("password", "sslpassword", "options", "passfile", "sslcert", "sslkey", "sslrootcert")


# The classes of SQLSTATE that concern the connection or the server, rather than one table.
_SERVER_ERRORS = ("08", "25", "28", "3D", "53", "57", "58", "XX")
_WAITED_IN_VAIN = (
    psycopg.errors.DeadlockDetected,
    psycopg.errors.LockNotAvailable,
    psycopg.errors.QueryCanceled,
)
_LONGEST_LOCK_WAIT = "2s"
_LOGIN_REFUSALS = ("authentication", "no password", "does not exist")


class Postgres(Database):
    """A connection to a PostgreSQL server."""

    types: ClassVar = {
        "text": "TEXT",
        "number": "DOUBLE PRECISION",
        "integer": "BIGINT",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "datetime": "TIMESTAMPTZ",
        "json": "JSONB",
    }
    holds_nul = False
    driver_error = psycopg.Error

    def __init__(self, url: str, home: str | None, capture: str | None) -> None:
        """Without a `home`, it is where the capture has been before, else the default schema."""
        settings = _settings(url)
        self._password = str(settings.get("password") or "")
        self.label = f"PostgreSQL database {settings.get('dbname', '')}".strip()
        with self._plain_errors():
            self._connection = psycopg.connect(**settings, autocommit=True)
            self._connection.adapters.register_loader("jsonb", TextLoader)
            self.home = home or self._find_home(capture)

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[None]:
        with self._plain_errors(), self._connection.transaction():
            if read_only:
                self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        try:
            with self._connection.transaction():
                self.execute(f"SET LOCAL lock_timeout = '{_LONGEST_LOCK_WAIT}'")
                yield
                # A user's deferred constraint would otherwise fail at the commit, which all tables share.
                self.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
        except _WAITED_IN_VAIN as error:
            raise TableBusy(
                f"Its table in {self.label} is busy: {self._cause(error)}. It is tried again. If this lasts, "
                "end the transaction that holds the table."
            ) from None
        except psycopg.Error as error:
            if self._connection.broken or (error.sqlstate or "").startswith(_SERVER_ERRORS):
                raise
            remedy = _remedy_for_settings(error) or "Fix that in the database."
            raise RowsRefused(f"{self.label} refuses its rows: {self._cause(error)}. {remedy}") from None

    def execute(self, sql: str, *parameters: Any) -> list[Row]:
        # Not prepared: a plan made while a table was small would go on scanning it whole.
        cursor = self._connection.execute(sql.replace("?", "%s"), parameters, prepare=False)
        return list(cursor.fetchall()) if cursor.description else []

    def stream(self, sql: str) -> Iterator[Row]:
        with self._connection.cursor("stream") as cursor:
            cursor.itersize = 5000
            yield from cursor.execute(sql)

    def execute_many(self, sql: str, rows: list[Row]) -> None:
        if rows:
            self._connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def try_lock(self, capture: str) -> bool:
        with self._plain_errors():
            return bool(
                self.execute("SELECT pg_try_advisory_lock(?)", stable_number(self.home, capture))[0][0]
            )

    def exists(self, schema: str, name: str) -> bool:
        return bool(self.execute("SELECT to_regclass(?) IS NOT NULL", quote(schema, name))[0][0])

    def has_key(self, schema: str, name: str, key_name: str) -> bool:
        sql = "SELECT 1 FROM pg_constraint WHERE conrelid = to_regclass(?) AND conname = ?"
        return bool(self.execute(sql, quote(schema, name), key_name))

    def column_names(self, schema: str, name: str) -> set[str]:
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND NOT attisdropped"
        return set(self.column(sql, quote(schema, name)))

    def ensure_schema(self, schema: str) -> None:
        # IF NOT EXISTS would need the right to create schemas even when this one is there.
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema):
            self.execute(f"CREATE SCHEMA {quote(schema)}")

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

    def _find_home(self, capture: str | None) -> str:
        sql = "SELECT table_schema FROM information_schema.tables WHERE table_name = '_airtable_captures'"
        homes: list[str] = [schema for schema in sorted(self.column(sql)) if self._holds(schema, capture)]
        default: str = self.column("SELECT coalesce(current_schema(), 'public')")[0]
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
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            problem = f"Can't use {self.label}: {self._cause(error)}."
            if remedy := _remedy_for_settings(error):
                raise SettingsError(f"{problem} {remedy}") from None
            remedy = "Fix that" if error.sqlstate else "Check that the server runs and can be reached"
            if isinstance(error, psycopg.errors.DiskFull):
                remedy = "Free some space on the server"
            raise DestinationError(f"{problem} {remedy}, and run it again. Nothing is lost.") from None

    def _cause(self, error: psycopg.Error) -> str:
        """The error's first line. The later ones can quote a row."""
        cause = " ".join(str(error).partition("\n")[0].split())
        return cause.replace(self._password, "***") if self._password else cause


def _remedy_for_settings(error: psycopg.Error) -> str | None:
    """What the user must change, if trying again cannot help."""
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return "Grant the right, or give --schema one that the user owns."
    if isinstance(error, psycopg.errors.ProgramLimitExceeded | psycopg.errors.TooManyColumns):
        return "Capture fewer fields, with fields or exclude_fields."
    if not error.sqlstate and any(words in str(error) for words in _LOGIN_REFUSALS):
        return "Check the URL's user, password and database."
    return None


def _settings(url: str) -> dict[str, Any]:
    """The URL as the driver's settings. The driver's own messages would quote a misplaced password."""
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise SettingsError(_BAD_URL) from None
    if _has_misplaced_password(url, settings):
        raise SettingsError(_BAD_URL)
    return {
        "connect_timeout": 15,
        "application_name": "source-airtable-native",
        **settings,
        "client_encoding": "utf8",
    }


def _has_misplaced_password(url: str, settings: Mapping[str, Any]) -> bool:
    """Whether a part of the URL holds characters that show it was cut in the wrong place."""
    user_and_password = url.partition("://")[2].partition("?")[0].rpartition("@")[0]
    if re.search("[@/]", user_and_password):
        return True
    forbidden = {"host": "[=&@]", "port": "[^0-9,]", "user": "[=&:]", "dbname": "[=&:@]"}
    return any(
        re.search(forbidden.get(key, "[=&]"), str(value))
        for key, value in settings.items()
        if key not in _FREE_TEXT
    )
