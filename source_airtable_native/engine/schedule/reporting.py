"""Tells the log, and through the state `status`, what the budget is and what it is doing."""

import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...settings.durations import DAY, MINUTE
from ...settings.resource_id import ResourceId
from ..state.model import Common
from .allowance import monthly_pace, next_month
from .budget import Budget
from .forecast import forecast
from .notices import budget_spent_notice, deferral_notice, limit_notice, overrun_notice, slowdown_notice
from .policy import Intervals, Key, stretch_of
from .timetable import Timetable

log = logging.getLogger(__name__)

_PAUSE = 10 * MINUTE


class BudgetReporter:
    """Logs the budget when a run starts or the budget changes, and a slowdown at most once a day."""

    def __init__(self, budget: Budget, timetable: Timetable, common: Common, once: bool) -> None:
        self._budget = budget
        self._timetable = timetable
        self._common = common
        self._once = once
        self._deferred: list[tuple[str, float]] = []
        self._unreported: set[ResourceId] | None = None
        self._reported_at = -math.inf
        self._logged_at: dict[str, float] = {}
        self._logged_limit = common.spending.logged_limit if once else ""

    def expect(self, resource_ids: Collection[ResourceId]) -> None:
        """Holds the first report back until each of these bindings has had its turn."""
        if self._unreported is None:
            self._unreported = set(resource_ids)
        self._unreported.intersection_update(resource_ids)

    def note_deferral(self, name: str, due: float) -> None:
        """Notes that a single run does not read a binding."""
        self._deferred.append((name, due))

    def note_turn(self, resource_id: ResourceId) -> None:
        """Notes that a binding has had a turn, and reports if that is due."""
        if self._unreported is None:
            return
        self._unreported.discard(resource_id)
        is_due = abs(self._timetable.clock() - self._reported_at) >= _PAUSE
        if is_due and not self._unreported and not self._once:
            self.report()

    def report(self) -> None:
        """Brings the forecast and the slowdown in the state up to date, and logs what is news."""
        budget = self._budget
        common = self._common
        loads = self._timetable.loads
        self._reported_at = self._timetable.clock()
        intervals = self._timetable.all_intervals()
        common.forecast = forecast(loads, budget.limit, budget.uncapped_bases, budget.share).calls
        common.stretch = stretch_of(loads, intervals)

        notice = limit_notice(budget.limit.calls, budget.limit.why, list(budget.uncapped_bases))
        if notice != self._logged_limit:
            idle = f" While nobody edits, this takes about {common.forecast:,} calls a month."
            log.info("%s%s", notice, "" if self._once else idle)
            self._logged_limit = notice
            common.spending.logged_limit = notice
        slowdown = self._slowdown(intervals)
        if self._deferred:
            log.info("%s", deferral_notice(self._deferred, budget.limit))
        elif slowdown and not self._once:
            is_spent = budget.limit.calls and budget.balance.used >= budget.balance.limit
            self._log_daily("slowdown", logging.WARNING if is_spent else logging.INFO, slowdown)
        common.slowdown = slowdown
        self._warn_of_overrun()

    def _slowdown(self, intervals: Mapping[Key, Intervals]) -> str:
        limit = self._budget.limit
        balance = self._budget.balance
        if limit.calls and balance.used >= balance.limit:
            return budget_spent_notice(limit, next_month(balance.now))
        if self._deferred:
            return deferral_notice(self._deferred, limit)
        if self._timetable.reads_everything:
            intervals = {key: self._timetable.intervals(key) for key in intervals}
            intervals = {key: replace(each, is_slowed=False) for key, each in intervals.items()}
        return slowdown_notice(self._timetable.loads, intervals, limit, next_month(balance.now))

    def _warn_of_overrun(self) -> None:
        budget = self._budget
        if budget.limit.is_stated or not budget.has_honoured_settings:
            return
        real_pace = monthly_pace(budget.pace, budget.balance.now)
        if real_pace and real_pace > budget.balance.limit:
            self._log_daily("overrun", logging.WARNING, overrun_notice(real_pace, budget.limit))

    def _log_daily(self, topic: str, level: int, message: str) -> None:
        now = self._timetable.clock()
        if abs(now - self._logged_at.get(topic, -math.inf)) >= DAY:
            self._logged_at[topic] = now
            log.log(level, "%s", message)
