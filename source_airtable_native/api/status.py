"""Says how fresh each table is, and why, from the stored state alone."""

import time
from dataclasses import dataclass

from ..destinations.sql.table_status import TableStatus
from ..engine.budget.accounts import Accounts
from ..engine.feed.webhook import feed_advice
from ..engine.read_mode import ReadMode
from ..engine.reporting import deferral_notice, limit_notice, real_pace, stored_base_names
from ..engine.schedule.workspaces import note_stored_sizes
from ..engine.state.common import Common
from ..engine.state.model import Entry
from ..engine.state.state import State
from ..engine.table.poll import WHOLE_POLLS, WHOLE_POLLS_NOTICE
from ..errors import SettingsError
from ..settings.durations import MINUTE, parse_duration
from ..settings.resource_id import ResourceId
from .budget import WorkspaceBudget, iso_time, report_workspaces
from .files import FilesReport, report_files
from .stored import Store

_LATENESS = MINUTE


@dataclass(frozen=True)
class BindingStatus:
    """The status of one binding. The field names are those of `status --json`."""

    id: str
    name: str
    binding: int | None
    """Its number in the output of `capture`."""
    last_success: str | None
    age_seconds: int | None
    stale: bool
    """Whether its last success is older than `max_age`."""
    read: str | None
    why: str | None
    no_feed: str | None
    """Why its base has no change feed."""
    cells_from_feed: bool
    """Whether its changed records are taken from the feed's payloads, so that they cost no fetch."""
    why_fetched: str | None
    """Why they are not, if it has the feed."""
    interval_seconds: float
    next_read: str | None
    """None if only a scheduler of single runs decides that."""
    deferred_until: str | None
    """When its changes arrive, if the budget or its failures put that off."""
    blocked_retype: str | None
    """Which of its columns cannot be retyped, and why. Its rows are kept up to date all the same."""
    foreign_rows: int
    """How many rows someone else had inserted at the last scheduled scan."""
    notes: list[str]
    """What else a user should know about it, in sentences."""
    loading: bool
    """Whether its first load is under way, and has met no problem."""
    waiting: str | None
    """Why else it is not up to date."""


@dataclass(frozen=True)
class StatusReport:
    """The status of a capture. The field names are those of `status --json`."""

    bindings: list[BindingStatus]
    no_longer_captured: list[str]
    stopped: str | None
    """Why the last run failed, as a whole or in its search for new tables."""
    calls_this_month: int
    calls_by_purpose: dict[str, int]
    """Those of this month."""
    calls_per_month: int
    """The forecast for a month in which nobody edits."""
    real_calls_per_month: int | None
    """The pace of this month, without first loads."""
    monthly_call_budget: int
    """The sum over the workspaces, or 0 if one of them has no limit."""
    workspaces: list[WorkspaceBudget]
    budget: str
    """Which budgets apply, and why."""
    slowdown: str | None
    """What the budget is deferring."""
    stretch: float
    runs_once: bool
    """Whether the last run was a single one, so that the intervals and the forecast do not apply."""
    files: FilesReport | None
    fresh: bool
    """False if `max_age` was given, and a binding is stale or there is none."""


def read_status(store: Store, capture: str | None, max_age: str | None) -> StatusReport:
    """The status of a capture, as of now."""
    try:
        oldest = None if max_age is None else parse_duration(max_age)
    except ValueError as error:
        raise SettingsError(f"--max-age: {error}.") from None
    state = store.read(capture)
    now = time.time()
    active = sorted(state.captured(), key=lambda id: state.entries[id].identity.number or 0)
    statuses = store.table_statuses(capture)
    bindings = [_binding_status(state, id, statuses.get(id, TableStatus()), now, oldest) for id in active]
    identities = (entry.identity for entry in state.entries.values())
    note_stored_sizes(state)
    accounts = Accounts(state.common.spending, lambda: now + state.common.spending.clock_offset)
    healths = [entry.health for entry in state.captured().values() if entry.health.interval]
    files = state.common.files
    return StatusReport(
        bindings=bindings,
        no_longer_captured=[each.name for each in identities if each.name and each.number is None],
        stopped=_why_stopped(state.common),
        calls_this_month=sum(accounts.this_month.calls.values()),
        calls_by_purpose=accounts.this_month.purposes,
        calls_per_month=state.common.forecast,
        real_calls_per_month=real_pace(state, accounts),
        monthly_call_budget=accounts.limit,
        workspaces=report_workspaces(accounts),
        budget=limit_notice(accounts, stored_base_names(state)),
        slowdown=deferral_notice(state, accounts) or None,
        stretch=round(max((each.actual_interval / each.interval for each in healths), default=1), 1),
        runs_once=state.common.runs_once,
        files=report_files(files, files.url if files.is_on else ""),
        fresh=oldest is None or (bool(bindings) and not any(binding.stale for binding in bindings)),
    )


def _why_stopped(common: Common) -> str | None:
    health = common.discovery.health
    if (problem := health.problem or health.overdue) and not common.stopped:
        return f"New tables can't be found. {problem}"
    return common.stopped or None


def _notes(entry: Entry, table: TableStatus, refusal: str) -> list[str]:
    reading = entry.reading
    notes = [note for note in (table.blocked_retype, table.foreign_rows_note) if note]
    if reading.scan or entry.health.synced_at is None:
        unfinished = "A scan" if entry.health.synced_at else "Its first load"
        notes.append(f"{unfinished} has not finished. If no run is under way, the next one goes on with it.")
    if reading.mode is ReadMode.POLL:
        notes.append("A poll sees edits. Deletes and formulas that read the clock wait for the schedule.")
    if reading.whole_polls >= WHOLE_POLLS:
        notes.append(WHOLE_POLLS_NOTICE)
    if entry.health.next_scan_at:
        notes.append("The budget has deferred its scan. Some changes, such as deletes, wait for that.")
    if refusal:
        notes.append(feed_advice(refusal))
    return notes


def _binding_status(
    state: State, resource_id: ResourceId, table: TableStatus, now: float, oldest: float | None
) -> BindingStatus:
    entry = state.entries[resource_id]
    synced_at = entry.health.synced_at
    age = None if synced_at is None else max(0, now - synced_at)
    has_feed = entry.reading.mode is ReadMode.FEED
    why_fetched = entry.cells.obstacle or entry.cells.why_fetched
    return BindingStatus(
        id=str(resource_id),
        name=entry.identity.name,
        binding=entry.identity.number,
        last_success=iso_time(synced_at),
        age_seconds=None if age is None else round(age),
        stale=oldest is not None and (age is None or age > oldest),
        read=entry.reading.mode.label if entry.reading.mode else None,
        why=entry.reading.why or None,
        no_feed=state.webhook(resource_id.base_id).refusal or None,
        cells_from_feed=has_feed and not why_fetched,
        why_fetched=(why_fetched or None) if has_feed else None,
        interval_seconds=entry.health.actual_interval,
        next_read=iso_time(entry.health.next_read_at),
        deferred_until=iso_time(
            entry.health.next_read_at if entry.health.problem else entry.health.deferred_until
        ),
        blocked_retype=table.blocked_retype or None,
        foreign_rows=table.foreign_rows,
        notes=_notes(entry, table, state.webhook(resource_id.base_id).refusal),
        loading=age is None and not (entry.health.problem or entry.health.overdue or state.common.stopped),
        waiting=_why_waiting(entry, age, state.common, now),
    )


def _why_waiting(entry: Entry, age: float | None, common: Common, now: float) -> str | None:
    if problem := entry.health.problem or entry.health.overdue:
        return problem
    if common.stopped:
        return "The last run failed, and may have left changes behind."
    if age is None or common.runs_once:
        return None
    health = entry.health
    next_read_at = health.next_read_at or now - age + health.interval
    if now > next_read_at + _LATENESS and not entry.reading.scan:
        return "Nothing has read it since it was due. Check that it is still running."
    return None
