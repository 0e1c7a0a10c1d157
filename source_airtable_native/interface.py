"""The Python interface. Each function blocks, prints nothing, and raises only subclasses of ConnectorError.

They all take the options of the command of the same name. `catalog` is the command's FILE, `from_` its
`--from`, and `token` replaces `$AIRTABLE_TOKEN` and the catalog's credentials.
"""

from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence, Sized
from datetime import timedelta
from pathlib import Path
from typing import Literal

from .api import Change, Layout
from .api.assembly import Outcome
from .api.background import iterate_in_background, run_in_background
from .api.budget import iso_time
from .api.capture import capture_changes
from .api.export import export_tables
from .api.plan import PlanReport, make_plan
from .api.source import load_source
from .api.status import StatusReport, read_status
from .api.stored import Store
from .api.sync import SyncOptions, SyncReport, sync_database
from .api.verify import VerifyReport, verify_database
from .arguments import Budget, Names, Rate, StrPath, absolute, connector_errors, public, source_of
from .errors import Failure, TablesFailed
from .settings.service import parse_service
from .settings.validators import as_list


class Changes(Iterator[Change]):
    """The changes of one pass."""

    def __init__(self, changes: Generator[Change], outcomes: list[Outcome]) -> None:
        """`outcomes` gets the pass's outcome. The pass does not refer back, so that it ends when dropped."""
        self._changes = changes
        self._outcomes = outcomes

    @property
    def deferred_until(self) -> str | None:
        """Once the pass has ended: when the first of the changes arrive that the budget has held back."""
        return iso_time(
            min((time for each in self._outcomes for time in each.deferrals.values()), default=None)
        )

    def __next__(self) -> Change:
        return next(self._changes)

    def close(self) -> None:
        """Ends the pass, and unlocks its state file. The change that was last yielded comes again."""
        self._changes.close()


@public
def sync(
    *,
    to: str | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: Budget = None,
    rate: Rate = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    once: bool = True,
    resync: Names = (),
    schema: str | None = None,
    soft_deletes: bool = False,
    history: bool = False,
    child_tables: bool = False,
    purge_excluded: bool = False,
    retype_columns: bool = False,
    listen: str | None = None,
    public_url: str | None = None,
    metrics: str | None = None,
) -> SyncReport:
    """Brings the tables in a database up to date, in one pass. A table that fails shows in the report."""
    source = source_of(
        catalog, capture, token, budget, rate, attachments, table, exclude_field, include_field
    )
    layout = Layout(schema, soft_deletes, history, child_tables)
    service = parse_service(listen, public_url, metrics, once)
    options = SyncOptions(to, once, as_list(resync), layout, purge_excluded, retype_columns, service)
    report = run_in_background(lambda: sync_database(source, options))
    _raise_if_nothing_started(report.tables, report.failures)
    return report


@public
def changes(
    *,
    state: StrPath | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: Budget = None,
    rate: Rate = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    resync: Names = (),
) -> Changes:
    """Yields each record that has changed since the last pass with this state file; without one, all.

    A change counts as consumed when the next is asked for. If a table fails, its error is raised after the
    changes of the others.
    """
    source = source_of(
        catalog, capture, token, budget, rate, attachments, table, exclude_field, include_field
    )
    state_file = absolute(state)

    outcomes: list[Outcome] = []

    async def work(consume: Callable[[Iterator[Change]], Awaitable[None]]) -> None:
        outcome = await capture_changes(source, consume, state=state_file, resync=as_list(resync))
        outcomes.append(outcome)
        _raise_if_nothing_started(outcome.bindings, outcome.failures)
        if outcome.failures:
            raise TablesFailed(outcome.failures)

    def iterate() -> Generator[Change]:
        with connector_errors():
            yield from iterate_in_background(work)

    return Changes(iterate(), outcomes)


@public
def plan(
    *,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: Budget = None,
    rate: Rate = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    state: StrPath | None = None,
    from_: str | None = None,
    schema: str | None = None,
) -> PlanReport:
    """Says how each table would be read, and the calls a month. It changes nothing."""
    source = source_of(
        catalog, capture, token, budget, rate, attachments, table, exclude_field, include_field
    )
    return run_in_background(lambda: make_plan(source, Store(absolute(state), from_, schema)))


@public
def status(
    *,
    state: StrPath | None = None,
    from_: str | None = None,
    schema: str | None = None,
    capture: str | None = None,
    max_age: str | timedelta | None = None,
) -> StatusReport:
    """Says how fresh each table is and what it waits for, without calling Airtable."""
    if isinstance(max_age, timedelta):
        max_age = f"{max_age.total_seconds():f}s"
    return read_status(Store(absolute(state), from_, schema), capture, max_age)


@public
def verify(
    *,
    from_: str | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    schema: str | None = None,
    repair: bool = False,
) -> VerifyReport:
    """Compares the stored rows with Airtable, cell by cell. It writes nothing without `repair`."""
    source = load_source(absolute(catalog), capture, token)
    return run_in_background(lambda: verify_database(source, Store(url=from_, schema=schema), repair=repair))


@public
def export(
    folder: StrPath,
    *,
    from_: str | None = None,
    schema: str | None = None,
    format: Literal["csv", "parquet"] = "csv",
    raw: bool = False,
    bom: bool = False,
) -> dict[Path, int]:
    """Writes the tables that `sync` keeps as files, and returns the number of rows in each."""
    return export_tables(Path(folder), Store(url=from_, schema=schema), format, raw=raw, bom=bom)


def _raise_if_nothing_started(tables: Sized, failures: Sequence[Failure]) -> None:
    if failures and not tables:
        raise failures[0].error
