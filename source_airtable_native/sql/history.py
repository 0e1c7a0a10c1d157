"""`--history`: keeps every version of a record."""

from ..engine.documents import digest_of
from .database import listed, marks
from .owned import Values
from .parts import Parts


def write_versions(parts: Parts, records: dict[str, Values], gone: list[str], now: str) -> None:
    """Copies the rows that were just written. A record that was merely sent again gets no new version."""
    history, ids = parts.history(), [*records, *gone]
    db, is_open = history.db, "_valid_to IS NULL AND id IN"
    rows = db.execute(f"SELECT id, _digest FROM {history.sql} WHERE {is_open} ({marks(ids)})", *ids)
    current = dict[str, str](rows)
    digests = {id: digest_of(each) for id, each in records.items()}

    if ended := [id for id in current if current[id] != digests.get(id)]:
        db.execute(f"UPDATE {history.sql} SET _valid_to = ? WHERE {is_open} ({marks(ended)})", now, *ended)
    slots = [slot for slot in history.columns if not slot.startswith("_")]
    theirs, ours = (listed(table.columns[slot].name for slot in slots) for table in (history, parts.own))
    db.execute_many(
        f"INSERT INTO {history.sql} (_valid_from, _digest, {theirs}) "
        f"SELECT _synced_at, ?, {ours} FROM {parts.own.sql} WHERE id = ?",
        [(new, id) for id, new in digests.items() if new != current.get(id)],
    )
