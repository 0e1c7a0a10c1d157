"""Works out the strategy's facts from a table's stored progress."""

import math

from ...settings.models import Resource
from ..read_mode import ReadMode
from ..schedule.intervals import next_refresh
from ..state.model import ReadProgress
from .projection import Projection
from .strategy import Facts, ScanReason


def stored_facts(reading: ReadProgress, projection: Projection, now: float) -> Facts:
    """The facts that do not depend on the change feed."""
    return Facts(
        mode=reading.mode or ReadMode.POLL,
        scan_request=scan_request(reading, projection),
        has_unfinished_scan=reading.scan is not None,
        has_finished_slices=bool(reading.scan and reading.scan.done),
        schedule_is_due=schedule_due(reading, projection.resource, now) <= now,
    )


def scan_request(reading: ReadProgress, projection: Projection) -> ScanReason | None:
    """Why nothing but a new scan can bring the destination in line, if that is so."""
    if reading.scanned_at is None:
        return ScanReason.FIRST_LOAD
    if reading.scan_request:
        return reading.scan_request
    if not reading.fingerprint:
        return ScanReason.REQUESTED_EARLIER
    return ScanReason.FIELDS_CHANGED if projection.fingerprint.outdates(reading) else None


def schedule_due(reading: ReadProgress, resource: Resource, now: float) -> float:
    """When the schedule next asks for a scan."""
    if reading.mode is ReadMode.FULL_REFRESH:
        return math.inf
    if reading.scanned_at is None or reading.scanned_at > now:  # The host's clock may have been set back.
        return -math.inf
    return next_refresh(resource.schedule, reading.scanned_at)
