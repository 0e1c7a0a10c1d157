"""Hands tables and their rows to dlt."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dlt
from dlt.common.schema import Schema

from ..tabular.shape import Values
from .catalog import Catalog
from .dataset import Dataset

TableRows = Mapping[str, Iterable[list[Values]]]
"""Rows, some at a time, by the name of their table."""


def extract(catalog: Catalog, rows: TableRows, schema: Schema) -> Iterator[Any]:
    """Yields dlt's items for these rows, and keeps the schema in step with the siblings that they need."""
    tables = [catalog.tables[name] for name in rows]
    changed = catalog.changed_tables()
    is_revised = any(table in changed for table in tables)
    if is_revised:
        catalog.begin_revision()
    catalog.write_to(schema, tables)
    for table in tables:
        # Even without rows, this has dlt create or alter the table.
        yield dlt.mark.with_table_name(dlt.mark.materialize_table_schema(), table.name)
        for some_rows in rows[table.name]:
            columns_before = len(table.columns)
            items = table.for_dlt(some_rows)
            if len(table.columns) != columns_before:
                catalog.begin_revision()
                catalog.write_to(schema, tables)
            yield dlt.mark.with_table_name(items, table.name)


def load(dataset: Dataset, catalog: Catalog, rows: TableRows, state: Any = None) -> None:
    """Loads rows and their tables' definitions, in a pipeline of our own."""
    dataset.load(lambda schema: extract(catalog, rows, schema), state)
    catalog.note_stored(rows)
    for name in rows:
        catalog.tables[name].present = True
