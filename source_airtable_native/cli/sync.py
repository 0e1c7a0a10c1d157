"""The `sync` command, and those that only read its tables."""

import sys
from pathlib import Path

from ..api.export import export_tables
from ..api.source import Source
from ..api.stored import Store
from ..api.sync import SyncOptions, SyncReport, sync_database
from ..errors import TablesFailed
from ..flow.exits import Exit
from ..output import write_stdout
from .progress import show_progress, working
from .terminal import log_date, paragraph, print_json, print_table


async def run_sync(source: Source, options: SyncOptions, as_json: bool) -> Exit:
    """Syncs, and prints what was stored, also when it is stopped."""

    def summarize(report: SyncReport, ending: str = "") -> None:
        if as_json:
            print_json(report.as_json())
        else:
            print_summary(report, report.database + ending)

    report = await sync_database(
        source, options, watch=show_progress, on_cancel=lambda report: summarize(report, ", until stopped")
    )
    summarize(report)
    if report.failures:
        raise TablesFailed(report.failures)
    return Exit.DONE


def print_summary(report: SyncReport, place: str) -> None:
    """Prints the tables that have changed, and the totals."""
    changed = [table for table in report.tables if table.added or table.changed or table.deleted]
    rows = [
        [
            table.sql_table or "",
            f"{table.added:,}",
            f"{table.changed:,}",
            f"{table.deleted:,}",
            f"{table.errored_cells:,}",
        ]
        for table in changed
    ]
    if rows:
        print_table(["Table", "Added", "Changed", "Deleted", "Errored cells"], sorted(rows), numbers_from=1)
    totals = [
        f"{sum(table.added for table in changed):,} added",
        f"{sum(table.changed for table in changed):,} changed",
        f"{sum(table.deleted for table in changed):,} deleted",
        f"{sum(table.errored_cells for table in changed):,} errored cells",
    ]
    if mismatched := sum(table.mismatched_cells for table in changed):
        totals.append(f"{mismatched:,} values that did not match their column's type")
    if repaired := sum(table.repaired for table in report.tables):
        totals.append(f"{repaired:,} rows repaired")
    totals.append(f"{report.calls:,} calls")
    date = "" if sys.stdout.isatty() else log_date()
    print(f"{date}{place}: {', '.join(totals)}.")
    for notice in report.notices:
        paragraph(notice)


async def run_export(folder: Path, store: Store, file_format: str, raw: bool, bom: bool) -> Exit:
    """Writes the files, and lists them."""
    with working("Writing the files"):
        row_counts = export_tables(folder, store, file_format, raw=raw, bom=bom)
    print_table(
        ["File", "Rows"], [[str(path), f"{rows:,}"] for path, rows in row_counts.items()], numbers_from=1
    )
    return Exit.DONE


async def run_dbt_sources(store: Store, capture: str | None) -> Exit:
    """Prints the sources."""
    write_stdout(store.dbt_sources(capture).encode())
    return Exit.DONE
