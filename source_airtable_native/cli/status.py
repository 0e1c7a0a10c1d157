"""The `status` command."""

from ..api.status import BindingStatus, StatusReport, read_status
from ..api.stored import Store
from ..flow.exits import Exit
from ..settings.durations import format_duration
from .terminal import format_time, label, paragraph, print_json, print_notes, print_table

_NO_LONGER_CAPTURED = "No longer copied: it is not chosen any more, or was deleted in Airtable."


async def run_status(store: Store, capture: str | None, max_age: str | None, as_json: bool) -> Exit:
    """Prints the status, and fails if a table is older than `max_age`."""
    report = read_status(store, capture, max_age)
    if as_json:
        print_json(report)
    else:
        _print_status(report)
    return Exit.DONE if report.fresh else Exit.FAILED


def _print_status(report: StatusReport) -> None:
    rows = [_row(binding, report.runs_once) for binding in report.bindings]
    headings = ["Table", "Status", "Read by", *([] if report.runs_once else ["Every"]), "Last success"]
    print_table(headings, rows, numbers_from=3)
    if report.stopped:
        paragraph(f"The last run failed. {report.stopped}")
    print_notes((binding.name, note) for binding in report.bindings for note in _notes(binding))
    print_notes((name, _NO_LONGER_CAPTURED) for name in report.no_longer_captured)
    for notice in filter(
        None, (report.files.summary if report.files else None, report.slowdown, report.budget)
    ):
        paragraph(notice)
    purposes = ", ".join(f"{calls:,} for {purpose}" for purpose, calls in report.calls_by_purpose.items())
    pace = "" if report.runs_once else f" While nobody edits, a month takes about {report.calls_per_month:,}."
    if report.real_calls_per_month is not None:
        pace += f" At this month's pace, it takes {report.real_calls_per_month:,}."
    paragraph(f"{report.calls_this_month:,} calls this month{': ' if purposes else ''}{purposes}.{pace}")


def _notes(binding: BindingStatus) -> list[str]:
    notes = [binding.waiting] if binding.waiting else []
    if binding.deferred_until:
        notes.append(f"Deferred until {format_time(binding.deferred_until)}.")
    if binding.why_fetched:
        notes.append(f"Its changed records are fetched, because {binding.why_fetched}.")
    return notes + binding.notes


def _row(binding: BindingStatus, runs_once: bool) -> list[str]:
    condition = "blocked" if binding.blocked_retype else "ok"
    if binding.loading:
        condition = "loading"
    if binding.waiting:
        condition = "waiting"
    if binding.stale:
        condition = "stale"
    success = "never" if binding.age_seconds is None else f"{format_duration(binding.age_seconds)} ago"
    return [
        label(binding.name),
        condition,
        "feed, with cells" if binding.cells_from_feed else binding.read or "",
        *([] if runs_once else [format_duration(binding.interval_seconds)]),
        success,
    ]
