"""Reads records by their ids."""

import math
from collections.abc import Collection, Iterable

from ...airtable import formulas
from ...airtable.formulas import PAGE_SIZE
from ..state.ledger import Ledger
from .intake import Intake


async def fetch(intake: Intake, record_ids: Iterable[str]) -> set[str]:
    """Reads these records, and returns the ids of those that Airtable answered without."""
    missing = set(record_ids)
    for condition in formulas.id_batches(missing):
        missing -= await intake.read(intake.query.where(condition))
    return missing


def scan_beats_fetch(ledger: Ledger, record_ids: Collection[str]) -> bool:
    """Whether a full scan costs no more calls than fetching these ids."""
    fetches = math.ceil(len(record_ids) / PAGE_SIZE)
    if fetches <= 1:
        return False
    # A record outside the filter costs a fetch, but adds nothing to a scan.
    is_filtered = ledger.binding.resource.filtered
    new_records = 0 if is_filtered else sum(record_id not in ledger.digests for record_id in record_ids)
    return fetches >= ledger.pages + new_records / PAGE_SIZE
