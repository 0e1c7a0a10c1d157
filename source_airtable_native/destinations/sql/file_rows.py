"""Reads and writes `_airtable_files`."""

from collections.abc import Mapping

from ...airtable.responses import Json
from ...engine.state.files import FileChange
from ..tabular.file_rows import FILE_KINDS, file_rows, stored_files
from .database import Database
from .formats import bookkeeping_table


def load_files(database: Database, capture: str) -> Json:
    """The stored form of a capture's files, by key."""
    sql = f"SELECT base_id, id, entry FROM {bookkeeping_table(database, 'files')} WHERE capture = ?"
    return stored_files(database.execute(sql, capture))


def store_files(database: Database, capture: str, changes: Mapping[str, FileChange], now: str) -> None:
    """Stores changes to files."""
    rows = file_rows(capture, changes, now, database.storable)
    database.upsert(bookkeeping_table(database, "files"), FILE_KINDS, 3, rows)
