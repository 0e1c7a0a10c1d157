"""Writes the tables that `sync` keeps as CSV files."""

import csv
from datetime import datetime
from pathlib import Path
from typing import Any

from .books import check_format
from .database import Database, listed
from .owned import OwnedTable, owned_tables
from .values import timestamp

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def export(db: Database, folder: Path, *, raw: bool) -> dict[Path, int]:
    """One file a table, all as of one moment. Returns the number of rows in each."""
    with db.transaction(read_only=True):
        check_format(db, create=False)
        folder.mkdir(parents=True, exist_ok=True)
        written = {}
        for table in owned_tables(db):
            if table.is_there():
                prefix = "" if table.schema == db.home else f"{table.schema}."
                path = folder / f"{prefix}{table.name}.csv"
                written[path] = _write(table, path, raw)
        return written


def _write(table: OwnedTable, path: Path, raw: bool) -> int:
    lost = table.lost_columns()
    columns = [column for column in table.columns.values() if column not in lost]
    names, count = [column.name for column in columns], 0
    unfinished = path.with_name(f"{path.name}.new")
    with unfinished.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(names)
        order = listed(names[: table.key_size])
        for row in table.db.stream(f"SELECT {listed(names)} FROM {table.sql} ORDER BY {order}"):
            writer.writerow(
                [_cell(value, column.kind, raw) for value, column in zip(row, columns, strict=True)]
            )
            count += 1
    unfinished.replace(path)
    return count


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
