"""Writes the stored tables as files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..destinations.export.csv_files import write_csv
from ..destinations.export.tables import ExportedTable
from ..errors import SettingsError
from .stored import Store


def export_tables(folder: Path, store: Store, file_format: str, *, raw: bool, bom: bool) -> dict[Path, int]:
    """Writes a file for each table, and returns the number of rows in each."""
    write: Callable[[ExportedTable, Path], int] = partial(write_csv, raw=raw, bom=bom)
    if file_format == "parquet":
        if raw or bom:
            raise SettingsError("--raw and --bom are for CSV. Leave them out.")
        from ..destinations.export.parquet_files import write_parquet

        write = write_parquet
    with store.tables() as tables:
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{table.name}.{file_format}" for table in tables]
        return {path: write(table, path) for table, path in zip(tables, paths, strict=True)}
