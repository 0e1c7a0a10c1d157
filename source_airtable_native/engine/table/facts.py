"""Works out the strategy's facts from a table's stored progress."""

import math

from ...settings.models import Resource
from ...settings.schedules import next_refresh
from ..read_mode import ReadMode, ScanReason
from ..state.model import ReadProgress
from ..turn import Turn
from .fingerprint import hash_settings
from .projection import Projection
from .strategy import Facts


def stored_facts(reading: ReadProgress, projection: Projection, now: float) -> Facts:
    """The facts that depend neither on the change feed nor on the budget."""
    return Facts(
        mode=reading.mode or ReadMode.POLL,
        scan_request=scan_request(reading, projection.resource, projection),
        has_unfinished_scan=reading.scan is not None,
        has_finished_slices=bool(reading.scan and reading.scan.done),
        schedule_is_due=schedule_due(reading, projection.resource, now) <= now,
    )


def scan_request(
    reading: ReadProgress, resource: Resource, projection: Projection | None
) -> ScanReason | None:
    """Why nothing but a new scan can bring the destination in line, as far as is known."""
    if reading.scanned_at is None:
        return ScanReason.FIRST_LOAD
    if reading.settings and reading.settings != hash_settings(resource):
        return ScanReason.SETTINGS_CHANGED
    if projection and reading.files_url != projection.files_hash:
        return ScanReason.SETTINGS_CHANGED
    if reading.scan_request:
        return reading.scan_request
    if not reading.fingerprint:
        return ScanReason.REQUESTED_EARLIER
    is_outdated = projection is not None and projection.fingerprint.outdates(reading)
    return ScanReason.FIELDS_CHANGED if is_outdated else None


def schedule_due(reading: ReadProgress, resource: Resource, now: float) -> float:
    """When the schedule next asks for a scan."""
    if reading.mode is ReadMode.FULL_REFRESH:
        return math.inf
    if reading.scanned_at is None or reading.scanned_at > now:  # The host's clock may have been set back.
        return now
    return next_refresh(resource.schedule, reading.scanned_at)


def can_rest(reading: ReadProgress, resource: Resource, turn: Turn) -> bool:
    """Whether a table of which the feed has no news may go without its schema, which would cost a call."""
    is_scan_due = schedule_due(reading, resource, turn.began_at) <= turn.began_at
    return (
        turn.is_tight
        and reading.schema_read_for == turn.settings_hash
        and 0 <= turn.began_at - reading.schema_read_at < turn.schema_lifetime
        and not (reading.linked or reading.scan or scan_request(reading, resource, None))
        and (not is_scan_due or (reading.scan_is_deferred and not turn.may_scan()))
    )
