"""What the bindings of a capture have in common: the timetable, the budget and the status."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from ..airtable.errors import ReadError
from ..settings.durations import HOUR
from ..settings.resource_id import ResourceId
from .budget import DISCOVERY_LOAD, Load, forecast
from .connection import Connection
from .read_mode import ReadMode
from .schedule import interval_of
from .state import Common

log = logging.getLogger(__name__)

DISCOVERY = "Discovery"


def month_of(moment: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(moment))


class Overview:
    def __init__(self, connection: Connection, common: Common, once: bool, share: float) -> None:
        """`share` is the shard's part of the budget."""
        self.once = once
        self.clock = connection.clock
        self.failures: dict[str, ReadError] = {}
        """Why bindings are waiting, by their names."""
        self._client = connection.api.client
        self._common = common
        self._budget = round(connection.endpoint.advanced.monthly_call_budget * share)
        self._expected: set[ResourceId] | None = None
        self._loads: dict[ResourceId | None, Load] = {}
        self._forecast_logged = False
        self._counted = 0
        self._anchor = common.anchor = self.clock() if common.anchor is None else common.anchor

    # The timetable

    def interval(self, setting: str | None, mode: ReadMode) -> float:
        return interval_of(setting, mode, self._common.stretch)

    def next_tick(self, after: float, interval: float) -> float:
        """The first whole number of intervals from the anchor that lies after a time."""
        return self._anchor + (math.floor((after - self._anchor) / interval + 1e-9) + 1) * interval

    def next_discovery(self, after: float, pause: float | None) -> float:
        return self.next_tick(after, pause or self.interval(None, ReadMode.LISTING))

    async def sleep_until(self, due: Callable[[], float]) -> float:
        """Asks again on waking, because the intervals may have changed. Returns the time that came."""
        while (delay := (moment := due()) - self.clock()) > 0:
            await asyncio.sleep(min(delay, HOUR) + 0.001)
        return moment

    # The budget

    @property
    def calls(self) -> int:
        """In this run."""
        return self._client.calls

    def count_calls(self) -> None:
        month = month_of(self.clock())
        self._common.calls = {month: self._common.calls.get(month, 0) + self.calls - self._counted}
        self._counted = self.calls

    def expect(self, resource_ids: set[ResourceId], adopts: bool) -> None:
        self._loads = {id: load for id, load in self._loads.items() if id in resource_ids}
        self._expected = resource_ids
        if adopts:
            self._loads[None] = DISCOVERY_LOAD
        self._report()
        self._fit()

    def weigh(self, resource_id: ResourceId, load: Load) -> None:
        if self._loads.get(resource_id) != load:
            self._loads[resource_id] = load
            self._fit()

    def _fit(self) -> None:
        if self._expected is None or not self._expected <= self._loads.keys():
            return  # Not every size is known yet.
        result, common = forecast(self._loads.values(), self._budget), self._common
        news = result.stretch != common.stretch or abs(result.calls - common.forecast) > 0.1 * common.forecast
        if news or not (self._forecast_logged or self.once):
            common.stretch, common.forecast, self._forecast_logged = result.stretch, result.calls, True
            log.info("%s", result.summary())
            for warning in result.warnings():
                log.warning("%s", warning)

    # The status

    def failed(self, name: str, error: ReadError) -> None:
        known, self.failures[name] = self.failures.get(name), error
        if str(known) != str(error):
            log.warning("%s %s. %s", name, "is skipped" if self.once else "is waiting", error)
            self._report()

    def succeeded(self, name: str) -> None:
        if self.failures.pop(name, None):
            log.info("%s works again.", name)
            self._report()

    def _report(self) -> None:
        if self.once:
            return
        count = len(self._expected or ())
        status = f"Capturing {count} binding{'' if count == 1 else 's'}."
        if self.failures:
            name, error = next(iter(self.failures.items()))
            others = f" and {len(self.failures) - 1} more" if len(self.failures) > 1 else ""
            status += f" Waiting: {name}{others}. {error}"
        log.info("%s", status, extra={"fields": {"eventType": "connectorStatus"}})
