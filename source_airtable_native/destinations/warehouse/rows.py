"""Makes the rows of the records in a spool."""

from collections.abc import Iterable, Iterator

from ...airtable.responses import Json
from ...settings.resource_id import ResourceId
from ..tabular.column_sources import filled_values, own_row, row_id, second_slots
from ..tabular.groups import in_groups
from ..tabular.shape import DELETED_SLOT, Values
from .catalog import Catalog
from .dataset import Dataset
from .ledger import digest_cell
from .spool import Spool
from .table import DIGEST_SLOT, WarehouseTable


def record_rows(table: WarehouseTable, documents: Iterable[Json]) -> list[Values]:
    """The row of each whole record, without its digest and its time."""
    resource_id = ResourceId.parse(table.resource_id)
    seconds = second_slots(table.columns)
    return [
        own_row(row_id(resource_id, each), each, filled_values(resource_id, each), table.columns, seconds)
        for each in documents
    ]


def spooled_rows(
    dataset: Dataset, catalog: Catalog, table: WarehouseTable, spool: Spool, load_number: int, now: str
) -> Iterator[list[Values]]:
    """A row for each changed record. dlt replaces whole rows, so a soft delete repeats the values."""
    deleted = {"_synced_at": now, DELETED_SLOT: now, DIGEST_SLOT: None}
    for records in spool.records(table.resource_id):
        whole = [record for record in records if record[3] and (record[2] or catalog.soft_deletes)]
        rows = record_rows(table, (document for *_, document in whole if document))
        for row, (record_id, key, digest, _) in zip(rows, whole, strict=True):
            row["_synced_at"] = now
            row |= {DIGEST_SLOT: digest_cell(record_id, key, digest, load_number)} if digest else deleted
        # The first write to a Delta table is no merge, and would keep these as rows.
        if table.present and not catalog.soft_deletes:
            rows += [{"id": record_id, **deleted} for record_id, _, digest, _ in records if not digest]
        yield rows
    if table.present and catalog.soft_deletes:
        ids = spool.deleted_without_document(table.resource_id)
        stored = dataset.rows(catalog, table, ids=ids) if ids else ()
        yield from in_groups(table.exact_row(row) | deleted for row in stored)
