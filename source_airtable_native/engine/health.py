"""Keeps track of which bindings are failing, and tells the user."""

import logging
from collections import Counter
from collections.abc import Collection

from ..airtable.errors import BudgetSpent, ReadError
from ..errors import ConnectorError, Failure
from ..safe_text import and_more
from ..settings.durations import format_moment
from ..settings.resource_id import ResourceId
from .bindings import log_fields
from .files.notices import expiry_notice
from .state.model import Health

log = logging.getLogger(__name__)

Key = ResourceId | None
"""A binding's id, or None for discovery."""


class HealthBoard:
    """Logs each failure once, and reports the capture's status to Flow."""

    def __init__(self, once: bool) -> None:
        self.failures: dict[Key, Failure] = {}
        self.change_counts = Counter[Key]()
        self.failure_counts = Counter[Key]()
        """These two are for the metrics, and outlast the restart of a binding."""
        self.expiring = 0
        self._once = once
        self._binding_count = 0

    def note_bindings(self, running: Collection[ResourceId]) -> None:
        """Notes which bindings run now."""
        self._binding_count = len(running)
        self.failures = {id: failure for id, failure in self.failures.items() if id is None or id in running}
        self._report()

    def note_failure(self, resource_id: Key, name: str, error: ConnectorError) -> None:
        """Notes a failed sync."""
        self.failure_counts[resource_id] += 1
        self._show_failure(resource_id, name, error)

    def note_health(self, resource_id: Key, name: str, health: Health, has_tried: bool) -> None:
        """Notes how a binding stands between syncs. It can be failing before this run has tried it."""
        if health.problem and self._once and not has_tried:
            error = ReadError(
                f"{health.problem} To save calls, it is not tried again until "
                f"{format_moment(health.next_read_at or 0)}, unless you name it in --resync."
            )
            error.temporary = health.problem_is_temporary
            self._show_failure(resource_id, name, error)
        elif health.overdue:
            self._show_failure(resource_id, name, BudgetSpent(health.overdue))
        elif not health.problem and (failure := self.failures.pop(resource_id, None)):
            log.info("%s works again.", failure.name)
            self._report()

    def _show_failure(self, resource_id: Key, name: str, error: ConnectorError) -> None:
        """Logs a failure, unless it repeats."""
        failure = Failure(str(resource_id) if resource_id else None, name, error)
        previous = self.failures.get(resource_id)
        self.failures[resource_id] = failure
        if not previous or str(previous.error) != str(failure.error):
            outcome = "is skipped" if self._once else "is waiting"
            extra = log_fields("failed", name, failure.id, temporary=error.temporary)
            log.warning("%s %s. %s", name, outcome, error, extra=extra)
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
