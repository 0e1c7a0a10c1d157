"""Writes the tables that `sync` keeps as CSV files."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import orjson

from ...files import replacing
from ..tabular.columns import Column
from ..tabular.values import stored_value
from .catalog import load_owned_tables
from .database import Database, column_list, quote
from .formats import readable_format
from .losses import look_for_tables
from .owned_table import OwnedTable

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# It does not run a lone sign, a signed number, or groups of digits with a space between, as in a
# phone number.
_HARMLESS = re.compile(r"[+-]|[+-][0-9]+(\.[0-9]+)?|\+[0-9]+ [0-9(][0-9 ()./-]*")


def export_csv(database: Database, folder: Path, *, raw: bool) -> dict[Path, int]:
    """Writes one file a table, all as of one moment. Returns the number of rows in each."""
    with database.transaction(read_only=True):
        tables = load_owned_tables(database, readable_format(database))
        lost_columns = look_for_tables(database, tables)
        folder.mkdir(parents=True, exist_ok=True)
        row_counts = {}
        for table in tables:
            if table.present:
                prefix = "" if table.schema == database.home else f"{table.schema}."
                path = folder / f"{prefix}{table.name}.csv"
                columns = [
                    each for each in table.columns.values() if each not in lost_columns[table.identity]
                ]
                row_counts[path] = _write_table(table, columns, path, raw)
        return row_counts


def _write_table(table: OwnedTable, columns: list[Column], path: Path, raw: bool) -> int:
    names = [column.name for column in columns]
    first, *rest = (quote(column.name) for column in table.key)
    order = ", ".join([f"{first} {table.database.byte_order}", *rest])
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


def _cell(stored: Any, kind: str, raw: bool) -> Any:
    if stored is None:
        return ""
    value = stored if kind == "text" else stored_value(stored, kind)
    if kind == "json":
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and not raw and _could_be_run(value):
        return f"'{value}"
    return value


def _could_be_run(text: str) -> bool:
    starts_like_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return starts_like_formula and not _HARMLESS.fullmatch(text)
