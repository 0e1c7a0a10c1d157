"""Estimates a table's size, which Airtable never tells, from its ids, which are evenly spread."""

from dataclasses import dataclass

from ...airtable import formulas
from ...airtable.api import Api, Query
from ...airtable.formulas import ID_ALPHABET, PREFIXES
from ...airtable.responses import Json


@dataclass(frozen=True)
class Size:
    """A table's number of records, and the records that were read to learn it."""

    records: int
    is_exact: bool
    sample: list[Json]


def share_of_table(record_ids: list[str]) -> float | None:
    """How much of the table lies before the last of these ids, if they come in order.

    Airtable promises no order, so this may only ever affect speed and forecasts.
    """
    if len(record_ids) < 2 or record_ids != sorted(record_ids):
        return None
    share = 0.0
    for place, character in enumerate(record_ids[-1][3:8], 1):
        share += max(0, ID_ALPHABET.find(character)) / len(ID_ALPHABET) ** place
    return share or None


async def sample_size(api: Api, query: Query) -> int:
    """Estimates the size from a narrow range of ids. It takes one call, or three for a large table."""
    for width in (len(PREFIXES) // 16, len(PREFIXES) // 256, 1):
        page = await api.first_page(query.where(formulas.id_between(0, width)))
        if page.last:
            break
    return len(page.records) * len(PREFIXES) // width


async def measure_size(api: Api, query: Query, most_pages: int) -> Size:
    """Counts the records if they fill at most so many pages, and otherwise estimates them."""
    records: dict[str, Json] = {}
    pages_read = 0
    async with api.walk(query) as pages:
        async for page in pages:
            records |= {record["id"]: record for record in page.records}
            pages_read += 1
            if page.last:
                return Size(len(records), True, list(records.values()))
            if pages_read == most_pages:
                break
    share = share_of_table(list(records))
    estimate = round((len(records) - 1) / share) if share else await sample_size(api, query)
    return Size(max(estimate, len(records) + 1), False, list(records.values()))
