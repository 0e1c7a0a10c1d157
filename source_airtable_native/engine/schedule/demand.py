"""How often a binding is usually read, and what that costs. The schedule and the forecast both go by it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ...airtable.meter import Lane
from ...settings.durations import HOUR, MINUTE, parse_duration
from ...settings.models import DEFAULT_SCHEDULE, Resource
from ...settings.resource_id import BASES_ID, COMMENTS, RECORDS
from ..budget.account import Account
from ..budget.accounts import Accounts
from ..health import Key
from ..read_mode import ReadMode
from ..state.model import Entry

DISCOVERY = Resource.model_construct(name="Discovery")
"""The settings that the search for new tables is timed by."""

_INTERVALS = {
    ReadMode.FEED: 5 * MINUTE,
    ReadMode.POLL: 5 * MINUTE,
    ReadMode.FULL_REFRESH: 15 * MINUTE,
    ReadMode.LISTING: HOUR,
}
_PINGED_INTERVALS = _INTERVALS | {ReadMode.FEED: HOUR, ReadMode.LISTING: 2 * HOUR}


@dataclass(frozen=True)
class Demand:
    """What one binding asks of Airtable."""

    base_id: str
    """Empty for metadata and discovery."""
    mode: ReadMode
    interval: float
    """The seconds between two syncs while the budget slows nothing."""
    lane: Lane
    calls: float
    """The least that a sync takes, apart from what it shares with its base and from `scan_calls`."""
    most_calls: float
    """The same, but with all comments and not only a worthwhile part of them."""
    scan_calls: float = 0
    """What a scan takes. It is 0 if every sync reads everything."""
    schedule: str = DEFAULT_SCHEDULE
    keeps_interval: bool = False
    keeps_schedule: bool = False
    """Whether the budget may not slow these, because it is the automatic one and a catalog states them."""
    schema_lifetime: float = HOUR
    """For how long a table with the feed relies on a schema. Not every change to one yields a payload."""


def demand_of(
    key: Key, resource: Resource, entry: Entry, accounts: Accounts, is_pinged: bool = False
) -> Demand:
    """What a binding asks of Airtable, by its settings and its stored size."""
    reading = entry.reading
    mode = ReadMode.LISTING
    lane = Lane.UPKEEP
    scan_calls = 0
    if key and key.kind == RECORDS:
        mode = ReadMode.FULL_REFRESH if resource.always_scanned else reading.mode or ReadMode.POLL
        pages = max(1, reading.pages, math.ceil((entry.size - reading.departed) / resource.page_size))
        # Where a scan costs as little as a poll, or there can be no poll, the scan is the read of changes.
        if mode is ReadMode.FULL_REFRESH and (pages == 1 or resource.always_scanned):
            calls = pages
        else:
            calls = 0 if mode is ReadMode.FEED else 1
            scan_calls = pages
        lane = Lane.CHANGES if calls <= 1 else Lane.UPKEEP
    elif key and key.kind == COMMENTS:
        calls = max(1, reading.least_pages)
    else:
        calls = 1 if key == BASES_ID else 1 + len(accounts.of("").bases)
    usual = (_PINGED_INTERVALS if is_pinged else _INTERVALS)[mode]
    keeps_interval = accounts.is_automatic and bool(resource.interval)
    keeps_schedule = accounts.is_automatic and mode.is_incremental and resource.schedule != DEFAULT_SCHEDULE
    return Demand(
        base_id=key.base_id if key else "",
        mode=mode,
        interval=max(1, parse_duration(resource.interval)) if resource.interval else usual,
        lane=lane,
        calls=calls,
        most_calls=max(calls, reading.pages) if key and key.kind == COMMENTS else calls,
        scan_calls=scan_calls,
        schedule=resource.schedule,
        keeps_interval=keeps_interval,
        keeps_schedule=keeps_interval or keeps_schedule,
        schema_lifetime=2 * HOUR if is_pinged else HOUR,
    )


def listing_pause(accounts: Iterable[Account]) -> float:
    """The least seconds between two reads of all bases, which get a tenth of each of these tight budgets."""
    return max((each.time_to_earn(1 + len(each.bases), 1 / 10) for each in accounts), default=0)


def unaffordable_notice(demand: Demand, account: Account) -> str:
    """Says that a binding's scans are too large for its budget ever to pay for, or is empty text."""
    calls = max(demand.calls, demand.scan_calls)
    if demand.keeps_schedule or not account.limit or calls <= max(1, account.largest_claim):
        return ""
    return (
        f"One scan of it takes {calls:,.0f} calls, which is more than half of the budget, so none is made. "
        f"A budget of {3 * calls:,.0f} would pay for one a month."
    )
