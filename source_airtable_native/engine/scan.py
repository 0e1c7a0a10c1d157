"""Reads every record of a table, in slices if it is large, and finds those that are gone."""

import logging
import math
from bisect import bisect_left

from ..airtable import formulas
from ..airtable.api import WALKS_PER_BASE
from ..airtable.formulas import PREFIXES
from .reads import Reads
from .sizes import sample, share_read
from .state import Scan
from .tasks import gather

log = logging.getLogger(__name__)

_FEW_RECORDS = 10

# A slice ends in a page that is half empty on average, and Airtable filters the whole table for it.
_FEWEST_PAGES = 12
_USUAL_PAGES = 50
_MOST_SLICES = 60
_BLIND_PAGES = 20  # When the pages give no hint of the size, a sample is taken after this many.


class _SliceFailed(Exception):
    """A slice's filter does not select the records of its range."""


async def scan(reads: Reads, plan: Scan) -> None:
    """Goes on from the slices that `plan` has done, and notes each further one there."""
    plan.slices = plan.slices or _slices_for(reads, reads.ledger.pages)
    if plan.slices == 1 and await _walk(reads, plan, may_slice=True):
        return
    try:
        await _read_slices(reads, plan)
    except _SliceFailed:
        log.info(
            "%s: a slice lacks its records, so the table is read in one walk.", reads.ledger.binding.name
        )
        plan.slices = 1
        plan.done = []
        plan.departed = 0
        await _walk(reads, plan, may_slice=False)


async def _read_slices(reads: Reads, plan: Scan) -> None:
    known = sorted(reads.ledger.digests)
    waiting = iter([index for index in range(plan.slices) if index not in plan.done])

    async def read_waiting_slices() -> None:
        for index in waiting:
            start, end = (len(PREFIXES) * edge // plan.slices for edge in (index, index + 1))
            seen = await reads.read(reads.query.where(formulas.id_between(start, end)))
            last = bisect_left(known, PREFIXES[end]) if end < len(PREFIXES) else None
            expected = set(known[bisect_left(known, PREFIXES[start]) : last])
            # Airtable answers a filter that fails as one that matches nothing. Ids are evenly spread, so a
            # slice is never empty by chance. After a bulk delete, the plain walk costs little.
            kept_downstream = reads.ledger.entry.departed
            if not seen or len(expected - seen) - kept_downstream > max(len(expected) / 2, _FEW_RECORDS):
                raise _SliceFailed
            await _settle(reads, plan, expected - seen)
            plan.done.append(index)
            reads.ledger.save()

    await gather(read_waiting_slices() for _ in range(_width(reads)))


async def _walk(reads: Reads, plan: Scan, *, may_slice: bool) -> bool:
    """One plain walk. False if it stopped, and set the plan's slices, because the table is large."""
    unseen, expected, count = set(reads.ledger.digests), reads.ledger.pages, 0
    hinted = not may_slice or _slices_for(reads, 1e6) == 1  # Then no estimate could change anything.
    async with reads.accepting() as accept, reads.api.walk(reads.query) as pages:
        async for page in pages:
            await accept(page.records)
            ids, count, estimate = [record["id"] for record in page.records], count + 1, 0.0
            unseen.difference_update(ids)
            if count == 1 and (share := share_read(ids)):
                estimate, hinted = 1 / share, True
            elif count == _BLIND_PAGES and not hinted and not page.last and ids:
                estimate = await sample(reads.api, reads.query) / len(ids)
            # What was read so far will be read again, since the order proves nothing. That must pay.
            if may_slice and not page.last and estimate > max(1.5 * expected, 5 * count):
                plan.slices = _slices_for(reads, estimate, besides=1)
                if plan.slices > 1:
                    return False
    await _settle(reads, plan, unseen)
    return True


async def _settle(reads: Reads, plan: Scan, absent: set[str]) -> None:
    """A walk can skip a record, so only a fetch that succeeds without it proves that it is gone.

    No fetch can tell whether a record is among the first N, so there the complete walk decides.
    """
    if reads.shape.resource.capture_deletes:
        await reads.delete(absent if reads.shape.resource.max_records else await reads.fetch(absent))
    else:
        plan.departed += len(absent)


def _width(reads: Reads) -> int:
    """How many walks side by side keep the base's pacer busy."""
    return max(
        1, min(WALKS_PER_BASE, math.ceil(1.15 * reads.api.client.calls_per_response(reads.query.base_id)))
    )


def _slices_for(reads: Reads, pages: float, besides: int = 0) -> int:
    """Equal slices in whole rounds, so that the walks end together. `besides` walks are this scan's."""
    if reads.shape.resource.sort or reads.shape.resource.max_records:
        return 1
    width = _width(reads)
    if pages <= _USUAL_PAGES:
        others = reads.api.bulk_walks[reads.query.base_id] - besides
        return max(1, min(width - others, int(pages / _FEWEST_PAGES)))
    width = min(width, int(pages / _FEWEST_PAGES))
    return width * min(math.ceil(pages / _USUAL_PAGES / width), _MOST_SLICES // width)
