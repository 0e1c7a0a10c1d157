"""Writes a table as a Parquet file, with the types that it would have in a warehouse."""

from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from ...errors import missing_extra
from ...files import replacing
from ..tabular.column_sources import fixed_scale_kind
from ..tabular.groups import in_groups
from ..tabular.shape import Shape, Values
from ..tabular.values import CURRENCY_DIGITS, CURRENCY_SCALE, stored_value
from .tables import ExportedTable

try:
    import pyarrow
    import pyarrow.parquet
except ImportError:
    raise missing_extra("Parquet", "all") from None

_TYPES = {
    "text": pyarrow.string(),
    "json": pyarrow.string(),
    "number": pyarrow.float64(),
    "currency": pyarrow.decimal128(CURRENCY_DIGITS, CURRENCY_SCALE),
    "integer": pyarrow.int64(),
    "boolean": pyarrow.bool_(),
    "date": pyarrow.date32(),
    "datetime": pyarrow.timestamp("us", "UTC"),
}
_PARSERS: dict[str, Any] = {"date": date.fromisoformat, "datetime": datetime.fromisoformat}
_CELLS_PER_GROUP = 250_000


def write_parquet(table: ExportedTable, path: Path) -> int:
    """Returns the number of rows."""
    columns = {
        slot: replace(column, kind=fixed_scale_kind(column.kind, column.chosen_for))
        for slot, column in table.columns.items()
    }
    shape = Shape(columns=columns)
    while True:
        column_count = len(shape.columns)
        with replacing(path, public=True) as file:
            row_count = _write(table, shape, file)
        # A file's columns come first. So a value that needs a new sibling has it written once more.
        if len(shape.columns) == column_count:
            return row_count


def _write(table: ExportedTable, shape: Shape, file: Any) -> int:
    columns = dict(shape.columns)
    schema = pyarrow.schema([(column.name, _TYPES[column.kind]) for column in columns.values()])
    row_count = 0
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in in_groups(table.rows(), _CELLS_PER_GROUP // len(columns)):
            rows = shape.fit_all([_values(table, row) for row in group])
            arrays = [_array(rows, slot, column.kind) for slot, column in columns.items()]
            writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))
            row_count += len(rows)
    return row_count


def _values(table: ExportedTable, row: tuple[Any, ...]) -> Values:
    cells = zip(table.columns.items(), row, strict=True)
    return {
        slot: stored if column.kind == "text" else stored_value(stored, column.kind)
        for (slot, column), stored in cells
        if stored is not None
    }


def _array(rows: list[Values], slot: str, kind: str) -> Any:
    values = [row.get(slot) for row in rows]
    if parse := _PARSERS.get(kind):
        values = [value and parse(value) for value in values]
    return pyarrow.array(values, _TYPES[kind])
