"""Estimates a table's size, which Airtable never tells, from its ids: they are evenly spread."""

from ..airtable import formulas
from ..airtable.api import Api, Query
from ..airtable.formulas import ID_ALPHABET, PREFIXES
from ..airtable.responses import Json


def share_read(ids: list[str]) -> float | None:
    """How much of the table lies before the last of these ids, if they come in order.

    Airtable promises no order, so this may only ever affect speed and forecasts.
    """
    if len(ids) < 2 or ids != sorted(ids):
        return None
    places = enumerate(ids[-1][3:8], 1)
    return sum(max(0, ID_ALPHABET.find(char)) / len(ID_ALPHABET) ** place for place, char in places) or None


async def sample(api: Api, query: Query) -> int:
    """Counts the records in a narrow range of ids. It takes a call, or three for a large table."""
    for width in (len(PREFIXES) // 16, len(PREFIXES) // 256, 1):
        page = await api.first_page(query.where(formulas.id_between(0, width)))
        if page.last:
            break
    return len(page.records) * len(PREFIXES) // width


async def measure(api: Api, query: Query, pages: int) -> tuple[int, bool, list[Json]]:
    """The number of records, whether it is exact, and the records of the few pages that were read."""
    records: dict[str, Json] = {}
    async with api.walk(query) as walk:
        async for page in walk:
            records |= {record["id"]: record for record in page.records}
            if page.last:
                return len(records), True, list(records.values())
            if (pages := pages - 1) == 0:
                break
    share = share_read(list(records))
    estimate = round((len(records) - 1) / share) if share else await sample(api, query)
    return max(estimate, len(records) + 1), False, list(records.values())
