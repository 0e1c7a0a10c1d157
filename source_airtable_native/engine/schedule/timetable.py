"""Puts the work that is due in line at its budget's buckets, and works out when each gets its turn."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ...airtable.meter import Lane
from ..budget.account import BUCKETS, Account
from ..budget.accounts import Accounts
from ..health import Key
from .demand import Demand

_MARGIN = 0.25
"""A read of changes may cost more than on average, and a bucket forgives what it cannot pay. So such a read
waits for this much more than it needs, or the forgiven calls would be missing at the month's end."""


@dataclass(frozen=True)
class Claim:
    """One piece of work that waits for calls. What has been due for longest is first in line."""

    lane: Lane
    group: Hashable
    """The claims of a group share reads, so they are paid together."""
    calls: float
    due: float
    goes_first: bool = False
    """Whether it passes the line. Such work is cheap, or is paced by a rule of its own."""
    is_urgent: bool = False
    """Whether it goes at once, as long as it leaves the calls that are kept for reading changes."""
    follows: float = -math.inf
    """The end of the last read, if this one keeps its distance from that."""


@dataclass(frozen=True)
class Request:
    """What a binding wants to do next."""

    demand: Demand
    read: Claim
    free_at: float = math.inf
    """From when it is read without a turn, because the budget may not slow it."""
    scan: Claim | None = None
    scan_wakes: bool = False
    """Whether the scan's turn starts a sync. Otherwise the scan waits for the next."""


@dataclass(frozen=True)
class Booking:
    """When a binding is read, and from when it may be scanned. What can never be paid for is at infinity."""

    read_at: float
    scan_at: float


def book(requests: Mapping[Key, Request], accounts: Accounts, now: float) -> dict[Key, Booking]:
    """Fills the buckets, and returns the times at which they will have paid for each request."""
    lines = defaultdict[tuple[Account, Lane], dict[Hashable, list[Claim]]](dict)
    for request in requests.values():
        account = accounts.of(request.demand.base_id)
        needs_turn = request.free_at > max(request.read.due, now)
        for claim in filter(None, (request.read if needs_turn else None, request.scan)):
            lines[account, claim.lane].setdefault(claim.group, []).append(claim)
    paid_at = defaultdict[Hashable, float](lambda: now)
    for account in accounts:
        account.fill()
        for lane in BUCKETS if account.limit else ():
            paid_at |= _serve_line(account, lane, lines[account, lane], now)

    bookings = {}
    for key, request in requests.items():
        scan_at = max(request.scan.due, paid_at[request.scan.group]) if request.scan else math.inf
        due = min(request.read.due, scan_at) if request.scan_wakes else request.read.due
        bookings[key] = Booking(min(request.free_at, max(due, paid_at[request.read.group])), scan_at)
    return bookings


def _serve_line(
    account: Account, lane: Lane, line: Mapping[Hashable, list[Claim]], now: float
) -> dict[Hashable, float]:
    """When each group is paid: as soon as the bucket has had enough for it and for all ahead of it."""
    paid_at = {}
    spare = account.spare
    spacing = account.spacing(sum(claim.calls for claims in line.values() for claim in claims))
    ahead = 0.0
    margin = 0.0
    account.buckets.claimed[lane] = 0
    for group in sorted(
        line, key=lambda each: min((not claim.goes_first, claim.due) for claim in line[each])
    ):
        claims = line[group]
        calls = max(1, sum(claim.calls for claim in claims))
        if any(claim.is_urgent for claim in claims) and calls <= spare:
            spare -= calls
            paid_at[group] = now
        elif lane is Lane.UPKEEP and calls > max(1, account.largest_claim):
            paid_at[group] = math.inf
        else:
            calls = min(calls, account.largest_claim)
            ahead += calls
            if lane is Lane.CHANGES:  # Those behind it leave its margin too, or they would pass it.
                margin = max(margin, min(_MARGIN * calls, account.largest_claim - calls))
            if any(claim.due <= now for claim in claims):
                account.buckets.claimed[lane] = ahead + margin
            spaced = max(claim.follows for claim in claims) + spacing
            paid_at[group] = max(spaced, now + math.ceil(account.time_to_hold(lane, ahead + margin)))
    return paid_at
