"""A connection to PostgreSQL that suits a far server, a pooler and an unreliable network.

Statements are queued, and leave together when a result is needed. They are sent as plain text, so nothing is
prepared and the session keeps no state.
"""

import os
import secrets
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.sql import Literal
from psycopg.types.string import TextLoader

from .database import Row

PATIENCE = 20.0
"""Seconds without an answer, after which the server is asked whether it is still at work."""

_QUEUE_CHARACTERS = 1_000_000
_TYPES_READ_AS_TEXT = ("jsonb", "date", "timestamptz", "numeric")


class PostgresConnection:
    """One connection after another, to the same server."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._connection: psycopg.Connection[Row] | None = None
        self._queue: list[str] = []
        self._queued_characters = 0
        self._sender = ThreadPoolExecutor(1, "airtable database")
        self._earlier: Future[list[Row]] | None = None
        self._tag = f"/* {secrets.token_hex(8)} */"

    @property
    def is_lost(self) -> bool:
        """Whether there is no working connection now."""
        return self._connection is None or self._connection.closed

    def ensure_connected(self) -> None:
        """Connects if need be. It must not be called within a transaction, whose start would be lost."""
        if self.is_lost:
            self._connection = self._connect()

    def queue(self, sql: str, *parameters: Any) -> None:
        """Adds a statement to those that leave next."""
        if parameters:
            sql = _bind(sql, parameters)
        self._queue.append(sql)
        self._queued_characters += len(sql)

    def queue_or_send(self, sql: str, *parameters: Any) -> None:
        """Adds a statement. A long queue leaves at once, so that the server works while more is prepared."""
        self.queue(sql, *parameters)
        if self._queued_characters > _QUEUE_CHARACTERS:
            self._wait_for_earlier()
            self._earlier = self._sender.submit(self._execute, self._take_queue())

    def send(self) -> list[Row]:
        """Runs the queued statements in one round trip, and returns the rows of the last."""
        sql = self._take_queue()
        self._wait_for_earlier()
        return self._execute(sql)

    def discard(self) -> None:
        """Drops the statements that have not left, and waits for those that have."""
        self._take_queue()
        with suppress(psycopg.Error):
            self._wait_for_earlier()

    def close(self) -> None:
        """Ends the connection."""
        if self._connection:
            self._connection.close()

    def _take_queue(self) -> str:
        sql = self._tag + ";\n".join(self._queue)
        self._queue.clear()
        self._queued_characters = 0
        return sql

    def _wait_for_earlier(self) -> None:
        """Raises the failure of the statements that left without being waited for."""
        earlier = self._earlier
        self._earlier = None
        if earlier:
            earlier.result()

    def _execute(self, sql: str) -> list[Row]:
        connection = self._connection
        assert connection is not None
        answered = threading.Event()
        threading.Thread(target=self._watch, args=(connection, answered), daemon=True).start()
        try:
            cursor = connection.execute(sql)
        finally:
            answered.set()
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def _connect(self) -> psycopg.Connection[Row]:
        connection = psycopg.connect(**self._settings, autocommit=True, cursor_factory=psycopg.ClientCursor)
        for name in _TYPES_READ_AS_TEXT:
            connection.adapters.register_loader(name, TextLoader)
        return connection

    def _watch(self, connection: psycopg.Connection[Row], answered: threading.Event) -> None:
        """Cuts a frozen connection. No time limit could tell that from the rewrite of a large table."""
        while not answered.wait(PATIENCE):
            if not self._server_is_at_work() and not answered.is_set():
                _cut(connection)
                return

    def _server_is_at_work(self) -> bool:
        sql = (
            "SELECT 1 FROM pg_stat_activity WHERE starts_with(query, %s) AND state = 'active' "
            "AND wait_event_type IS DISTINCT FROM 'Client'"
        )
        with suppress(psycopg.Error), self._connect() as probe:
            timer = threading.Timer(PATIENCE / 2, _cut, [probe])
            timer.start()
            try:
                return probe.execute(sql, [self._tag]).fetchone() is not None
            finally:
                timer.cancel()
        return False


def _bind(sql: str, parameters: Sequence[Any]) -> str:
    """The driver's own binding takes several times as long for the thousands of ids in a batch."""
    first, *pieces = sql.split("?")
    parts = [first]
    for value, piece in zip(parameters, pieces, strict=True):
        parts.append(_literal(value))
        parts.append(piece)
    return "".join(parts)


def _literal(value: Any) -> str:
    """An E string reads the same under every server setting, and the client's encoding is always UTF-8."""
    if type(value) is str and "\x00" not in value:
        return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
    return str(value) if type(value) is int else Literal(value).as_string()


def _cut(connection: psycopg.Connection[Row]) -> None:
    """Makes the call that waits on a connection fail."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as copy:
        copy.shutdown(socket.SHUT_RDWR)
