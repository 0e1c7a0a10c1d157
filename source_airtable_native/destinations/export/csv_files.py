"""Writes a table as a CSV file."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import orjson

from ...files import replacing
from ..tabular.values import stored_value
from .tables import ExportedTable

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# It does not run a lone sign, a signed number, or groups of digits with a space between, as in a
# phone number.
_HARMLESS = re.compile(r"[+-]|[+-][0-9]+(\.[0-9]+)?|\+[0-9]+ [0-9(][0-9 ()./-]*")


def write_csv(table: ExportedTable, path: Path, *, raw: bool, bom: bool) -> int:
    """Returns the number of rows. With `bom`, the file begins with the mark that tells Excel it is UTF-8."""
    kinds = [column.kind for column in table.columns.values()]
    row_count = 0
    with replacing(path, public=True) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig" if bom else "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(column.name for column in table.columns.values())
        for row in table.rows():
            writer.writerow([_cell(value, kind, raw) for value, kind in zip(row, kinds, strict=True)])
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
