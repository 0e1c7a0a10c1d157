"""`--history`: keeps every version of a record."""

from ...engine.table.documents import digest_of
from .binding_tables import BindingTables
from .database import column_list, placeholders
from .owned_table import Values


def write_versions(tables: BindingTables, records: dict[str, Values], gone: list[str], now: str) -> None:
    """Copies the rows that were just written. A record that was merely sent again gets no new version."""
    own = tables.own
    history = tables.history()
    database = history.database
    record_ids = [*records, *gone]
    sql = f"SELECT id, _digest FROM {history.sql} WHERE {_is_current(record_ids)}"
    current_digests = dict[str, str](database.execute(sql, *record_ids))
    new_digests = {record_id: digest_of(values) for record_id, values in records.items()}

    ended = [
        record_id for record_id, digest in current_digests.items() if digest != new_digests.get(record_id)
    ]
    if ended:
        database.execute(f"UPDATE {history.sql} SET _valid_to = ? WHERE {_is_current(ended)}", now, *ended)
    slots = [slot for slot in history.columns if not slot.startswith("_")]
    history_columns = column_list(history.columns[slot].name for slot in slots)
    own_columns = column_list(own.columns[slot].name for slot in slots)
    database.execute_many(
        f"INSERT INTO {history.sql} (_valid_from, _digest, {history_columns}) "
        f"SELECT _synced_at, ?, {own_columns} FROM {own.sql} WHERE id = ?",
        [
            (digest, record_id)
            for record_id, digest in new_digests.items()
            if digest != current_digests.get(record_id)
        ],
    )


def _is_current(record_ids: list[str]) -> str:
    return f"_valid_to IS NULL AND id IN ({placeholders(record_ids)})"
