"""Keeps track of which bindings are failing, and tells the user."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from ..errors import ConnectorError
from ..safe_text import and_more
from ..settings.resource_id import ResourceId

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """Why a binding is not up to date."""

    id: ResourceId | None
    """None if it was the search for new tables that failed."""
    name: str
    error: ConnectorError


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

    def note_failure(self, failure: Failure) -> None:
        """Notes a failure, and logs it unless it repeats the last."""
        previous = self.failures.get(failure.id)
        self.failures[failure.id] = failure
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
