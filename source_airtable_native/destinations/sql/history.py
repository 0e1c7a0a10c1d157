"""`--history`: keeps every version of a record."""

from ...engine.table.documents import digest_of
from ..tabular.shape import Values
from .binding_tables import BindingTables
from .database import column_list, placeholders, value_by_key
from .owned_table import OwnedTable
from .rows import RecordRows


def write_versions(tables: BindingTables, records: list[RecordRows], gone: list[str], now: str) -> None:
    """Copies the rows that were just written. A record that was merely sent again gets no new version.

    Each statement names its ids, and joins nothing, so no statistics can make it read a whole table.
    """
    own = tables.own
    history = tables.history()
    database = history.database
    digests = {record.own["id"]: _digest(own, record.values) for record in records}
    digest, parameters = value_by_key("id", digests, otherwise="'gone'")
    record_ids = [*digests, *gone]
    is_given = f"id IN ({placeholders(record_ids)})"
    database.run(
        f"UPDATE {history.sql} SET _valid_to = ? WHERE _valid_to IS NULL AND {is_given} "
        f"AND _digest <> {digest}",
        now,
        *record_ids,
        *parameters,
    )
    if not digests:
        return
    slots = [slot for slot in history.columns if slot in own.columns]
    history_columns = column_list(history.columns[slot].name for slot in slots)
    own_columns = column_list(own.columns[slot].name for slot in slots)
    is_given = f"id IN ({placeholders(digests)})"
    database.run(
        f"INSERT INTO {history.sql} (_valid_from, _digest, {history_columns}) "
        f"SELECT _synced_at, {digest}, {own_columns} FROM {own.sql} "
        f"WHERE {is_given} "
        f"AND id NOT IN (SELECT id FROM {history.sql} WHERE _valid_to IS NULL AND {is_given})",
        *parameters,
        *digests,
        *digests,
    )


def _digest(own: OwnedTable, values: Values) -> str:
    """An empty checkbox is false, and adding one must not make a new version of every record."""
    columns = own.columns
    return digest_of(
        {
            slot: value
            for slot, value in values.items()
            if value is not False or columns[slot].false_is_a_value
        }
    )
