"""The `demo` command: the real `sync` and `verify` follow a sandbox through some edits."""

import logging
import sqlite3
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from ..api import Seams
from ..api.source import Source
from ..api.stored import Store
from ..api.sync import SyncOptions, sync_database
from ..api.verify import verify_database
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox
from ..sandbox.sample import add_sample
from ..settings.capture import CaptureSettings
from ..settings.durations import DAY, HOUR, MINUTE
from ..settings.models import Endpoint
from .sync import print_summary
from .terminal import print_table
from .verify import print_verification

_ORDERS = "SELECT order_, status, kilos, total, note FROM roastery__orders ORDER BY order_ LIMIT 3"
_TOTALS = "SELECT coffee, sum(total) FROM roastery__orders GROUP BY 1"


class _Stage:
    """A sandbox on a clock that can be put forward, and a database beside it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "airtable.db"
        self.files = folder / "files"
        self.copies_files = find_spec("obstore") is not None
        self._url = f"sqlite:///{self.path}"
        # The story starts at 09:00 UTC, so that no nightly scan falls into it.
        self._clock_shift = 9 * HOUR - time.time() % DAY
        sandbox = Sandbox(self._clock)
        self.orders, self.customers = add_sample(sandbox).tables.values()
        config = {
            "credentials": {"access_token": TOKEN},
            "advanced": {"api_base_url": "http://127.0.0.1"},
            "attachments": {"url": str(self.files) if self.copies_files else "off"},
        }
        settings = CaptureSettings(Endpoint.model_validate(config), discovers=True)
        self._source = Source(settings, Seams(sandbox.transport(), self._clock))

    async def sync(self) -> None:
        """Lets five minutes pass, and runs `sync --once`."""
        self._clock_shift += 5 * MINUTE
        _show_command("sync --once")
        print_summary(await sync_database(self._source, SyncOptions(self._url, once=True)), self.path.name)

    async def verify(self, repair: bool = False) -> bool:
        """Runs `verify`, and returns whether the database equals the sandbox."""
        self._clock_shift += MINUTE
        _show_command("verify --repair" if repair else "verify")
        report = await verify_database(self._source, Store(url=self._url), repair=repair)
        print_verification(report, repair)
        return report.equal

    def run_sql(self, sql: str) -> None:
        """Runs a statement, and shows any rows that it gives."""
        click.secho(f"\nsqlite> {sql}".replace(" FROM", "\n        FROM"), dim=True)
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            cursor = database.execute(sql)
            rows = [["NULL" if value is None else str(value) for value in row] for row in cursor]
        if rows:
            print_table([column[0] for column in cursor.description], rows, numbers_from=len(rows[0]))

    def _clock(self) -> float:
        return time.time() + self._clock_shift


def _show_title(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _show_command(command: str) -> None:
    click.secho(f"\n$ source-airtable-native {command}", dim=True)


async def run_demo() -> Exit:
    """Tells the story, and fails if the database does not equal the sandbox at its end."""
    logging.getLogger("source_airtable_native").setLevel(logging.ERROR)
    stage = _Stage(Path(tempfile.mkdtemp(prefix="airtable-demo-")))
    click.echo("The real program, reading a coffee roaster's base in a simulated Airtable.")

    _show_title("1. Each Airtable table becomes a typed SQL table.")
    await stage.sync()
    stage.run_sql(_ORDERS)

    _show_title("2. An edit, a cleared note and a delete arrive, although the table is renamed.")
    contents = stage.orders.contents()
    first, second, third, *_ = sorted(contents, key=lambda record_id: contents[record_id]["Order"])
    stage.orders.update(first, {"Status": "Paid", "Total": 500})
    stage.orders.update(second, {"Note": None})
    stage.orders.delete(third)
    stage.orders.rename("Sales")
    await stage.sync()
    stage.run_sql(_ORDERS)

    _show_title("3. `verify` compares every cell with Airtable, so it finds a change by hand.")
    stage.run_sql(f"UPDATE roastery__orders SET total = 0 WHERE id = '{first}'")
    await stage.verify(repair=True)
    is_equal = await stage.verify()

    _show_title("4. With --attachments, a file outlives its link and its record.")
    if stage.copies_files:
        await _delete_a_customer(stage)
    else:
        click.echo("This step needs the `files` extra.")

    _show_title("The database is yours to query:")
    click.echo(f'sqlite3 {stage.path} \\\n  "{_TOTALS}"')
    return Exit.DONE if is_equal else Exit.FAILED


async def _delete_a_customer(stage: _Stage) -> None:
    record_id, cells = next(iter(stage.customers.contents().items()))
    stage.customers.delete(record_id)
    await stage.sync()
    (path,) = stage.files.glob(f"*/{cells['Contract'][0]['id']}/*")
    click.echo(
        f"\nThe customer is deleted, and the contract is kept:\n{path.relative_to(stage.files.parent)}"
    )
    click.echo(path.read_text(), nl=False)
