"""Says what the budget is, and what it holds back. The log, `plan` and `status` share these sentences."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping

from ..airtable.meter import Purpose
from ..safe_text import and_more
from ..settings.durations import DAY, HOUR, format_moment
from ..settings.resource_id import without_table_id
from .budget.account import MONTH, Account
from .budget.accounts import Accounts
from .forecast import forecast
from .schedule.scheduler import Scheduler
from .schedule.timing import Run
from .state.state import State

log = logging.getLogger(__name__)

_SETTING = "advanced.monthly_call_budget (or --budget)"
HOW_TO_RAISE = f"If your plan allows more calls, raise {_SETTING}."


def limit_notice(accounts: Accounts, base_names: Mapping[str, str]) -> str:
    """Which budgets apply, and why."""
    alike = defaultdict[tuple[int, str], list[Account]](list)
    for account in accounts:
        alike[account.limit, account.why].append(account)
    sentences = []
    for (limit, why), group in alike.items():
        names = [base_names.get(base_id, base_id) for account in group for base_id in account.bases]
        scope = ""
        if len(alike) > 1 or len(group) > 1:
            workspaces = f"each of the {len(group):,} workspaces" if len(group) > 1 else "the workspace"
            scope = f" for {workspaces} of {and_more(names[:3], len(names))}"
        budget = f"The budget is {limit:,} calls a month" if limit else "There is no limit on calls"
        sentences.append(f"{budget}{scope}, because {why}.")
    return " ".join(sentences)


def stored_base_names(state: State) -> dict[str, str]:
    """The name of each base, as far as its bindings' names show it."""
    return {id.base_id: entry.identity.name.partition("/")[0] for id, entry in state.entries.items()}


def deferral_notice(state: State, accounts: Accounts) -> str:
    """What the budget holds back and until when, or empty text if it holds nothing back."""
    deferred = {id: entry for id, entry in state.captured().items() if entry.health.deferred_until}
    parts = []
    for what, is_deferred in (("", True), ("the scan of ", False)):
        entries = [entry for entry in deferred.values() if entry.health.is_deferred == is_deferred]
        if entries:
            names = and_more([without_table_id(each.identity.name) for each in entries[:3]], len(entries))
            times = [entry.health.deferred_until or 0 for entry in entries]
            until = " to ".join(dict.fromkeys(map(format_moment, (min(times), max(times)))))
            parts.append(f"{what}{names}, until {until}")
    if not parts:
        return ""
    limits = " and ".join(sorted({f"{accounts.of(id.base_id).limit:,}" for id in deferred}))
    what = "; and ".join(parts)
    return f"To stay within the budget of {limits} calls a month, it has deferred {what}. {HOW_TO_RAISE}"


def overrun_notice(calls_a_month: int, limit: int) -> str:
    """The warning that stated intervals or schedules take more than the automatic budget."""
    return (
        f"The stated intervals and schedules lead to about {calls_a_month:,} calls a month, which passes the "
        f"budget of {limit:,}. Lengthen or remove them, or set {_SETTING}, which wins over them."
    )


def real_pace(state: State, accounts: Accounts) -> int | None:
    """The calls that 30 days take at this month's pace, without first loads. None in the first hour."""
    now = accounts.clock()
    month_began = now - now % DAY - (time.gmtime(now).tm_mday - 1) * DAY
    age = now - max(month_began, state.common.anchor or now)
    purposes = accounts.this_month.purposes
    return (
        round((sum(purposes.values()) - purposes.get(Purpose.FIRST_LOAD, 0)) * MONTH / age)
        if age > HOUR
        else None
    )


class Reporter:
    """Logs the budget when it changes, and what it holds back at most once a day."""

    def __init__(self, state: State, run: Run, scheduler: Scheduler) -> None:
        self._state = state
        self._run = run
        self._jobs = scheduler.jobs
        self._logged_at: dict[str, float] = {}
        self._logged_limit = state.common.spending.logged_limit if run.once else ""
        self._reported_version = 0
        self._has_been_idle = False

    def note_booking(self, is_idle: bool) -> None:
        """Logs what is news in a capture that keeps running, once its first syncs have ended."""
        if self._run.once or not (is_idle or self._has_been_idle):
            return
        if self._is_time_for("forecast", DAY) or self._run.accounts.version != self._reported_version:
            self._report_budget()
        if not self._has_been_idle:
            self._has_been_idle = True
            self._report_start()
        deferred = [job for job in self._jobs.values() if job.timing.key and job.health.deferred_until]
        if deferred and self._is_time_for("deferral", DAY):
            log.info("%s", deferral_notice(self._state, self._run.accounts))
        pinged = next((job for job in deferred if job.timing.pinged_since and job.health.is_deferred), None)
        if pinged and self._is_time_for("ping", HOUR):
            until = format_moment(pinged.health.next_read_at or 0)
            log.info(
                "The budget holds back the pings of %s, until %s.", pinged.task.name.partition("/")[0], until
            )

    def report_single_run(self) -> None:
        """Logs what a single run has not read."""
        self._report_budget()
        if notice := deferral_notice(self._state, self._run.accounts):
            log.info("%s", notice)

    def _report_start(self) -> None:
        healths = [entry.health for entry in self._state.captured().values()]
        now = self._run.clock()
        is_behind = any(each.problem or each.next_scan_at or each.synced_at is None for each in healths)
        is_behind |= any(each.is_deferred and (each.synced_at or 0) + each.interval < now for each in healths)
        if healths and not is_behind:
            next_read = min(each.next_read_at or now for each in healths)
            log.info(
                "Everything is up to date. The next look for changes is at %s.", format_moment(next_read)
            )

    def _report_budget(self) -> None:
        accounts = self._run.accounts
        common = self._state.common
        self._reported_version = accounts.version
        result = forecast({key: job.request().demand for key, job in self._jobs.items()}, accounts)
        common.forecast = result.by_purpose.total()
        notice = limit_notice(accounts, stored_base_names(self._state))
        if notice != self._logged_limit:
            idle = f" While nobody edits, this takes about {common.forecast:,} calls a month."
            log.info("%s%s", notice, "" if self._run.once else idle)
            self._logged_limit = notice
            common.spending.logged_limit = notice
        overruns = result.overruns
        if self._run.once:  # The scheduler decides how often they are really read.
            pace = real_pace(self._state, accounts) or 0
            overruns = [(pace, accounts.limit)] if overruns and pace > accounts.limit > 0 else []
        if overruns and self._is_time_for("overrun", DAY):
            log.warning("%s", overrun_notice(*overruns[0]))

    def _is_time_for(self, topic: str, pause: float) -> bool:
        now = self._run.clock()
        is_time = abs(now - self._logged_at.get(topic, -math.inf)) >= pause
        if is_time:
            self._logged_at[topic] = now
        return is_time
