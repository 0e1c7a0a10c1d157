"""The `verify` command."""

from pathlib import Path

from ..api.source import load_source
from ..api.stored import Store
from ..api.verify import TableProof, VerifyReport, verify_database
from ..errors import TablesFailed
from ..flow.exits import Exit
from ..safe_text import and_more, printable
from ..settings.resource_id import without_table_id
from .progress import working
from .terminal import paragraph, print_json, print_table

_SHOWN_IDS = 10


async def run_verify(
    file: Path | None, capture: str | None, store: Store, repair: bool, as_json: bool
) -> Exit:
    """Prints what differs, and repairs it if asked to."""
    source = load_source(file, capture)
    with working("Comparing with Airtable"):
        report = await verify_database(source, store, repair=repair)
    if as_json:
        files = {"files": report.files} if report.files else {}
        skipped = (
            {"skipped": [without_table_id(each.name) for each in report.failures]} if report.failures else {}
        )
        print_json({"equal": report.equal, "tables": report.tables, **files, **skipped})
    else:
        print_verification(report, repair)
    if report.is_damaged and not repair:
        return Exit.DAMAGED
    if report.failures:
        raise TablesFailed(report.failures)
    return Exit.DONE if report.equal or repair else Exit.TRY_LATER


def print_verification(report: VerifyReport, repair: bool) -> None:
    """Prints what was found in each table, and the verdict."""
    rows = [
        [table.name, f"{table.records:,}", *(f"{len(ids):,}" for ids in _findings(table).values())]
        for table in report.tables
    ]
    print_table(["Table", "Records", "Missing", "Different", "Extra", "Behind"], rows, numbers_from=1)
    for table in report.tables:
        for kind, ids in _findings(table).items():
            if ids:
                paragraph(f"{table.name}, {kind}: {and_more(ids[:_SHOWN_IDS], len(ids))}")
    if files := report.files:
        paragraph(
            f"Files: {files.files:,}, with {len(files.missing):,} missing and {len(files.behind):,} behind."
        )
        for location in files.missing[:_SHOWN_IDS]:
            print(printable(f"Missing: {location}"))
    paragraph(f"{_verdict(report, repair)} This took {report.calls:,} calls.")


def _findings(table: TableProof) -> dict[str, list[str]]:
    return {
        "missing": table.missing,
        "different": table.different,
        "extra": table.extra,
        "behind": table.behind,
    }


def _verdict(report: VerifyReport, repair: bool) -> str:
    if report.equal:
        return "The database equals Airtable."
    if not (report.is_damaged or report.is_behind):
        return "Some tables could not be compared."
    if repair:
        return "These have been repaired, as far as Airtable still has them."
    if report.is_damaged:
        return "Someone else has changed the copy. `verify --repair` fixes it, and --json lists every id."
    return "Nothing is damaged. The next `sync` that reads these tables brings them up to date."
