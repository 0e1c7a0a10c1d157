"""Keeps track of which bindings are failing, and tells the user."""

import logging
from collections.abc import Collection

from ...errors import ConnectorError, Failure
from ...safe_text import and_more
from ...settings.resource_id import ResourceId

log = logging.getLogger(__name__)


class HealthBoard:
    """Logs each failure once, and reports the capture's status to Flow."""

    def __init__(self, once: bool) -> None:
        self.failures: dict[ResourceId | None, Failure] = {}
        self._once = once
        self._binding_count = 0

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
            log.warning(
                "%s %s. %s", failure.name, "is skipped" if self._once else "is waiting", failure.error
            )
            self._report()

    def note_success(self, resource_id: ResourceId | None) -> None:
        """Clears a failure, if there was one."""
        if failure := self.failures.pop(resource_id, None):
            log.info("%s works again.", failure.name)
            self._report()

    def _report(self) -> None:
        if self._once:
            return
        status = f"Capturing {self._binding_count} binding{'' if self._binding_count == 1 else 's'}."
        if self.failures:
            first = next(iter(self.failures.values()))
            status += f" Waiting: {and_more([first.name], len(self.failures))}. {first.error}"
        log.info("%s", status, extra={"fields": {"eventType": "connectorStatus"}})
