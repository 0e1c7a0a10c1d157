"""Says how each table would be read, and how many calls that would take."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..engine.commits import DocumentForm
from ..engine.discovery.choice import all_bindings, choose_bindings
from ..engine.plan import Planned, Planner
from ..engine.schedule.forecast import DISCOVERY_LOAD, PLAN_CAPS, forecast
from ..engine.state.state import State
from ..errors import SettingsError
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
    monthly_call_budget: int
    stretch: float
    plans: dict[str, PlanFit]
    calls_made: int
    """The calls that making this plan took."""
    summary: str
    warnings: list[str]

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
        planner = Planner(connection, state, choice.privacy(state), store.form if store else DocumentForm())
        planned = await planner.plan(await all_bindings(connection, choice, state))
    loads = [each.load for each in planned if each.load]
    if settings.discovers:
        loads.append(DISCOVERY_LOAD)
    result = forecast(loads, settings.endpoint.advanced.monthly_call_budget)
    bindings = [_binding_plan(each, result.stretch) for each in planned]
    return PlanReport(
        bindings=bindings,
        shared_calls_per_month=result.calls - sum(binding.calls_per_month for binding in bindings),
        calls_per_month=result.calls,
        monthly_call_budget=result.budget,
        stretch=result.stretch,
        plans={name: PlanFit(cap, result.calls <= cap) for name, cap in PLAN_CAPS.items()},
        calls_made=connection.calls,
        summary=result.summary(),
        warnings=result.warnings(),
    )


def _binding_plan(planned: Planned, stretch: float) -> BindingPlan:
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
        interval_seconds=load.every(stretch) if load else None,
        calls_per_month=round(load.calls(stretch)) if load else 0,
    )
