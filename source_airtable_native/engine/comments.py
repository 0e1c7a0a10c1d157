"""Captures a table's comments. Airtable lists them by record, so `commentCount` says where to ask."""

from ..airtable import formulas
from ..airtable.api import WALKS_PER_BASE, Query
from ..airtable.errors import NoAccess, Rejected
from .connection import Connection
from .listings import Listing
from .privacy import Privacy
from .schedule import SCHEMA_LIFETIME
from .shape import Shape, shape_of
from .tasks import gather


def counting(shape: Shape) -> Query:
    return shape.ids_only(shape.query).having(recordMetadata=["commentCount"])


async def read_comments(connection: Connection, privacy: Privacy, listing: Listing, since: float) -> None:
    api, ledger, known = connection.api, listing.ledger, listing.groups()
    table, schema = await connection.table(ledger.binding.id, since, SCHEMA_LIFETIME)
    shape = shape_of(table, ledger.binding.resource, ledger.entry, privacy.of_table(table, schema))
    ledger.save(shape)
    query, pages = counting(shape).in_bulk(), 0

    async def counts(of: Query) -> dict[str, int | None]:
        """Of the records that have comments or had some. Airtable may leave the count out."""
        nonlocal pages
        found: dict[str, int | None] = {}
        async with api.walk(of) as walk:
            async for page in walk:
                pages += 1
                found |= {
                    r["id"]: r.get("commentCount")
                    for r in page.records
                    if r.get("commentCount") or r["id"] in known
                }
        return found

    async def read(record_id: str) -> None:
        try:
            comments = await api.comments(table, record_id)
        except NoAccess:
            if (await api.first_page(query.where(formulas.id_in([record_id])))).records:
                raise
            comments = []  # The record has just been deleted.
        await listing.replace(record_id, comments, {"recordId": record_id})

    try:
        found = await counts(query)
        for condition in formulas.id_batches(known - found.keys()):  # Absence is not deletion.
            found |= await counts(query.where(condition))
    except Rejected:
        connection.schema(table.base_id).expire()
        raise
    # An edit leaves the count as it was, so every record with comments is asked about.
    wanted = sorted(record_id for record_id, count in found.items() if count != 0)
    for start in range(0, len(wanted), WALKS_PER_BASE):
        await gather(read(record_id) for record_id in wanted[start : start + WALKS_PER_BASE])
    for record_id in sorted(known.difference(wanted)):
        await listing.replace(record_id, [], {"recordId": record_id})
    ledger.entry.pages = pages + len(wanted)
