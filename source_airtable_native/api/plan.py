"""Says how each table would be read, and how many calls that would take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..engine.discovery.choice import all_bindings, choose_bindings
from ..engine.plan import Planned, Planner
from ..engine.schedule.allowance import PLAN_CAPS, TEAM_RECORDS, Limit, choose_limit, monthly_pace, next_month
from ..engine.schedule.budget import shows_paid_history
from ..engine.schedule.forecast import Forecast, forecast
from ..engine.schedule.notices import limit_notice, overrun_notice, slowdown_notice
from ..engine.schedule.policy import Key, Load, stretch_of
from ..engine.schedule.timetable import discovery_load
from ..engine.state.commits import DocumentForm
from ..engine.state.state import State
from ..errors import SettingsError
from ..settings.capture import CaptureSettings
from ..settings.resource_id import RECORDS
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
    """The pace of the capture's last day, if it has run."""
    monthly_call_budget: int
    budget: str
    """Which budget applies and why, and how to raise it."""
    slowdown: str | None
    """What the budget would defer in the long run, while nobody edits."""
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
    async with source.connect() as connection:
        choice = await choose_bindings(connection, settings, state)
        if choice.problems:
            raise SettingsError(*choice.problems)
        files_url = source.files_url(state)
        form = store.form if store else DocumentForm()
        planner = Planner(connection, state, choice.privacy(state), form, files_url)
        planned = await planner.plan(await all_bindings(connection, choice, state))
    report = _report(planned, settings, state, connection.calls, connection.airtable_time())
    return replace(report, files=report_files(state.common.files, files_url))


def _report(
    planned: list[Planned], settings: CaptureSettings, state: State, calls_made: int, now: float
) -> PlanReport:
    loads: dict[Key, Load] = {each.binding.id: each.load for each in planned if each.load}
    if settings.discovers:
        loads[None] = discovery_load(state.common.discovery)
    limit, uncapped_bases = _expected_limit(planned, settings, state)
    result = forecast(loads, limit, uncapped_bases)
    bindings = [_binding_plan(each, result) for each in planned]
    limited_calls = result.calls if not uncapped_bases else 0
    passes_budget = not limit.is_stated and limited_calls > 1.1 * limit.calls
    pace = state.common.spending.pace
    return PlanReport(
        bindings=bindings,
        shared_calls_per_month=result.calls - sum(binding.calls_per_month for binding in bindings),
        calls_per_month=result.calls,
        calls_by_purpose={str(purpose): calls for purpose, calls in result.by_purpose.items()},
        real_calls_per_month=monthly_pace(pace, now) if pace else None,
        monthly_call_budget=limit.calls,
        budget=limit_notice(limit.calls, limit.why, uncapped_bases),
        slowdown=slowdown_notice(loads, result.intervals, limit, next_month(now)) or None,
        stretch=stretch_of(loads, result.intervals),
        plans={name: PlanFit(cap, result.calls <= cap) for name, cap in PLAN_CAPS.items()},
        calls_made=calls_made,
        warnings=[overrun_notice(result.calls, limit)] if passes_budget else [],
    )


def _expected_limit(
    planned: list[Planned], settings: CaptureSettings, state: State
) -> tuple[Limit, list[str]]:
    """The budget that would apply once the tables are loaded, and the bases that it would leave out."""
    sizes = Counter[str]()
    for each in planned:
        if each.size and each.binding.id.kind == RECORDS:
            sizes[each.binding.id.base_id] += each.size.records
    spending = state.common.spending
    most_records = max([spending.most_records, *sizes.values()])
    stated = settings.endpoint.advanced.monthly_call_budget
    limit = choose_limit(stated, most_records, shows_paid_history(state.common))
    large_bases = {base_id for base_id, records in sizes.items() if records > TEAM_RECORDS}
    return limit, [] if limit.is_stated else sorted(large_bases.union(spending.uncapped_bases))


def _binding_plan(planned: Planned, result: Forecast) -> BindingPlan:
    intervals = result.intervals.get(planned.binding.id)
    load = planned.load
    size = planned.size
    return BindingPlan(
        id=str(planned.binding.id),
        name=planned.binding.name,
        read=load.mode.label if load else None,
        why=planned.why,
        next_step=str(planned.next_step) if planned.next_step else None,
        advice=planned.advice,
        withheld=planned.withheld,
        records=size.records if size else None,
        records_estimated=bool(size and not size.is_exact),
        interval_seconds=intervals.sync if intervals else None,
        scan_interval_seconds=intervals.scan if intervals and intervals.scan else None,
        calls_per_month=round(result.own_calls.get(planned.binding.id, 0)),
    )
