"""One writer at a time on PostgreSQL. It is a row, because a pooler does not keep a session's locks."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...errors import ConnectorError
from ..errors import DatabaseReplaced, TableBusy
from .database import Database
from .formats import bookkeeping_table

log = logging.getLogger(__name__)

LIFETIME = 12.0
"""Seconds after its last renewal at which a writer counts as dead."""

_LONGEST_WAIT = 30.0
_PAUSE = 0.25


class Lease:
    """The `WriterLock` of a PostgreSQL database. Its times are the server's."""

    def __init__(self, database: Database, capture: str) -> None:
        self._database = database
        self._table = bookkeeping_table(database, "writers")
        self._capture = capture
        self._holder = secrets.token_hex(8)
        self._renewal = (
            f"UPDATE {self._table} SET renewed_at = clock_timestamp() WHERE capture = ? AND holder = ?"
        )

    def acquire(self) -> bool:
        deadline = time.monotonic() + _LONGEST_WAIT
        first_seen = None
        while time.monotonic() < deadline:
            holder, renewed_at = self._try_to_take() or (None, None)
            if holder == self._holder:
                return True
            if first_seen and renewed_at not in (None, first_seen):
                return False
            if holder and not first_seen:
                log.info("Another `sync` has not let go of %s. Waiting to see if it is alive.", self._capture)
                first_seen = renewed_at
            time.sleep(_PAUSE)
        return False

    @contextmanager
    def writing(self, number: int) -> Iterator[None]:
        with self._database.transaction():
            # It divides by zero unless the row is ours, which needs no round trip. It also locks the row.
            self._database.run(
                f"WITH ours AS (UPDATE {self._table} SET writes = ? WHERE capture = ? AND holder = ? "
                "AND writes = ? RETURNING 1) SELECT 1 / count(*) FROM ours",
                *(number, self._capture, self._holder, number - 1),
            )
            yield
            self._database.run(self._renewal, self._capture, self._holder)

    def has_stored(self, number: int) -> bool:
        database = self._database
        writes = []
        with database.transaction():
            if database.exists(database.home, "_airtable_writers"):
                # The lock waits for a transaction of the lost connection that the server is still running.
                sql = f"SELECT writes FROM {self._table} WHERE capture = ? AND holder = ? FOR UPDATE"
                writes = database.column(sql, self._capture, self._holder)
        if writes not in ([number - 1], [number]):
            raise DatabaseReplaced(f"{database.label} has been restored, or written by another run.")
        return writes == [number]

    def renew(self) -> None:
        # The next write finds out whatever is wrong.
        with suppress(ConnectorError), self._database.transaction():
            self._database.run(self._renewal, self._capture, self._holder)

    def release(self) -> None:
        with suppress(ConnectorError), self._database.transaction():
            sql = f"DELETE FROM {self._table} WHERE capture = ? AND holder = ?"
            self._database.run(sql, self._capture, self._holder)

    def _try_to_take(self) -> tuple[str, str] | None:
        """Returns the lease's holder and last renewal, or None while a transaction has its row locked."""
        database = self._database
        with database.transaction(), suppress(TableBusy), database.savepoint():
            database.run(
                f"INSERT INTO {self._table} AS lease VALUES (?, ?, clock_timestamp(), 0) "
                "ON CONFLICT (capture) DO UPDATE "
                "SET holder = excluded.holder, renewed_at = excluded.renewed_at, writes = 0 "
                "WHERE abs(extract(epoch FROM excluded.renewed_at - lease.renewed_at)) > ?",
                *(self._capture, self._holder, LIFETIME),
            )
            sql = f"SELECT holder, renewed_at FROM {self._table} WHERE capture = ?"
            ((holder, renewed_at),) = database.execute(sql, self._capture)
            return holder, renewed_at
        return None
