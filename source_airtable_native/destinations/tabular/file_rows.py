"""`_airtable_files`: a row for each attachment, which is also the state of its file."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import orjson

from ...airtable.responses import Json
from ...engine.state.files import FileChange
from .values import as_ascii_json

FILE_KINDS = {
    **dict.fromkeys(("capture", "base_id", "id", "location", "file_name"), "text"),
    "size": "integer",
    "sha256": "text",
    "stored_at": "datetime",
    "problem": "text",
    "entry": "text",
}
"""The columns. The first three are the key."""


def stored_files(rows: Iterable[tuple[Any, ...]]) -> Json:
    """The stored form of a capture's files by key, given each row's `base_id`, `id` and `entry`."""
    return {f"{base_id}/{id}": orjson.loads(entry) for base_id, id, entry in rows}


def file_rows(
    capture: str, changes: Mapping[str, FileChange], now: str, storable: Callable[[str], str]
) -> list[tuple[Any, ...]]:
    """The rows for changes to files. Only Flow has shards, so none is ever dropped here."""
    rows = []
    for key, change in changes.items():
        if entry := change.entry:
            problem = (entry.unfinished.problem or "It is pending.") if entry.unfinished else ""
            texts = (f"{key}/{entry.name}", change.filename or entry.name)
            outcome = (change.sha256, None if problem else now, storable(problem) or None)
            described = (*key.split("/"), *map(storable, texts), entry.size, *outcome)
            rows.append((capture, *described, as_ascii_json(entry.dump())))
    return rows
