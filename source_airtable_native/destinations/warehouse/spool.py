"""Holds documents on the disk until they are loaded, because a load may have only one row for a record."""

import sqlite3
from collections import Counter
from collections.abc import Iterator

import orjson

from ...airtable.responses import Json
from ...engine.state.commits import Commit
from ..tabular.findings import row_ids

_ROWS_AT_ONCE = 1000

Spooled = tuple[str, str, str | None, Json | None]
"""A record's row id, its ledger key, its digest or None if it is deleted, and its last whole document."""


class Spool:
    """The last state of each record that has changed."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        """How many documents have been added, by resource id."""
        # Without a path, SQLite uses a temporary file that no other process can open.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute(
            "CREATE TABLE spool (resource, id, key, digest, document, PRIMARY KEY (resource, id))"
        )

    def add(self, commit: Commit) -> None:
        """Adds a commit's documents. A tombstone leaves the record's last document, for a soft delete."""
        resource = str(commit.change.resource_id)
        rows = []
        for (key, row_id), document in zip(row_ids(commit).items(), commit.documents, strict=True):
            digest = commit.change.digests[key]
            rows.append((resource, row_id, key, digest, orjson.dumps(document) if digest else None))
        self.counts[resource] += len(rows)
        self._database.executemany(
            "INSERT INTO spool VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET key = excluded.key, "
            "digest = excluded.digest, document = coalesce(excluded.document, document)",
            rows,
        )

    def records(self, resource: str) -> Iterator[list[Spooled]]:
        """One binding's records, some at a time."""
        sql = "SELECT id, key, digest, document FROM spool WHERE resource = ?"
        cursor = self._database.execute(sql, (resource,))
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            yield [
                (id, key, digest, document and orjson.loads(document)) for id, key, digest, document in rows
            ]

    def ids(self, resource: str) -> set[str]:
        """The ids of one binding's records."""
        return {
            row_id
            for (row_id,) in self._database.execute("SELECT id FROM spool WHERE resource = ?", (resource,))
        }

    def deleted_without_document(self, resource: str) -> list[str]:
        """The ids of the deleted records whose last values only the destination has."""
        sql = "SELECT id FROM spool WHERE resource = ? AND document IS NULL"
        return [row_id for (row_id,) in self._database.execute(sql, (resource,))]

    def clear(self) -> None:
        """Forgets everything."""
        self._database.execute("DELETE FROM spool")
        self.counts.clear()

    def close(self) -> None:
        """Removes the file."""
        self._database.close()
