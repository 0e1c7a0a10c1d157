"""The `status` command: what a capture's state says about how fresh each table is, and why."""

import time
from collections import defaultdict
from datetime import UTC, datetime

from ..airtable.responses import Json
from ..engine.model import Entry
from ..engine.spending import month_of
from ..engine.state import State
from ..engine.webhook import feed_advice
from ..errors import SettingsError
from ..flow.exits import Exit
from ..settings.durations import format_duration, parse_duration
from ..settings.resource_id import ResourceId
from .terminal import label, paragraph, print_json, print_notes, print_table


async def run_status(state: State, max_age_text: str | None, as_json: bool) -> Exit:
    try:
        max_age = None if max_age_text is None else parse_duration(max_age_text)
    except ValueError as error:
        raise SettingsError(f"--max-age: {error}.") from None
    now, common = time.time(), state.common
    active = {id: entry for id, entry in state.entries.items() if entry.identity.number is not None}
    bindings = [_describe(state, id, entry, now, max_age) for id, entry in active.items()]
    report = {
        "bindings": bindings,
        "no_longer_captured": [
            entry.identity.name for entry in state.entries.values() if entry.identity.number is None
        ],
        "stopped": common.stopped or None,
        "calls_this_month": common.calls.get(month_of(now), 0),
        "calls_per_month": common.forecast,
        "stretch": common.stretch,
        "fresh": max_age is None or (bool(bindings) and not any(each["stale"] for each in bindings)),
    }
    if as_json:
        print_json(report)
    else:
        _show(report)
    return Exit.DONE if report["fresh"] else Exit.FAILED


def _describe(state: State, resource_id: ResourceId, entry: Entry, now: float, max_age: float | None) -> Json:
    age = None if entry.health.synced_at is None else max(0, now - entry.health.synced_at)
    feed = state.webhook(resource_id.base_id)
    return {
        "id": str(resource_id),
        "name": entry.identity.name,
        "binding": entry.identity.number,
        "last_success": entry.health.synced_at
        and datetime.fromtimestamp(round(entry.health.synced_at), UTC).isoformat(),
        "age_seconds": age and round(age),
        "stale": max_age is not None and (age is None or age > max_age),
        "read": entry.reading.mode and entry.reading.mode.label,
        "why": entry.reading.why or None,
        "no_feed": (feed and feed.refusal) or None,
        "interval_seconds": entry.health.interval,
        "waiting": _waiting(entry, age, state.common.stopped),
    }


def _waiting(entry: Entry, age: float | None, stopped: str) -> str | None:
    if entry.health.problem:
        return entry.health.problem
    if entry.reading.scan or age is None:
        return f"{'Its first load' if age is None else 'A scan'} has not finished."
    if age > entry.health.interval + 60 and not stopped:
        return "Nothing has read it for longer than its interval. Check that the capture is running."
    return None


def _show(report: Json) -> None:
    rows = []
    notes = defaultdict[str, list[str]](list)
    for each in report["bindings"]:
        name, age = label(each["name"]), each["age_seconds"]
        condition = "stale" if each["stale"] else "waiting" if each["waiting"] else "ok"
        success = "never" if age is None else f"{format_duration(age)} ago"
        rows.append([name, condition, each["read"] or "", format_duration(each["interval_seconds"]), success])
        if each["waiting"]:
            notes[each["waiting"]].append(name)
        if each["read"] == "poll":
            notes["A poll sees edits. Deletes and recomputed values wait for the schedule."].append(name)
        if each["no_feed"]:
            notes[feed_advice(each["no_feed"])].append(name)
    if names := report["no_longer_captured"]:
        notes["No longer captured: its binding is off or removed, or its table was deleted."] = [
            *map(label, names)
        ]
    print_table(["Binding", "Status", "Read by", "Every", "Last success"], rows, numbers_from=3)
    if report["stopped"]:
        paragraph(f"The last run failed. {report['stopped']}")
    print_notes(notes)
    if report["stretch"] > 1:
        paragraph(
            f"Unset intervals are {report['stretch']:g} times longer, to fit advanced.monthly_call_budget."
        )
    paragraph(f"{report['calls_this_month']:,} calls this month.")
