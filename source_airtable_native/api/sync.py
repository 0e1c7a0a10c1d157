"""Keeps Airtable's tables in a database."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ..destinations.errors import DatabaseReplaced
from ..destinations.sql.destination import SqlDestination
from ..destinations.tabular.layout import Layout
from ..destinations.urls import database_url, is_warehouse, require_libraries
from ..engine.connection import Connection
from ..engine.discovery.choice import BindingChoice
from ..engine.erasures import find_erasures, note_purge
from ..engine.files.notices import expiry_notice, files_notice
from ..engine.options import RunOptions
from ..engine.state.commits import Commit
from ..engine.state.files import FileSummary
from ..engine.state.state import State
from ..errors import ConnectorError, DestinationError, Failure, SettingsError
from ..settings.durations import HOUR
from ..settings.resource_id import without_table_id
from ..settings.service import ServiceOptions
from .assembly import Outcome, Run, Watch, run_capture
from .budget import iso_time
from .files import report_files
from .source import Source

if TYPE_CHECKING:
    from ..destinations.warehouse.destination import WarehouseDestination

log = logging.getLogger(__name__)

# A database that is replaced again and again is loaded again at pauses that double up to these.
_LONGEST_PAUSE = HOUR
_LONGEST_PAUSE_OF_A_SINGLE_RUN = 4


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
    mismatched_cells: int
    """The values that did not match their column's type, and got their natural reading or a sibling."""
    repaired: int
    """The rows that someone else had changed or deleted."""
    problem: str | None
    """Why it has failed."""
    deferred_until: str | None
    """When the changes arrive that the budget has held back."""


@dataclass(frozen=True)
class SyncReport:
    """What one run of `sync` did."""

    database: str
    tables: list[TableReport]
    calls: int
    failures: list[Failure]
    """Why tables are not up to date, or new ones could not be looked for."""
    files: FileSummary | None = None
    """How many files of attachments are stored and pending, if they are copied."""
    expiring_attachments: int = 0
    """How many attachments first loads have stored with nothing but their links."""
    was_stopped: bool = False
    """Whether the run was stopped from outside, perhaps in the middle of a read."""

    @property
    def notices(self) -> list[str]:
        """What a user should know about attachments, in sentences."""
        if self.files:
            return [files_notice(self.files)]
        return [expiry_notice(self.expiring_attachments)] if self.expiring_attachments else []

    @property
    def ok(self) -> bool:
        """Whether no table has failed. The budget may still have deferred some for a while."""
        return not self.failures

    @property
    def up_to_date(self) -> bool:
        """Whether the run came to its end, no table has failed, and the budget has held none back."""
        return self.ok and not self.was_stopped and not any(table.deferred_until for table in self.tables)

    def as_json(self) -> dict[str, object]:
        """The object that `sync --json` prints."""
        failures = [
            {
                "id": each.id,
                "name": without_table_id(each.name),
                "message": str(each.error),
                "temporary": each.error.temporary,
            }
            for each in self.failures
        ]
        return {
            "ok": self.ok,
            "up_to_date": self.up_to_date,
            "database": self.database,
            "calls": self.calls,
            "tables": self.tables,
            "failures": failures,
            "files": report_files(self.files, self.files.url) if self.files else None,
            "expiring_attachments": self.expiring_attachments,
        }


@dataclass(frozen=True)
class SyncOptions:
    """The options of the `sync` command."""

    to: str | None = None
    once: bool = False
    resync: Sequence[str] = ()
    layout: Layout = field(default_factory=Layout)
    purge_excluded: bool = False
    retype_columns: bool = False
    service: ServiceOptions = field(default_factory=ServiceOptions)


async def sync_database(
    source: Source,
    options: SyncOptions,
    *,
    watch: Watch | None = None,
    on_cancel: Callable[[SyncReport], None] | None = None,
) -> SyncReport:
    """Syncs for one pass, or until cancelled. Then `on_cancel` gets the report of what was stored."""
    clock = asyncio.get_running_loop().time
    pause = 0.0
    while True:
        began = clock()
        try:
            return await _sync(source, options, watch, on_cancel)
        except DatabaseReplaced as error:
            if clock() - began > _LONGEST_PAUSE:
                pause = 0
            if options.once and pause > _LONGEST_PAUSE_OF_A_SINGLE_RUN:
                raise DestinationError(f"{error} That keeps happening. Stop whatever replaces it.") from None
            log.warning("%s Going on from what it holds now.", error)
        await asyncio.sleep(pause)
        pause = min(max(1, 2 * pause), _LONGEST_PAUSE)
        options = replace(options, resync=(), purge_excluded=False)


async def _sync(
    source: Source, options: SyncOptions, watch: Watch | None, on_cancel: Callable[[SyncReport], None] | None
) -> SyncReport:
    url = database_url(options.to)
    capture = source.settings.name
    destination: SqlDestination | WarehouseDestination
    prepare = None
    if is_warehouse(url):
        destination = _warehouse(url, capture, options)
    else:
        destination = SqlDestination(
            url, capture, options.layout, once=options.once, retypes_all=options.retype_columns
        )
        prepare = partial(_purge, destination) if options.purge_excluded else None
    run = Run(
        RunOptions(once=options.once, needs_schemas=options.retype_columns),
        options.resync,
        watch,
        prepare,
        service=options.service,
    )
    try:
        await run_capture(source, destination, run)
    except asyncio.CancelledError:
        if on_cancel and destination.label:
            on_cancel(replace(_report(destination, run.outcome), was_stopped=True))
        raise
    return _report(destination, run.outcome)


def _warehouse(url: str, capture: str, options: SyncOptions) -> "WarehouseDestination":
    require_libraries(url)
    from ..destinations.warehouse.destination import WarehouseDestination
    from ..destinations.warehouse.targets import target_of_url

    layout = options.layout
    if layout.history or layout.child_tables or options.retype_columns:
        raise SettingsError(
            "--history, --child-tables and --retype-columns are for SQLite and PostgreSQL. Leave them out."
        )
    if options.purge_excluded:
        raise SettingsError(
            "--purge-excluded is for SQLite and PostgreSQL. In a warehouse, drop the table instead, and "
            "`sync` loads it again without the private fields."
        )
    target = target_of_url(url, layout.schema, read_only=False)
    return WarehouseDestination(target, capture, soft_deletes=layout.soft_deletes, once=options.once)


async def _purge(
    destination: SqlDestination, connection: Connection, choice: BindingChoice, state: State
) -> None:
    erasures = await find_erasures(connection, choice, state)
    erased = await destination.purge(erasures)
    now = connection.airtable_time()
    note_purge(state, erasures, now)
    await destination.write([Commit(state.take_change(id)) for id in erasures if id in state.entries], now)
    log.info("Purged %s stored values of private fields.", f"{erased:,}")


def _report(destination: "SqlDestination | WarehouseDestination", outcome: Outcome) -> SyncReport:
    failures = {failure.id: failure for failure in outcome.failures if failure.id}
    others = [failure for failure in outcome.failures if not failure.id]
    tables = []
    for binding in sorted(outcome.bindings, key=lambda binding: binding.number):
        resource_id = str(binding.id)
        if blocked := destination.blocked_retype(binding.id):
            failures.setdefault(resource_id, Failure(resource_id, binding.name, ConnectorError(blocked)))
        counts = destination.counts(binding.id)
        report = TableReport(
            id=resource_id,
            name=without_table_id(binding.name),
            sql_table=destination.table_name(binding.id),
            added=counts["c"],
            changed=counts["u"],
            deleted=counts["d"],
            errored_cells=counts["errored"],
            mismatched_cells=counts["mismatched"],
            repaired=counts["repaired"],
            problem=str(failures[resource_id].error) if resource_id in failures else None,
            deferred_until=iso_time(outcome.deferrals.get(binding.id)),
        )
        tables.append(report)
    return SyncReport(
        destination.label,
        tables,
        outcome.calls,
        [*failures.values(), *others],
        outcome.files,
        outcome.expiring,
    )
