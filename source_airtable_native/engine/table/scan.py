"""Reads every record of a table, in slices if it is large, and finds the records that are gone."""

import logging
import math
from bisect import bisect_left

from ...airtable import formulas
from ...airtable.api import WALKS_PER_BASE
from ...airtable.formulas import PREFIXES
from ..state.model import Scan
from ..tasks import gather
from .fetch import fetch
from .intake import Intake
from .sizes import sample_size, share_of_table

log = logging.getLogger(__name__)

# A slice ends in a page that is half empty on average, and Airtable filters the whole table for it.
_FEWEST_PAGES_PER_SLICE = 12
_USUAL_PAGES_PER_SLICE = 50
_MOST_SLICES = 60
_PAGES_BEFORE_SAMPLING = 20  # When the first page gives no hint of the size, a sample is taken here.
_FEW_RECORDS = 10


class _SliceFailed(Exception):
    """A slice's filter does not select the records of its range."""


async def scan(intake: Intake, progress: Scan) -> None:
    """Goes on from the slices that `progress` has done, and notes each further one there."""
    await intake.ledger.read_back()
    unread_share = 1 - len(progress.done) / (progress.slices or 1)
    intake.ledger.tally.expected = round(len(intake.ledger.digests) * unread_share) or None
    if not progress.slices:
        progress.slices = _count_slices(intake, intake.ledger.pages)
    if progress.slices == 1:
        await _walk(intake, progress, may_slice=not intake.projection.resource.is_ordered)
    if progress.slices == 1:
        return
    try:
        await _read_slices(intake, progress)
    except _SliceFailed:
        log.info(
            "%s: a slice lacks its records, so the table is read in one walk.", intake.ledger.binding.name
        )
        progress.slices = 1
        progress.done = []
        progress.departed = 0
        await _walk(intake, progress, may_slice=False)


async def _walk(intake: Intake, progress: Scan, *, may_slice: bool) -> None:
    """Reads the table in one walk. If it turns out to be large, this raises `progress.slices` and stops."""
    api = intake.connection.api
    unseen = set(intake.ledger.digests)
    expected_pages = intake.ledger.pages
    pages_read = 0
    needs_estimate = may_slice
    async with intake.accepting() as accept, api.walk(intake.query) as pages:
        async for page in pages:
            await accept(page)
            record_ids = [record["id"] for record in page.records]
            unseen.difference_update(record_ids)
            pages_read += 1
            if page.last or not needs_estimate:
                continue
            estimate = await _estimate_pages(intake, record_ids, pages_read)
            needs_estimate = estimate is None
            if estimate and estimate > 1.5 * expected_pages:
                intake.ledger.tally.expected = round(estimate * len(record_ids))
            # What was read so far will be read again, since the order proves nothing. That must pay.
            if estimate and estimate > max(1.5 * expected_pages, 5 * pages_read):
                progress.slices = _count_slices(intake, estimate, own_walks=1)
                if progress.slices > 1:
                    return
    await _handle_absent(intake, progress, unseen)


async def _estimate_pages(intake: Intake, record_ids: list[str], pages_read: int) -> float | None:
    """The table's pages, if this page of a walk is the moment to tell."""
    if pages_read == 1:
        share = share_of_table(record_ids)
        return 1 / share if share else None
    if pages_read == _PAGES_BEFORE_SAMPLING and record_ids:
        return await sample_size(intake.connection.api, intake.query) / len(record_ids)
    return None


async def _read_slices(intake: Intake, progress: Scan) -> None:
    known = sorted(intake.ledger.digests)
    waiting = iter([index for index in range(progress.slices) if index not in progress.done])

    async def read_waiting_slices() -> None:
        for index in waiting:
            await _read_slice(intake, progress, index, known)
            progress.done.append(index)
            intake.ledger.save()

    await gather(read_waiting_slices() for _ in range(_parallel_walks(intake)))


async def _read_slice(intake: Intake, progress: Scan, index: int, known: list[str]) -> None:
    """Reads one range of ids. `known` holds the ledger's ids, in order."""
    start = len(PREFIXES) * index // progress.slices
    end = len(PREFIXES) * (index + 1) // progress.slices
    seen = await intake.read(intake.query.where(formulas.id_between(start, end)))
    first_known = bisect_left(known, PREFIXES[start])
    end_known = bisect_left(known, PREFIXES[end]) if end < len(PREFIXES) else len(known)
    absent = set(known[first_known:end_known]) - seen
    # Airtable answers a filter that fails as one that matches nothing. Ids are evenly spread, so a slice
    # never lacks most of its records by chance. After a bulk delete, the plain walk costs little.
    newly_absent = len(absent) - intake.ledger.entry.reading.departed
    if not seen or newly_absent > max((end_known - first_known) / 2, _FEW_RECORDS):
        raise _SliceFailed
    await _handle_absent(intake, progress, absent)


async def _handle_absent(intake: Intake, progress: Scan, absent: set[str]) -> None:
    """A walk can skip a record, so only a fetch that succeeds without it proves that it is gone."""
    resource = intake.projection.resource
    if not resource.capture_deletes:
        progress.departed += len(absent)
    elif resource.max_records:
        # No fetch can tell whether a record is among the first N, so the complete walk decides.
        await intake.delete(absent)
    else:
        await intake.delete(await fetch(intake, absent))


def _parallel_walks(intake: Intake) -> int:
    """How many walks side by side keep the base's pacer busy."""
    needed = math.ceil(1.15 * intake.connection.api.client.calls_per_response(intake.query.base_id))
    return max(1, min(WALKS_PER_BASE, needed))


def _count_slices(intake: Intake, pages: float, own_walks: int = 0) -> int:
    """How many slices suit a table of this size. `own_walks` of the base's open walks are this scan's."""
    if intake.projection.resource.is_ordered:
        return 1
    worthwhile = int(pages / _FEWEST_PAGES_PER_SLICE)
    if pages <= _USUAL_PAGES_PER_SLICE:
        other_walks = intake.connection.api.bulk_walks[intake.query.base_id] - own_walks
        return max(1, min(_parallel_walks(intake) - other_walks, worthwhile))
    # Equal slices in whole rounds, so that the walks end together.
    walks = min(_parallel_walks(intake), worthwhile)
    rounds = min(math.ceil(pages / _USUAL_PAGES_PER_SLICE / walks), _MOST_SLICES // walks)
    return walks * rounds
