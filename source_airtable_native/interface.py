"""The Python interface. Each function blocks, prints nothing, and raises only subclasses of ConnectorError.

They all take the options of the command of the same name. `catalog` is the command's FILE, `from_` its
`--from`, and `token` replaces `$AIRTABLE_TOKEN` and the catalog's credentials.
"""

import logging
import os
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from .api import Change, Layout
from .api.background import iterate_in_background, run_in_background
from .api.capture import capture_changes
from .api.plan import PlanReport, make_plan
from .api.source import load_source
from .api.status import StatusReport, read_status
from .api.stored import Store, export_tables
from .api.sync import SyncOptions, SyncReport, sync_database
from .errors import ConnectorError, TablesFailed, as_connector_error
from .settings.validators import as_list

StrPath = str | os.PathLike[str]

# Without a handler, Python would print the connector's warnings to stderr.
logging.getLogger(__package__).addHandler(logging.NullHandler())


def sync(
    *,
    to: str | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    once: bool = True,
    resync: str | Sequence[str] = (),
    schema: str | None = None,
    soft_deletes: bool = False,
    history: bool = False,
    child_tables: bool = False,
    purge_excluded: bool = False,
) -> SyncReport:
    """Brings the tables in a database up to date, in one pass. A table that fails shows in the report."""
    with _connector_errors():
        source = load_source(_path(catalog), capture, token)
        layout = Layout(schema, soft_deletes, history, child_tables)
        options = SyncOptions(to, once, as_list(resync), layout, purge_excluded)
        return run_in_background(lambda: sync_database(source, options))


def changes(
    *,
    state: StrPath | None = None,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    resync: str | Sequence[str] = (),
) -> Generator[Change]:
    """Yields each record that has changed since the last pass with this state file; without one, all.

    A change counts as consumed when the next is asked for. If a table fails, its error is raised after the
    changes of the others.
    """

    async def work(consume: Callable[[Iterator[Change]], Awaitable[None]]) -> None:
        outcome = await capture_changes(source, consume, state=_path(state), resync=as_list(resync))
        if outcome.failures:
            raise TablesFailed(outcome.failures)

    with _connector_errors():
        source = load_source(_path(catalog), capture, token)
        yield from iterate_in_background(work)


def plan(
    *,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    state: StrPath | None = None,
    from_: str | None = None,
    schema: str | None = None,
) -> PlanReport:
    """Says how each table would be read, and the calls a month. It changes nothing."""
    with _connector_errors():
        source = load_source(_path(catalog), capture, token)
        return run_in_background(lambda: make_plan(source, Store(_path(state), from_, schema)))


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
    with _connector_errors():
        return read_status(Store(_path(state), from_, schema), capture, max_age)


def export(
    folder: StrPath, *, from_: str | None = None, schema: str | None = None, raw: bool = False
) -> dict[Path, int]:
    """Writes the tables that `sync` keeps as CSV files, and returns the number of rows in each."""
    with _connector_errors():
        return export_tables(Path(folder), Store(url=from_, schema=schema), raw=raw)


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def _connector_errors() -> Iterator[None]:
    try:
        yield
    except ConnectorError:
        raise
    except Exception as error:
        raise as_connector_error(error) from error
