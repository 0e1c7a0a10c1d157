"""The `plan` command."""

from ..api.plan import BindingPlan, PlanReport, make_plan
from ..api.source import Source
from ..api.stored import Store
from ..flow.exits import Exit
from ..settings.durations import format_duration
from .progress import working
from .terminal import label, paragraph, print_json, print_notes, print_table


async def run_plan(source: Source, store: Store, as_json: bool) -> Exit:
    """Prints the plan."""
    with working("Sizing the tables"):
        report = await make_plan(source, store)
    if as_json:
        print_json(report)
    else:
        _print_plan(report)
    return Exit.DONE if report.ok else Exit.SOME_FAILED


def _print_plan(report: PlanReport) -> None:
    rows = [_row(binding) for binding in report.bindings]
    rows.append(["Shared by the tables", "", "", "", f"{report.shared_calls_per_month:,}"])
    print_table(["Table", "Read by", "Records", "Every", "Calls a month"], rows, numbers_from=2)
    print_notes((binding.name, note) for binding in report.bindings for note in _notes(binding))

    shares = [
        f"{report.calls_per_month / plan.cap:,.0%} of the {name} plan's {plan.cap:,}"
        for name, plan in report.plans.items()
    ]
    purposes = ", ".join(f"{calls:,} for {purpose}" for purpose, calls in report.calls_by_purpose.items())
    forecast = (
        f"Left running while nobody edits, this capture makes about {report.calls_per_month:,} calls a "
        f"month: {purposes}. That is {' and '.join(shares)}. Business and Enterprise have no cap."
    )
    if report.real_calls_per_month is not None:
        forecast += f" At this month's pace, it makes {report.real_calls_per_month:,}."
    for notice in filter(
        None,
        (
            report.files.summary if report.files else None,
            forecast,
            report.budget,
            report.slowdown,
            *report.warnings,
        ),
    ):
        paragraph(notice)
    has_estimates = any(binding.records_estimated for binding in report.bindings)
    estimates = "A size with ~ is an estimate. " if has_estimates else ""
    paragraph(f"{estimates}This plan took {report.calls_made} calls.")


def _row(binding: BindingPlan) -> list[str]:
    every = format_duration(binding.interval_seconds) if binding.interval_seconds else ""
    read = binding.read or "can't be read"
    return [label(binding.name), read, _size(binding), every, f"{binding.calls_per_month:,}"]


def _size(binding: BindingPlan) -> str:
    if binding.records is None:
        return ""
    if binding.records_estimated:
        two_digits = float(f"{binding.records:.2g}")
        return f"~{two_digits:,.0f}"
    return f"{binding.records:,}"


def _notes(binding: BindingPlan) -> list[str]:
    if not binding.read:
        return [binding.why]
    if binding.records is None:
        return []  # Metadata needs no explanation.
    return [f"{binding.read.capitalize()}, because {binding.why}.", *binding.advice, *binding.withheld]
