"""Writes the tables that `sync` keeps as CSV files."""

import csv
import io
from datetime import datetime
from pathlib import Path
from typing import Any

from ...files import replacing
from .bookkeeping import check_format
from .database import Database, column_list
from .owned_table import OwnedTable, load_owned_tables
from .values import timestamp

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def export_csv(database: Database, folder: Path, *, raw: bool) -> dict[Path, int]:
    """Writes one file a table, all as of one moment. Returns the number of rows in each."""
    with database.transaction(read_only=True):
        check_format(database)
        folder.mkdir(parents=True, exist_ok=True)
        row_counts = {}
        for table in load_owned_tables(database):
            if table.exists():
                prefix = "" if table.schema == database.home else f"{table.schema}."
                path = folder / f"{prefix}{table.name}.csv"
                row_counts[path] = _write_table(table, path, raw)
        return row_counts


def _write_table(table: OwnedTable, path: Path, raw: bool) -> int:
    lost = table.lost_columns()
    columns = [column for column in table.columns.values() if column not in lost]
    names = [column.name for column in columns]
    order = column_list(column.name for column in table.key)
    sql = f"SELECT {column_list(names)} FROM {table.sql} ORDER BY {order}"
    row_count = 0
    with replacing(path, public=True) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(names)
        for row in table.database.stream(sql):
            writer.writerow(
                [_cell(value, column.kind, raw) for value, column in zip(row, columns, strict=True)]
            )
            row_count += 1
        text.detach()
    return row_count


def _cell(value: Any, kind: str, raw: bool) -> Any:
    if value is None:
        return ""
    if kind == "text":
        risky = str(value).lstrip().startswith(_FORMULA_STARTS) or str(value).startswith(("\t", "\r"))
        return f"'{value}" if risky and not raw else value
    if kind == "boolean":
        return "true" if value else "false"
    if kind == "number":
        return str(value).removesuffix(".0")
    if isinstance(value, datetime):
        text = timestamp(value.timestamp())
        return text.replace("000Z", "Z")  # Milliseconds, as Airtable writes them, where that is exact.
    return value
