"""The sentences that explain the budget, which the log, `plan` and `status` share."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...safe_text import and_more
from ...settings.durations import format_duration
from ...settings.resource_id import without_table_id
from ..read_mode import ReadMode
from .allowance import Limit
from .policy import Intervals, Key, Load

_SETTING = "advanced.monthly_call_budget (or --budget)"
_HOW_TO_RAISE = f"If your plan allows more calls, raise {_SETTING}."

DEFERRED_SCAN_NOTICE = (
    "It is owed a scan, which is deferred until the budget has room or its next routine scan is due. Edits "
    f"still arrive meanwhile. {_HOW_TO_RAISE}"
)


def format_moment(moment: float) -> str:
    """A time in UTC, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


def limit_notice(calls: int, why: str, uncapped_bases: Sequence[str]) -> str:
    """Which budget applies and why, and how to raise it."""
    if not calls:
        return f"There is no limit on calls, because {_SETTING} is 0."
    notice = f"The budget is {calls:,} calls a month, because {why}."
    if uncapped_bases:
        bases = and_more(list(uncapped_bases[:3]), len(uncapped_bases))
        notice += f" It leaves out {bases}: a base of more than 50,000 records is on a plan with no cap."
    return f"{notice} {_HOW_TO_RAISE}"


def budget_spent_notice(limit: Limit, resumes_at: float) -> str:
    """Why no further call is made this month."""
    until = format_moment(resumes_at)
    return f"This month's budget of {limit.calls:,} calls is spent, until {until}. {_HOW_TO_RAISE}"


def slowdown_notice(
    loads: Mapping[Key, Load], intervals: Mapping[Key, Intervals], limit: Limit, until: float
) -> str:
    """What the budget slows down, or empty text if it slows nothing. `until` is the end of the month."""
    slowest = defaultdict[str, list[float]](list)
    for key, load in loads.items():
        if intervals[key].is_slowed:
            what = "comments, metadata and new tables" if load.mode is ReadMode.LISTING else "changes"
            slowest[f"{what} are read"].append(intervals[key].sync)
        if intervals[key].scan:
            slowest["scheduled scans run" if load.mode.is_incremental else "full refreshes run"].append(
                intervals[key].scan
            )
    if not slowest:
        return ""
    parts = [f"{what} every {_range(lengths)}" for what, lengths in sorted(slowest.items())]
    return (
        f"To stay within the budget of {limit.calls:,} calls a month, {'; '.join(parts)}. That lasts "
        f"until the load eases, and is worked out anew on {format_moment(until)[:10]}. {_HOW_TO_RAISE}"
    )


def deferral_notice(deferred: Sequence[tuple[str, float]], limit: Limit) -> str:
    """Which bindings a single run has not read, each given by its name and the time that it is due."""
    names = and_more([without_table_id(name) for name, _ in deferred[:3]], len(deferred))
    earliest = min(due for _, due in deferred)
    return (
        f"To stay within the budget of {limit.calls:,} calls a month, this run deferred {names}, until "
        f"{format_moment(earliest)} at the earliest. {_HOW_TO_RAISE}"
    )


def overrun_notice(calls_a_month: int, limit: Limit) -> str:
    """The warning that stated intervals or schedules take more than the automatic budget."""
    return (
        f"The stated intervals and schedules lead to about {calls_a_month:,} calls a month, which passes the "
        f"budget of {limit.calls:,}. Lengthen or remove them, or set {_SETTING}, which wins over them."
    )


def _range(lengths: list[float]) -> str:
    shortest = format_duration(min(lengths))
    longest = format_duration(max(lengths))
    return shortest if shortest == longest else f"{shortest} to {longest}"
