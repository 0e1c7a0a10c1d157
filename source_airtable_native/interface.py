"""The Python interface. Each function blocks, prints nothing, and raises only subclasses of ConnectorError.

They all take the options of the command of the same name. `catalog` is the command's FILE, `from_` its
`--from`, and `token` replaces `$AIRTABLE_TOKEN` and the catalog's credentials.
"""

import logging
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence, Sized
from contextlib import contextmanager
from datetime import timedelta
from functools import wraps
from pathlib import Path, PurePath
from typing import ParamSpec, TypeVar

import pydantic

from .api import Change, Layout
from .api.background import iterate_in_background, run_in_background
from .api.capture import capture_changes
from .api.plan import PlanReport, make_plan
from .api.source import Source, load_source
from .api.status import StatusReport, read_status
from .api.stored import Store, export_tables
from .api.sync import SyncOptions, SyncReport, sync_database
from .api.verify import VerifyReport, verify_database
from .errors import ConnectorError, Failure, SettingsError, TablesFailed, as_connector_error
from .settings.capture import TableOptions
from .settings.validators import as_list

StrPath = str | PurePath
Names = str | Sequence[str]
P = ParamSpec("P")
T = TypeVar("T")

# Without a handler, Python would print the connector's warnings to stderr.
logging.getLogger(__package__).addHandler(logging.NullHandler())


@contextmanager
def _connector_errors() -> Iterator[None]:
    try:
        yield
    except ConnectorError:
        raise
    except Exception as error:
        raise as_connector_error(error) from error


def _public(function: Callable[P, T]) -> Callable[P, T]:
    """Checks the types of a function's arguments, and lets it raise only the connector's errors."""
    checked = pydantic.validate_call(config={"strict": True, "arbitrary_types_allowed": True})(function)

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        with _connector_errors():
            try:
                return checked(*arguments, **options)
            except pydantic.ValidationError as error:
                if error.title != function.__name__:
                    raise
                first = error.errors()[0]
                raise SettingsError(
                    f"{function.__name__}(): the argument {first['loc'][0]} is wrong. {first['msg']}."
                ) from None

    return call


@_public
def sync(
    *,
    to: str | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: int | None = None,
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
) -> SyncReport:
    """Brings the tables in a database up to date, in one pass. A table that fails shows in the report."""
    source = _source(catalog, capture, token, budget, attachments, table, exclude_field, include_field)
    layout = Layout(schema, soft_deletes, history, child_tables)
    options = SyncOptions(to, once, as_list(resync), layout, purge_excluded, retype_columns)
    report = run_in_background(lambda: sync_database(source, options))
    _raise_if_nothing_started(report.tables, report.failures)
    return report


@_public
def changes(
    *,
    state: StrPath | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: int | None = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    resync: Names = (),
) -> Generator[Change]:
    """Yields each record that has changed since the last pass with this state file; without one, all.

    A change counts as consumed when the next is asked for. If a table fails, its error is raised after the
    changes of the others.
    """
    source = _source(catalog, capture, token, budget, attachments, table, exclude_field, include_field)
    state_file = _path(state)

    async def work(consume: Callable[[Iterator[Change]], Awaitable[None]]) -> None:
        outcome = await capture_changes(source, consume, state=state_file, resync=as_list(resync))
        _raise_if_nothing_started(outcome.bindings, outcome.failures)
        if outcome.failures:
            raise TablesFailed(outcome.failures)

    def iterate() -> Generator[Change]:
        with _connector_errors():
            yield from iterate_in_background(work)

    return iterate()


@_public
def plan(
    *,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: int | None = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    state: StrPath | None = None,
    from_: str | None = None,
    schema: str | None = None,
) -> PlanReport:
    """Says how each table would be read, and the calls a month. It changes nothing."""
    source = _source(catalog, capture, token, budget, attachments, table, exclude_field, include_field)
    return run_in_background(lambda: make_plan(source, Store(_path(state), from_, schema)))


@_public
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
    return read_status(Store(_path(state), from_, schema), capture, max_age)


@_public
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
    source = load_source(_path(catalog), capture, token)
    return run_in_background(lambda: verify_database(source, Store(url=from_, schema=schema), repair=repair))


@_public
def export(
    folder: StrPath, *, from_: str | None = None, schema: str | None = None, raw: bool = False
) -> dict[Path, int]:
    """Writes the tables that `sync` keeps as CSV files, and returns the number of rows in each."""
    return export_tables(Path(folder), Store(url=from_, schema=schema), raw=raw)


def _path(path: StrPath | None) -> Path | None:
    """The path as it is meant now, since the caller may change its folder during a pass."""
    return None if path is None else Path(path).absolute()


def _source(
    catalog: StrPath | None,
    capture: str | None,
    token: str | None,
    budget: int | None,
    attachments: StrPath | None,
    *table_options: Names,
) -> Source:
    return load_source(
        _path(catalog),
        capture,
        token,
        budget=budget,
        attachments=None if attachments is None else str(attachments),
        table_options=TableOptions(*map(as_list, table_options)),
    )


def _raise_if_nothing_started(tables: Sized, failures: Sequence[Failure]) -> None:
    if failures and not tables:
        raise failures[0].error
