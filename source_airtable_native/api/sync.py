"""Keeps Airtable's tables in a database."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..destinations.sql.bookkeeping import Layout
from ..destinations.sql.destination import SqlDestination
from ..destinations.sql.urls import database_url
from ..engine.commits import Commit
from ..engine.connection import Connection
from ..engine.discovery.choice import BindingChoice
from ..engine.options import RunOptions
from ..engine.privacy.erasures import find_erasures, note_purge
from ..engine.state.state import State
from ..errors import Failure
from ..settings.resource_id import without_table_id
from .assembly import Outcome, Run, Watch, run_capture
from .source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableReport:
    """What one run stored for one table."""

    id: str
    name: str
    """Its name in Airtable, as `<base>/<table>` or as its binding has it."""
    sql_table: str | None
    added: int
    changed: int
    deleted: int
    errored_cells: int
    problem: str | None
    """Why it is not up to date."""


@dataclass(frozen=True)
class SyncReport:
    """What one run of `sync` did."""

    database: str
    tables: list[TableReport]
    calls: int
    failures: list[Failure]
    """Why tables are not up to date, or new ones could not be looked for."""

    @property
    def ok(self) -> bool:
        """Whether every table is up to date."""
        return not self.failures


@dataclass(frozen=True)
class SyncOptions:
    """The options of the `sync` command."""

    to: str | None = None
    once: bool = False
    resync: Sequence[str] = ()
    layout: Layout = field(default_factory=Layout)
    purge_excluded: bool = False


async def sync_database(
    source: Source,
    options: SyncOptions,
    *,
    watch: Watch | None = None,
    on_cancel: Callable[[SyncReport], None] | None = None,
) -> SyncReport:
    """Syncs for one pass, or until cancelled. Then `on_cancel` gets the report of what was stored."""
    destination = SqlDestination(
        database_url(options.to), source.settings.name, options.layout, source.seams.clock
    )
    prepare = partial(_purge, destination) if options.purge_excluded else None
    run = Run(RunOptions(once=options.once), options.resync, watch, prepare)
    try:
        await run_capture(source, destination, run)
    except asyncio.CancelledError:
        if on_cancel and destination.label:
            on_cancel(_report(destination, run.outcome))
        raise
    return _report(destination, run.outcome)


async def _purge(
    destination: SqlDestination, connection: Connection, choice: BindingChoice, state: State
) -> None:
    erasures = await find_erasures(connection, choice, state)
    erased = await destination.purge(erasures)
    note_purge(state, erasures, connection.clock())
    await destination.write([Commit(state.take_change(id)) for id in erasures if id in state.entries])
    log.info("Purged %s stored values of private fields.", f"{erased:,}")


def _report(destination: SqlDestination, outcome: Outcome) -> SyncReport:
    problems = {failure.id: str(failure.error) for failure in outcome.failures}
    tables = []
    for binding in sorted(outcome.bindings, key=lambda binding: binding.number):
        counts = destination.counts[binding.id]
        report = TableReport(
            id=str(binding.id),
            name=without_table_id(binding.name),
            sql_table=destination.table_name(binding.id),
            added=counts["c"],
            changed=counts["u"],
            deleted=counts["d"],
            errored_cells=counts["errored"],
            problem=problems.get(str(binding.id)),
        )
        tables.append(report)
    return SyncReport(destination.label, tables, outcome.calls, outcome.failures)
