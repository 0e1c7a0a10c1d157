"""Counts a running capture's calls, and keeps its intervals within the budget."""

import logging
import math
import time
from collections.abc import Collection

from ...settings.durations import MINUTE
from ...settings.resource_id import ResourceId
from ..connection import Connection
from ..state.model import Common
from .forecast import DISCOVERY_LOAD, Load, forecast

log = logging.getLogger(__name__)

_REFIT_PAUSE = MINUTE


def month_of(moment: float) -> str:
    """The calendar month in UTC, such as `2026-01`."""
    return time.strftime("%Y-%m", time.gmtime(moment))


class Budget:
    """Fits the stretch of unset intervals to the bindings' loads."""

    def __init__(self, connection: Connection, common: Common, once: bool, share: float) -> None:
        """`share` is the shard's part of the budget."""
        self._connection = connection
        self._common = common
        self._limit = round(connection.endpoint.advanced.monthly_call_budget * share)
        self._loads: dict[ResourceId | None, Load] = {}
        self._unweighed: set[ResourceId] | None = None
        self._needs_fit = False
        self._fitted_at = -math.inf
        self._owes_log_line = not once
        self._counted = 0

    def count_calls(self) -> None:
        """Adds the calls since the last count to the month's total in the state."""
        month = month_of(self._connection.clock())
        new_calls = self._connection.calls - self._counted
        self._counted += new_calls
        self._common.calls = {month: self._common.calls.get(month, 0) + new_calls}

    def note_bindings(self, running: Collection[ResourceId], discovers: bool) -> None:
        """Notes which bindings run now. There is no forecast until each has been weighed."""
        self._loads = {id: load for id, load in self._loads.items() if id in running}
        self._unweighed = {id for id in running if id not in self._loads}
        if discovers:
            self._loads[None] = DISCOVERY_LOAD
        self._needs_fit = True
        self._fitted_at = -math.inf
        self._fit()

    def weigh(self, resource_id: ResourceId, load: Load) -> None:
        """Notes what a binding asks of Airtable."""
        self._needs_fit |= self._loads.get(resource_id) != load
        self._loads[resource_id] = load
        if self._unweighed:
            self._unweighed.discard(resource_id)
        self._fit()

    def _fit(self) -> None:
        now = self._connection.clock()
        all_weighed = self._unweighed is not None and not self._unweighed
        # A fit takes time for every binding, so one for each change would grow with the square of them.
        if not (self._needs_fit and all_weighed) or abs(now - self._fitted_at) < _REFIT_PAUSE:
            return
        self._needs_fit = False
        self._fitted_at = now
        result = forecast(self._loads.values(), self._limit)
        common = self._common
        has_changed = (
            result.stretch != common.stretch or abs(result.calls - common.forecast) > 0.1 * common.forecast
        )
        if has_changed or self._owes_log_line:
            common.stretch = result.stretch
            common.forecast = result.calls
            self._owes_log_line = False
            log.info("%s", result.summary())
            for warning in result.warnings():
                log.warning("%s", warning)
