"""`--history`: keeps every version of a record."""

import orjson

from ..engine.documents import digest
from .database import listed, marks
from .owned import Values
from .parts import Parts


def write_versions(parts: Parts, records: dict[str, Values], gone: list[str], now: str) -> None:
    """Copies the rows that were just written. A record that was merely sent again gets no new version."""
    history, ids = parts.history(), [*records, *gone]
    db, is_open = history.db, "_valid_to IS NULL AND id IN"
    rows = db.execute(f"SELECT id, _digest FROM {history.sql} WHERE {is_open} ({marks(ids)})", *ids)
    current = dict[str, str](rows)
    digests = {id: digest(orjson.dumps(each, option=orjson.OPT_SORT_KEYS)) for id, each in records.items()}

    if ended := [id for id in current if current[id] != digests.get(id)]:
        db.execute(f"UPDATE {history.sql} SET _valid_to = ? WHERE {is_open} ({marks(ended)})", now, *ended)
    columns = listed(column.name for slot, column in history.columns.items() if not slot.startswith("_"))
    db.execute_many(
        f"INSERT INTO {history.sql} (_valid_from, _digest, {columns}) "
        f"SELECT _synced_at, ?, {columns} FROM {parts.own.sql} WHERE id = ?",
        [(new, id) for id, new in digests.items() if new != current.get(id)],
    )
