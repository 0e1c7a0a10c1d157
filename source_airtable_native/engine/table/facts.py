"""Works out the strategy's facts from a table's stored progress."""

import math

from ...settings.durations import HOUR, WEEK
from ...settings.models import Resource
from ..read_mode import ReadMode, ScanReason
from ..schedule.intervals import next_refresh
from ..schedule.policy import Intervals
from ..state.model import ReadProgress
from .fingerprint import hash_settings
from .projection import Projection
from .strategy import Facts


def stored_facts(reading: ReadProgress, projection: Projection, intervals: Intervals, now: float) -> Facts:
    """The facts that depend neither on the change feed nor on the budget's balance."""
    # A slowed refresh takes the place of the poll that is nearest to its time.
    since_scan = abs(now - (reading.scanned_at or 0))
    return Facts(
        mode=reading.mode or ReadMode.POLL,
        scan_request=scan_request(reading, projection.resource, projection),
        has_unfinished_scan=reading.scan is not None,
        has_finished_slices=bool(reading.scan and reading.scan.done),
        schedule_is_due=schedule_due(reading, projection.resource, now, intervals.scan) <= now,
        refresh_is_due=since_scan + intervals.sync / 2 >= intervals.scan,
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


def schedule_due(reading: ReadProgress, resource: Resource, now: float, least_gap: float = 0) -> float:
    """When the schedule next asks for a scan. With a `least_gap` between scans, firings are left out."""
    if reading.mode is ReadMode.FULL_REFRESH:
        return math.inf
    if reading.scanned_at is None or reading.scanned_at > now:  # The host's clock may have been set back.
        return -math.inf
    if not resource.schedule:
        return reading.scanned_at + max(WEEK, least_gap)
    # A scan begins a little after its firing, and whole hours keep the cache of firings useful.
    skipped = max(0, least_gap // HOUR - 1) * HOUR if least_gap > 2 * HOUR else least_gap
    return next_refresh(resource.schedule, reading.scanned_at + skipped)
