"""When bindings come due."""

import asyncio
import math
from collections.abc import Callable

from ...airtable.client import Clock
from ...settings.durations import HOUR
from ..read_mode import ReadMode
from ..state.model import Common
from .intervals import interval_of


class Timetable:
    """Counts all intervals from one anchor, so that a base's tables come due together and share reads."""

    def __init__(self, common: Common, clock: Clock) -> None:
        self.clock = clock
        self._common = common
        if common.anchor is None:
            common.anchor = clock()
        self._anchor = common.anchor

    def interval(self, setting: str | None, mode: ReadMode) -> float:
        """The seconds between two syncs of a binding with this `interval` setting."""
        return interval_of(setting, mode, self._common.stretch)

    def next_tick(self, after: float, interval: float) -> float:
        """The first whole number of intervals from the anchor that lies after a time."""
        ticks = math.floor((after - self._anchor) / interval + 1e-9) + 1
        return self._anchor + ticks * interval

    async def sleep_until(self, due: Callable[[], float]) -> float:
        """Sleeps until a time, and returns it. It asks again hourly, because intervals can change."""
        while True:
            moment = due()
            delay = moment - self.clock()
            if delay <= 0:
                return moment
            await asyncio.sleep(min(delay, HOUR) + 0.001)
