"""The `plan` command."""

from collections import defaultdict

from ..airtable.responses import Json
from ..engine.bindings import proposed
from ..engine.budget import PLAN_CAPS
from ..engine.connection import connect
from ..engine.discovery import discover
from ..engine.plan import Plan, Planned, plan
from ..engine.privacy import Privacy
from ..engine.state import State
from ..flow.exits import Exit
from ..settings.durations import format_duration
from .bindings import bind
from .catalog import Catalog
from .terminal import label, paragraph, print_json, print_notes, print_table, working


async def run_plan(catalog: Catalog, as_json: bool) -> Exit:
    async with connect(catalog.endpoint, catalog.seams) as connection:
        with working("Sizing the tables"):
            bindings, options = await bind(connection, catalog, State(None))
            resources = {binding.id: binding.resource for binding in bindings}
            if adopt := options.adopt:
                for binding in filter(None, map(adopt, map(proposed, await discover(connection, {})))):
                    resources.setdefault(binding.id, binding.resource)
            privacy = Privacy([*resources.items(), *options.disabled], catalog.endpoint.advanced.hash_key)
            result = await plan(connection, resources, privacy, adopts=bool(adopt))
        report = _report(result, connection.api.client.calls)
    if as_json:
        print_json(report)
    else:
        _show(result, report)
    return Exit.DONE if all(each.load for each in result.bindings) else Exit.SOME_FAILED


def _report(result: Plan, calls_made: int) -> Json:
    forecast = result.forecast

    def describe(each: Planned) -> Json:
        return {
            "id": str(each.id),
            "name": each.name,
            "read": each.load.mode.label if each.load else None,
            "why": each.why,
            "advice": each.advice,
            "withheld": each.withheld,
            "records": each.records,
            "records_estimated": each.estimated,
            "interval_seconds": each.load and each.load.every(forecast.stretch),
            "calls_per_month": round(each.load.calls(forecast.stretch)) if each.load else 0,
        }

    bindings = [describe(each) for each in result.bindings]
    return {
        "bindings": bindings,
        "shared_calls_per_month": forecast.calls - sum(each["calls_per_month"] for each in bindings),
        "calls_per_month": forecast.calls,
        "monthly_call_budget": forecast.budget,
        "stretch": forecast.stretch,
        "plans": {name: {"cap": cap, "fits": forecast.calls <= cap} for name, cap in PLAN_CAPS.items()},
        "calls_made": calls_made,
    }


def _show(result: Plan, report: Json) -> None:
    rows = []
    notes = defaultdict[str, list[str]](list)
    for each in report["bindings"]:
        name, count = label(each["name"]), each["records"]
        size = (
            ""
            if count is None
            else f"~{int(float(f'{count:.2g}')):,}"
            if each["records_estimated"]
            else f"{count:,}"
        )
        every = format_duration(each["interval_seconds"]) if each["read"] else ""
        rows.append([name, each["read"] or "can't be read", size, every, f"{each['calls_per_month']:,}"])
        if count is not None or not each["read"]:
            why = f"{each['read'].capitalize()}, because {each['why']}." if each["read"] else each["why"]
            for note in (why, *each["advice"], *each["withheld"]):
                notes[note].append(name)
    rows.append(["Shared by the tables", "", "", "", f"{report['shared_calls_per_month']:,}"])
    print_table(["Binding", "Read by", "Records", "Every", "Calls a month"], rows, numbers_from=2)

    print_notes(notes)
    calls = result.forecast.calls
    shares = (f"{calls / cap:,.0%} of the {name} plan's {cap:,}" for name, cap in PLAN_CAPS.items())
    paragraph(
        f"{result.forecast.summary()} That is {' and '.join(shares)}. Business and Enterprise have no cap."
    )
    for warning in result.forecast.warnings():
        paragraph(warning)
    estimates = "A size with ~ is an estimate. " if any(each.estimated for each in result.bindings) else ""
    paragraph(f"{estimates}This plan took {report['calls_made']} calls.")
