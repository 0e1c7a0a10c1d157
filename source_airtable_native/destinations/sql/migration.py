"""Brings a database to today's format, in the caller's transaction and without a call to Airtable."""

from contextlib import suppress
from datetime import datetime

import orjson

from ...engine.state.ledger import IN_DOUBT
from ...engine.table.documents import LENGTH_WITHOUT_ERRORS
from ...settings.resource_id import RECORDS, ResourceId
from ..errors import RowsRefused
from ..tabular.values import as_ascii_json
from .catalog import load_owned_tables, save_table
from .database import Database
from .formats import (
    bookkeeping_table,
    create_format_1,
    extend_to_format_2,
    ledger_key,
    stored_format,
)
from .losses import look_for_tables
from .owned_table import HISTORY_PART, OwnedTable


def upgrade(database: Database) -> None:
    """Creates the bookkeeping tables, or migrates those of an earlier format."""
    version = stored_format(database)
    if version is None:
        create_format_1(database)
    if version in (None, 1):
        extend_to_format_2(database)
    if version == 1:
        _upgrade_contents(database)


def _upgrade_contents(database: Database) -> None:
    """Columns are retyped later, when their fields' types are next read."""
    tables = load_owned_tables(database)
    lost_columns = look_for_tables(database, tables)
    for table in tables:
        if table.present and not lost_columns[table.identity]:
            # What is left undone here is repaired by the next scheduled scan.
            with suppress(RowsRefused), database.savepoint():
                _read_siblings_naturally(table)
            if table.part == HISTORY_PART:
                _note_newest_time(table)
    _fetch_errored_records(database)


def _read_siblings_naturally(table: OwnedTable) -> None:
    """Format 1 left a column NULL wherever the value went to its sibling."""
    for slot in [slot for slot in table.columns if len(table.with_siblings(slot)) > 1]:
        table.write(list(table.exact_values(slot, only_mismatched=True)), [slot])
    save_table(table)


def _note_newest_time(history: OwnedTable) -> None:
    """Format 1 took its times from the host's clock, which may have been fast."""
    database = history.database
    (newest,) = database.column(f"SELECT max(coalesce(_valid_to, _valid_from)) FROM {history.sql}")
    if newest:
        time = datetime.fromisoformat(newest).timestamp()
        captures = bookkeeping_table(database, "captures")
        sql = f"UPDATE {captures} SET last_time = ? WHERE capture = ? AND last_time < ?"
        database.run(sql, time, history.capture, time)


def _fetch_errored_records(database: Database) -> None:
    """Has the next sync fetch the records with errored cells, to fill `_errored_fields`."""
    bindings = bookkeeping_table(database, "bindings")
    ledger = bookkeeping_table(database, "ledger")
    is_errored = f"binding = ? AND length(digest) > {LENGTH_WITHOUT_ERRORS}"
    for capture, text, stored in database.execute(f"SELECT capture, resource_id, entry FROM {bindings}"):
        resource_id = ResourceId.parse(text)
        key = ledger_key(capture, resource_id)
        record_ids = database.column(f"SELECT id FROM {ledger} WHERE {is_errored}", key)
        if resource_id.kind == RECORDS and record_ids:
            database.run(f"UPDATE {ledger} SET digest = ? WHERE {is_errored}", IN_DOUBT, key)
            entry = as_ascii_json(orjson.loads(stored) | {"linked": record_ids})
            sql = f"UPDATE {bindings} SET entry = ? WHERE capture = ? AND resource_id = ?"
            database.run(sql, entry, capture, text)
