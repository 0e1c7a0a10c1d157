"""PostgreSQL, through psycopg."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from ..errors import DestinationError, SettingsError
from .database import Database, Row, listed, marks, number_for, quote

_BAD_URL = (
    "The PostgreSQL URL is malformed. Write postgresql://user:password@host:port/database, and "
    "percent-encode any @ : / ? # % or space in the password. Options follow a ?, and are joined by &."
)
_FREE_TEXT = ("password", "sslpassword", "options", "passfile", "sslcert", "sslkey", "sslrootcert")


class Postgres(Database):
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
            return bool(self.execute("SELECT pg_try_advisory_lock(?)", number_for(self.home, capture))[0][0])

    def exists(self, schema: str, name: str) -> bool:
        return bool(self.execute("SELECT to_regclass(?) IS NOT NULL", quote(schema, name))[0][0])

    def has_key(self, schema: str, name: str, key_name: str) -> bool:
        sql = "SELECT 1 FROM pg_constraint WHERE conrelid = to_regclass(?) AND conname = ?"
        return bool(self.execute(sql, quote(schema, name), key_name))

    def column_names(self, schema: str, name: str) -> set[str]:
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND NOT attisdropped"
        return {row[0] for row in self.execute(sql, quote(schema, name))}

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
                        f"INSERT INTO {table} ({listed(placeholder)}) VALUES ({marks(values)})", *values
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
        homes = [
            schema
            for (schema,) in sorted(self.execute(sql))
            if not capture
            or self.execute(f"SELECT 1 FROM {quote(schema, '_airtable_captures')} WHERE capture = ?", capture)
        ]
        default = str(self.execute("SELECT coalesce(current_schema(), 'public')")[0][0])
        if len(homes) > 1 and default not in homes:
            raise SettingsError(
                f"{self.label} holds several copies. Choose with --schema: {', '.join(homes)}."
            )
        return str(homes[0]) if homes and default not in homes else default

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join(str(error).partition("\n")[0].split())
            cause = cause.replace(self._password, "***") if self._password else cause
            problem = f"Can't use {self.label}: {cause}."
            refused = any(words in cause for words in ("authentication", "no password", "does not exist"))
            if isinstance(error, psycopg.errors.InsufficientPrivilege):
                raise SettingsError(
                    f"{problem} Grant the right, or give --schema one that the user owns."
                ) from None
            if isinstance(error, psycopg.errors.ProgramLimitExceeded | psycopg.errors.TooManyColumns):
                raise SettingsError(
                    f"{problem} Capture fewer fields, with fields or exclude_fields."
                ) from None
            if refused and not error.sqlstate:
                raise SettingsError(f"{problem} Check the URL's user, password and database.") from None
            remedy = "Mend that" if error.sqlstate else "Check that the server runs and can be reached"
            if isinstance(error, psycopg.errors.DiskFull):
                remedy = "Free some space on the server"
            raise DestinationError(f"{problem} {remedy}, and run it again. Nothing is lost.") from None


def _settings(url: str) -> dict[str, Any]:
    # The driver's own messages would quote a password that it mistook for the host or the port.
    user, _, _ = url.partition("://")[2].partition("?")[0].rpartition("@")
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise SettingsError(_BAD_URL) from None
    if (
        "@" in f"{user}{settings.get('host')}"
        or "/" in user
        or any(re.search(r"[=&]", str(value)) for key, value in settings.items() if key not in _FREE_TEXT)
        or ":" in f"{settings.get('user')}{settings.get('dbname')}"
        or "@" in str(settings.get("dbname"))
        or str(settings.get("port", "")).strip("0123456789,")
    ):
        raise SettingsError(_BAD_URL)
    return {
        "connect_timeout": 15,
        "application_name": "source-airtable-native",
        **settings,
        "client_encoding": "utf8",
    }
