"""The `sync` and `export` commands."""

import asyncio
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ..engine.connection import connect
from ..engine.state import State
from ..errors import SettingsError
from ..flow.exits import Exit, outcome
from ..safe_text import without_secrets
from ..sql.books import Books, Layout, captures, check_format
from ..sql.destination import Destination
from ..sql.export import export
from ..sql.sync import purge_excluded, sync
from ..sql.urls import open_database
from .bindings import bind
from .catalog import Catalog
from .terminal import print_table, progress, working


async def run_sync(
    catalog: Catalog, url: str, layout: Layout, once: bool, resync: tuple[str, ...], purge: bool
) -> Exit:
    with ExitStack() as stack:
        db = stack.enter_context(closing(open_database(url, layout.schema, catalog.name, create=True)))
        destination = stack.enter_context(closing(Destination(db, catalog.name, layout, time.time)))
        async with connect(catalog.endpoint, catalog.seams) as connection:
            try:
                binder = partial(bind, connection, catalog, once=once, resync=resync)
                if purge:
                    await purge_excluded(connection, destination, binder)
                capture = await sync(connection, destination, binder, progress)
            except asyncio.CancelledError:
                _summarize(destination, f"{db.label}, until stopped", connection.api.client.calls)
                raise
            _summarize(destination, db.label, connection.api.client.calls)
    return outcome(capture.board.failures.values())


def _summarize(destination: Destination, place: str, calls: int) -> None:
    keys = ("c", "u", "d", "errored")
    if rows := [
        [name, *(f"{counts[key]:,}" for key in keys)] for name, counts in sorted(destination.counts.items())
    ]:
        print_table(["Table", "Added", "Changed", "Deleted", "Errored cells"], rows, numbers_from=1)
    added, changed, deleted, errored = (
        sum(counts[key] for counts in destination.counts.values()) for key in keys
    )
    date = "" if sys.stdout.isatty() else time.strftime("%Y-%m-%dT%H:%M:%S%z ")
    print(
        f"{date}{without_secrets(place)}: {added:,} added, {changed:,} changed, {deleted:,} deleted, "
        f"{errored:,} errored cells, {calls:,} calls."
    )


async def run_export(folder: Path, url: str, schema: str | None, raw: bool) -> Exit:
    with closing(open_database(url, schema, create=False)) as db, working("Writing CSV"):
        written = export(db, folder, raw=raw)
    print_table(
        ["File", "Rows"], [[str(path), f"{count:,}"] for path, count in written.items()], numbers_from=1
    )
    return Exit.DONE


def stored_state(url: str, schema: str | None, capture: str | None) -> State:
    """Without its ledgers."""
    with closing(open_database(url, schema, capture, create=False)) as db, db.transaction(read_only=True):
        check_format(db, create=False)
        names = captures(db)
        if (capture not in names) if capture else len(names) != 1:
            raise SettingsError(f"Choose a capture of {db.label} with --capture: {', '.join(names)}.")
        return Books(db, capture or names[0]).load(ledgers=False)
