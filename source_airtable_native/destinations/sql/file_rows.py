"""`_airtable_files`: a row for each attachment, which is also the state of its file."""

from collections.abc import Mapping

import orjson

from ...airtable.responses import Json
from ...engine.state.files import FileChange
from ..tabular.values import as_ascii_json
from .database import Database, Row
from .formats import bookkeeping_table

_KINDS = {
    **dict.fromkeys(("capture", "base_id", "id", "location", "file_name"), "text"),
    "size": "integer",
    "sha256": "text",
    "stored_at": "datetime",
    "problem": "text",
    "entry": "text",
}


def load_files(database: Database, capture: str) -> Json:
    """The stored form of a capture's files, by key."""
    sql = f"SELECT base_id, id, entry FROM {bookkeeping_table(database, 'files')} WHERE capture = ?"
    return {f"{base_id}/{id}": orjson.loads(entry) for base_id, id, entry in database.execute(sql, capture)}


def store_files(database: Database, capture: str, changes: Mapping[str, FileChange], now: str) -> None:
    """Stores changes to files. Only Flow has shards, so none is ever dropped here."""
    rows: list[Row] = []
    for key, change in changes.items():
        if entry := change.entry:
            problem = (entry.unfinished.problem or "It is pending.") if entry.unfinished else ""
            texts = (f"{key}/{entry.name}", change.filename or entry.name)
            outcome = (change.sha256, None if problem else now, database.storable(problem) or None)
            described = (*key.split("/"), *map(database.storable, texts), entry.size, *outcome)
            rows.append((capture, *described, as_ascii_json(entry.dump())))
    database.upsert(bookkeeping_table(database, "files"), _KINDS, 3, rows)
