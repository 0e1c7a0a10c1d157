"""Lists a table's comments. Airtable gives them by record, so `commentCount` says where to ask."""

from dataclasses import replace

from ...airtable import formulas
from ...airtable.api import WALKS_PER_BASE, Api, Query
from ...airtable.attachments import in_comments
from ...airtable.errors import NoAccess, Rejected
from ...airtable.meter import Purpose
from ..schedule.intervals import schema_lifetime
from ..state.file_ledger import FileLedger
from ..table.projection import Projection
from ..table.schema_watch import SchemaWatch
from ..tasks import gather
from .listing import Listing


def counting_query(projection: Projection) -> Query:
    """The query for the number of comments on each record."""
    query = replace(projection.query, purpose=Purpose.COMMENTS)
    return projection.ids_only(query).having(recordMetadata=["commentCount"])


async def list_comments(api: Api, watch: SchemaWatch, listing: Listing, since: float) -> None:
    """Lists the comments of every record that has some, and removes those of the others."""
    projection = await watch.refresh(since, schema_lifetime(0, is_slowed=False, is_pinged=False))
    query = replace(counting_query(projection), bulk=True)
    known = listing.groups()
    try:
        counts, pages = await _count(api, query, known)
        for condition in formulas.id_batches(known - counts.keys()):  # Absence is not deletion.
            missed, _ = await _count(api, query.where(condition), known)
            counts |= missed
            pages += 1
    except Rejected:
        watch.expire()  # The request may have named a field that has been deleted.
        raise

    # An edit leaves the count as it was, so every record with comments is asked about.
    commented = sorted(record_id for record_id, count in counts.items() if count != 0)
    for start in range(0, len(commented), WALKS_PER_BASE):
        batch = commented[start : start + WALKS_PER_BASE]
        await gather(_list_record(api, watch.files, projection, listing, record_id) for record_id in batch)
    for record_id in sorted(known.difference(commented)):
        await listing.replace(record_id, [], {"recordId": record_id})
    listing.note_cost(pages + len(commented))


async def _count(api: Api, query: Query, known: set[str]) -> tuple[dict[str, int | None], int]:
    """The counts of the records that have comments or are known to have had some, and the pages read.

    A count is None where Airtable leaves it out.
    """
    counts = {}
    pages_read = 0
    async with api.walk(query) as pages:
        async for page in pages:
            pages_read += 1
            for record in page.records:
                if record.get("commentCount") or record["id"] in known:
                    counts[record["id"]] = record.get("commentCount")
    return counts, pages_read


async def _list_record(
    api: Api, files: FileLedger, projection: Projection, listing: Listing, record_id: str
) -> None:
    try:
        comments = await api.comments(projection.table, record_id)
    except NoAccess:
        page = await api.first_page(counting_query(projection).where(formulas.id_in([record_id])))
        if page.records:
            raise
        comments = []  # The record has just been deleted.
    if projection.files_url:
        references = list(in_comments(record_id, comments))
        files.locate(listing.ledger.binding.id, references)
        files.want(listing.ledger.binding.id, references)
    await listing.replace(record_id, comments, {"recordId": record_id})
