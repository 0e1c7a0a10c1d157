"""Reads a table's rows back: from a database with SQL, and from Delta and Iceberg with their libraries."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from dlt.common.destination.exceptions import DestinationUndefinedEntity

from ..tabular.groups import in_groups
from ..tabular.shape import Values
from ..tabular.values import as_json
from .table import WarehouseTable

_ROWS_AT_ONCE = 5000


def read_rows(
    client: Any, table: WarehouseTable, table_format: str | None, slots: list[str], ids: Sequence[str] | None
) -> Iterator[Values]:
    """The filled columns of all rows, or of those with these ids."""
    names = [table.columns[slot].name for slot in slots]
    if client.config.destination_type == "filesystem":
        rows = _from_files(client, table.name, table_format, names, ids)
    else:
        rows = _from_database(client, table.name, names, ids)
    for row in rows:
        yield {slot: _plain(value) for slot, value in zip(slots, row, strict=True) if value is not None}


def select_statement(sql_client: Any, table: str, names: list[str], id_count: int | None) -> str:
    """The one kind of query that is ever run on a table. dlt quotes the names."""
    columns = ", ".join(map(sql_client.escape_column_name, names))
    sql = f"SELECT {columns} FROM {sql_client.make_qualified_table_name(table)}"
    if id_count is None:
        return sql
    return f"{sql} WHERE {sql_client.escape_column_name('id')} IN ({', '.join(['%s'] * id_count)})"


def _from_database(client: Any, table: str, names: list[str], ids: Sequence[str] | None) -> Iterator[Any]:
    if client.config.destination_type == "sqlalchemy":
        # MySQL's driver would otherwise hold the whole result.
        client.sql_client.native_connection.execution_options(stream_results=True)
    groups: Iterable[list[str] | None] = [None] if ids is None else in_groups(ids)
    for group in groups:
        sql = select_statement(client.sql_client, table, names, None if group is None else len(group))
        with client.sql_client.execute_query(sql, *(group or ())) as cursor:
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield from rows


def _from_files(
    client: Any, table: str, table_format: str | None, names: list[str], ids: Sequence[str] | None
) -> Iterator[Any]:
    # A load that was cut short can leave files without a table, or a table without its newest columns.
    with suppress(DestinationUndefinedEntity):
        opened = client.load_open_table(table_format, table)
        if table_format == "delta":
            files = opened.to_pyarrow_dataset()
            present = [name for name in names if name in files.schema.names]
            batches = files.to_batches(columns=present, batch_size=_ROWS_AT_ONCE, fragment_readahead=1)
        else:
            present = [name for name in names if name in opened.schema().column_names]
            batches = opened.scan(selected_fields=tuple(present)).to_arrow_batch_reader()
        wanted = None if ids is None else set(ids)
        for batch in batches:
            for row in batch.to_pylist():
                if wanted is None or row["id"] in wanted:
                    yield tuple(map(row.get, names))


def _plain(value: Any) -> Any:
    """Times and JSON as text. MySQL stores its times in UTC, without saying so."""
    if type(value) is str:
        return value
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    return as_json(value) if isinstance(value, list | dict) else value
