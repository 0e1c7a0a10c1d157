"""Says how each table would be read, and how many calls that would take."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..engine.budget.accounts import PLAN_CAPS, Accounts
from ..engine.connection import Connection
from ..engine.discovery.choice import all_bindings, choose_bindings
from ..engine.forecast import Forecast, forecast
from ..engine.health import Key
from ..engine.plan import Planned, Planner
from ..engine.read_mode import ReadMode
from ..engine.reporting import HOW_TO_RAISE, deferral_notice, limit_notice, overrun_notice, real_pace
from ..engine.schedule.demand import DISCOVERY, Demand, demand_of, unaffordable_notice
from ..engine.schedule.workspaces import Workspaces, note_stored_sizes
from ..engine.state.commits import DocumentForm
from ..engine.state.model import Entry, Health
from ..engine.state.state import State
from ..errors import SettingsError
from ..settings.durations import format_duration
from ..settings.resource_id import RECORDS, without_table_id
from .budget import WorkspaceBudget, iso_time, report_workspaces
from .files import FilesReport, report_files
from .source import Source
from .stored import Store


@dataclass(frozen=True)
class BindingPlan:
    """The plan for one binding. The field names are those of `plan --json`."""

    id: str
    name: str
    read: str | None
    """Its read mode, or None if it cannot be read."""
    why: str
    next_step: str | None
    """What the next sync of a table would begin with."""
    advice: Sequence[str]
    withheld: Sequence[str]
    """A sentence for each field that is withheld."""
    records: int | None
    records_estimated: bool
    interval_seconds: float | None
    next_read: str | None
    deferred_until: str | None
    """These two are as in `status`, if the capture has run under this budget."""
    scan_interval_seconds: float | None
    """The time between its scans, if the budget thins them out."""
    calls_per_month: int


@dataclass(frozen=True)
class PlanFit:
    """Whether the forecast fits one of Airtable's plans."""

    cap: int
    fits: bool


@dataclass(frozen=True)
class PlanReport:
    """The plan for a capture. The field names are those of `plan --json`."""

    bindings: list[BindingPlan]
    shared_calls_per_month: int
    calls_per_month: int
    """The forecast for a month in which nobody edits."""
    calls_by_purpose: dict[str, int]
    real_calls_per_month: int | None
    """The pace of the capture's month, if it has run."""
    monthly_call_budget: int
    """The sum over the workspaces, or 0 if one of them has no limit."""
    workspaces: list[WorkspaceBudget]
    budget: str
    """Which budgets apply, and why."""
    slowdown: str | None
    """What the budget defers now, or else what it would slow in the long run while nobody edits."""
    stretch: float
    plans: dict[str, PlanFit]
    calls_made: int
    """The calls that making this plan took."""
    warnings: list[str]
    files: FilesReport | None = None

    @property
    def ok(self) -> bool:
        """Whether every binding can be read."""
        return all(binding.read for binding in self.bindings)


async def make_plan(source: Source, store: Store | None) -> PlanReport:
    """Plans the capture. Names mean what they do in the store, if it holds the capture."""
    settings = source.settings
    state = store.read_if_any(settings.name) if store else State(None)
    async with source.connect(state) as connection:
        choice = await choose_bindings(connection, settings, state)
        if choice.problems:
            raise SettingsError(*choice.problems)
        files_url = source.files_url(state)
        form = store.form if store else DocumentForm()
        planner = Planner(connection, state, choice.privacy(state), form, files_url)
        planned = await planner.plan(await all_bindings(connection, choice, state))
        base_names = {base.id: base.name for base in (await connection.bases.get()).values()}
        note_stored_sizes(state)
        stored_limit = Accounts(state.common.spending, connection.airtable_time).limit
        accounts = await _expected_accounts(connection, planned, state)
    demands: dict[Key, Demand] = {}
    for each in planned:
        if each.entry:
            demands[each.binding.id] = demand_of(each.binding.id, each.binding.resource, each.entry, accounts)
    if settings.discovers:
        demands[None] = demand_of(None, DISCOVERY, Entry(), accounts)
    result = forecast(demands, accounts)
    is_as_stored = accounts.limit == stored_limit
    bindings = [_binding_plan(each, demands.get(each.binding.id), result, is_as_stored) for each in planned]
    calls = result.by_purpose.total()
    deferral = deferral_notice(state, accounts) if is_as_stored else ""
    stretches = (result.intervals[key] / demand.interval for key, demand in demands.items())
    warnings = [overrun_notice(*overrun) for overrun in result.overruns]
    for each in planned:
        demand = demands.get(each.binding.id)
        if demand and (notice := unaffordable_notice(demand, accounts.of(demand.base_id))):
            warnings.append(f"{without_table_id(each.binding.name)}: {notice}")
    return PlanReport(
        bindings=bindings,
        shared_calls_per_month=calls - sum(binding.calls_per_month for binding in bindings),
        calls_per_month=calls,
        calls_by_purpose={str(purpose): calls for purpose, calls in result.by_purpose.items()},
        real_calls_per_month=real_pace(state, accounts),
        monthly_call_budget=accounts.limit,
        workspaces=report_workspaces(accounts),
        budget=limit_notice(accounts, base_names),
        slowdown=deferral or _long_run_notice(demands, result) or None,
        stretch=round(max(stretches, default=1), 1),
        plans={name: PlanFit(cap, calls <= cap) for name, cap in PLAN_CAPS.items()},
        calls_made=connection.calls,
        warnings=warnings,
        files=report_files(state.common.files, files_url),
    )


async def _expected_accounts(connection: Connection, planned: list[Planned], state: State) -> Accounts:
    """The budgets that would apply once the tables are loaded. A size that the state knows is not guessed."""
    spending = state.common.spending
    estimates = Counter[str]()
    loaded = {id.base_id for id, entry in state.captured().items() if entry.health.synced_at}
    for each in planned:
        if each.size and each.binding.id.kind == RECORDS and each.binding.id.base_id not in loaded:
            estimates[each.binding.id.base_id] += each.size.records
    spending.sizes |= estimates
    spending.stated = connection.endpoint.advanced.monthly_call_budget
    accounts = Accounts(spending, connection.airtable_time)
    await Workspaces(connection, state, accounts, is_ours=lambda base_id: True).ask_for_workspaces()
    accounts.regroup()
    return accounts


def _long_run_notice(demands: dict[Key, Demand], result: Forecast) -> str:
    slowed = defaultdict[str, list[float]](list)
    for key, demand in demands.items():
        if result.intervals[key] > demand.interval:
            what = "comments, metadata and new tables" if demand.mode is ReadMode.LISTING else "changes"
            slowed[f"{what} are read"].append(result.intervals[key])
        if key in result.scan_intervals:
            what = "scheduled scans" if demand.mode.is_incremental else "full refreshes"
            slowed[f"{what} run"].append(result.scan_intervals[key])
    parts = []
    for what, lengths in sorted(slowed.items()):
        span = " to ".join(dict.fromkeys(map(format_duration, (min(lengths), max(lengths)))))
        parts.append(f"{what} every {span}")
    return f"To stay within the budget in the long run, {'; '.join(parts)}. {HOW_TO_RAISE}" if parts else ""


def _binding_plan(
    planned: Planned, demand: Demand | None, result: Forecast, is_as_stored: bool
) -> BindingPlan:
    """A capture that has run says when it reads a table next. Only otherwise does the forecast say it."""
    key = planned.binding.id
    size = planned.size
    health = planned.entry.health if planned.entry and is_as_stored else Health()
    is_booked = health.next_read_at and demand and (health.interval == demand.interval or health.is_deferred)
    return BindingPlan(
        id=str(key),
        name=planned.binding.name,
        read=demand.mode.label if demand else None,
        why=planned.why,
        next_step=str(planned.next_step) if planned.next_step else None,
        advice=planned.advice,
        withheld=planned.withheld,
        records=size.records if size else None,
        records_estimated=bool(size and not size.is_exact),
        interval_seconds=health.actual_interval if is_booked else result.intervals.get(key),
        next_read=iso_time(health.next_read_at),
        deferred_until=iso_time(health.deferred_until),
        scan_interval_seconds=result.scan_intervals.get(key),
        calls_per_month=result.own_calls[key],
    )
