"""Keeps track of which bindings are failing, and tells the user."""

import logging
import math
from collections import Counter
from collections.abc import Collection

from ...errors import ConnectorError, Failure
from ...safe_text import and_more
from ...settings.resource_id import ResourceId
from ..bindings import log_fields
from ..files.notices import expiry_notice

log = logging.getLogger(__name__)


class HealthBoard:
    """Logs each failure once, and reports the capture's status to Flow."""

    def __init__(self, once: bool, already_failing: int) -> None:
        """`already_failing` is how many bindings were failing when the last run ended."""
        self.failures: dict[ResourceId | None, Failure] = {}
        self.change_counts = Counter[ResourceId]()
        self.failure_counts = Counter[ResourceId]()
        """These two are for the metrics, and outlast the restart of a binding."""
        self.expiring = 0
        self._once = once
        self._binding_count = 0
        self._already_failing = already_failing
        self._recoveries: dict[str, float] = {}

    @property
    def failing_count(self) -> int:
        """How many bindings are failing, including those that this run has not tried yet."""
        return max(len(self.failures), self._already_failing)

    def last_recovery(self, base_id: str) -> float:
        """When a failing binding of the base last worked again, which is a sign that the others may too."""
        return self._recoveries.get(base_id, -math.inf)

    def note_bindings(self, running: Collection[ResourceId]) -> None:
        """Notes which bindings run now."""
        self._binding_count = len(running)
        self.failures = {id: failure for id, failure in self.failures.items() if id is None or id in running}
        self._report()

    def note_failure(self, resource_id: ResourceId | None, name: str, error: ConnectorError) -> None:
        """Notes the failure of a binding, or with None that of discovery. It is logged unless it repeats."""
        failure = Failure(str(resource_id) if resource_id else None, name, error)
        previous = self.failures.get(resource_id)
        self.failures[resource_id] = failure
        if not previous or str(previous.error) != str(failure.error):
            outcome = "is skipped" if self._once else "is waiting"
            extra = log_fields("failed", name, failure.id, temporary=error.temporary)
            log.warning("%s %s. %s", name, outcome, error, extra=extra)
            self._report()

    def note_success(self, resource_id: ResourceId | None, now: float) -> None:
        """Clears a failure, if there was one."""
        if failure := self.failures.pop(resource_id, None):
            self._already_failing = 0
            self._recoveries[resource_id.base_id if resource_id else ""] = now
            log.info("%s works again.", failure.name)
            self._report()

    def note_expiring(self, name: str, attachments: int) -> None:
        """Notes how many attachments a first load has sent without copying their files."""
        self.expiring += attachments
        if attachments:
            log.info("%s: %s", name, expiry_notice(attachments))

    def _report(self) -> None:
        if self._once:
            return
        status = f"Capturing {self._binding_count} binding{'' if self._binding_count == 1 else 's'}."
        if self.failures:
            first = next(iter(self.failures.values()))
            status += f" Waiting: {and_more([first.name], len(self.failures))}. {first.error}"
        log.info("%s", status, extra={"fields": {"eventType": "connectorStatus"}})
