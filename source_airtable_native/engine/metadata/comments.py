"""Lists a table's comments. Airtable gives them by record, so `commentCount` says where to ask."""

from dataclasses import replace

from ...airtable import formulas
from ...airtable.api import WALKS_PER_BASE, Api, Query
from ...airtable.attachments import in_comments
from ...airtable.errors import BudgetSpent, NoAccess, Rejected
from ...airtable.meter import Purpose
from ..state.file_ledger import FileLedger
from ..table.projection import Projection
from ..table.schema_watch import SchemaWatch
from ..tasks import gather
from ..turn import Turn
from .listing import Listing

_RECORDS_PER_PAGE = 6
"""A listing that the budget cuts short reads at least so many records for each page that it has counted."""


def counting_query(projection: Projection) -> Query:
    """The query for the number of comments on each record."""
    query = replace(projection.query, purpose=Purpose.COMMENTS)
    return projection.ids_only(query).having(recordMetadata=["commentCount"])


async def list_comments(api: Api, watch: SchemaWatch, listing: Listing, turn: Turn) -> None:
    """Lists the comments of the records whose count has changed, and of as many others as the budget allows.

    An edit leaves the count as it was, so the others are read too, in a pass that goes on where it stopped.
    """
    projection = await watch.refresh(turn.since, turn.schema_lifetime)
    query = replace(counting_query(projection), bulk=True)
    known = listing.groups()
    try:
        if listing.ledger.entry.health.problem:
            await _try_one_record(api, projection)
        counts, pages = await _count(api, query, known)
        for condition in formulas.id_batches(known - counts.keys()):  # Absence is not deletion.
            missed, _ = await _count(api, query.where(condition), known)
            counts |= missed
            pages += 1
    except Rejected:
        watch.expire()  # The request may have named a field that has been deleted.
        raise

    commented = sorted(record_id for record_id, count in counts.items() if count != 0)
    for record_id in sorted(known.difference(commented)):
        await listing.replace(record_id, [], {"recordId": record_id})
    reading = listing.ledger.entry.reading
    reading.pages = pages + len(commented)
    reading.least_pages = min(reading.pages, pages * (1 + _RECORDS_PER_PAGE))
    if reading.scan_request:
        reading.listed_until = ""

    changed = [record_id for record_id in commented if _has_changed(listing, record_id, counts[record_id])]
    others = sorted(set(commented).difference(changed), key=lambda id: (id <= reading.listed_until, id))
    wanted = (changed + others)[: turn.allow(len(commented))]
    # The first record goes alone, so that a missing scope fails only once.
    for batch in (
        wanted[:1],
        *(wanted[n : n + WALKS_PER_BASE] for n in range(1, len(wanted), WALKS_PER_BASE)),
    ):
        await gather(_list_record(api, watch.files, projection, listing, record_id) for record_id in batch)
    reading.scan_is_deferred = len(wanted) < len(commented)
    if len(wanted) > len(changed):
        reading.listed_until = wanted[-1] if reading.scan_is_deferred else ""
    if len(wanted) < len(changed):
        raise BudgetSpent("The budget has paid for only a part of the new comments.")
    if not (reading.scan_is_deferred and reading.listed_at):
        reading.listed_at = turn.began_at


async def _try_one_record(api: Api, projection: Projection) -> None:
    """Reads one record's comments, so that a missing scope does not cost a count of all at every try."""
    page = await api.first_page(counting_query(projection))
    if record := next((each for each in page.records if each.get("commentCount")), None):
        await api.comments(projection.table, record["id"])


def _has_changed(listing: Listing, record_id: str, count: int | None) -> bool:
    """Whether a record's count differs from the comments that the destination holds."""
    if count is None:
        return False
    held = listing.size_of(record_id)
    return count != held if listing.ledger.binding.resource.capture_deletes else count > held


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
