"""The `demo` command: the real engine follows a sandbox through a day of edits."""

import json
import logging
import sqlite3
import tempfile
import textwrap
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ..api import Seams
from ..api.capture import capture_lines
from ..api.source import Source
from ..api.sync import SyncOptions, sync_database
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox, Table
from ..sandbox.sample import add_sample
from ..settings.capture import BindingSettings, CaptureSettings
from ..settings.models import Endpoint, Resource
from .terminal import print_table

Document = dict[str, Any]

_DAY = 86400
_QUERY = "SELECT coffee, sum(kilos), sum(total) FROM roastery__orders GROUP BY 1"


class _Stage:
    """A sandbox on a clock that can be put forward, and a copy of it that is built from documents."""

    def __init__(self, folder: Path) -> None:
        # The story starts at 09:00 UTC, so that the nightly refresh comes only when it gets there.
        self._clock_shift = 9 * 3600 - time.time() % _DAY
        sandbox = Sandbox(self._clock)
        self.tables = list(add_sample(sandbox).tables.values())
        self._copy: dict[str, dict[str, Document]] = {table.name: {} for table in self.tables}
        self._seams = Seams(sandbox.transport(), self._clock)
        self._folder = folder

    async def step(self, title: str, later: float = 300, feed: bool = False) -> None:
        """Lets time pass, runs the capture once, and shows what it sent."""
        click.secho(f"\n{title}", bold=True)
        self._clock_shift += later
        sent: list[tuple[str, Document]] = []

        async def collect(lines: bytes) -> None:
            for line in lines.splitlines():
                if captured := json.loads(line).get("captured"):
                    sent.append((self.tables[captured["binding"]].name, captured["doc"]))

        outcome = await capture_lines(
            self._source(feed), collect, state=self._folder / "state.json", once=True
        )
        for name, document in sent:
            if document["_meta"]["op"] == "d":
                del self._copy[name][document["id"]]
            else:
                self._copy[name].setdefault(document["id"], {}).update(document["fields"])
        _show(sent, outcome.calls)

    async def fill_database(self) -> None:
        """Syncs the base into SQLite, and shows a query and its result."""
        self._clock_shift += 300
        path = self._folder / "airtable.db"
        await sync_database(self._source(feed=True), SyncOptions(to=f"sqlite:///{path}", once=True))
        with closing(sqlite3.connect(path)) as database:
            totals = database.execute(_QUERY).fetchall()
        click.echo(f'  sqlite3 {path} \\\n    "{_QUERY}"\n')
        rows = [[coffee, f"{kilos:,.0f}", f"{total:,.2f}"] for coffee, kilos, total in totals]
        print_table(["Coffee", "Kilos", "Total"], rows, numbers_from=1)

    async def keep_file_of_deleted_record(self, table: Table) -> None:
        """Copies the attachments, deletes a record, and shows that its file is still there."""
        files = self._folder / "files"
        options = SyncOptions(to=f"sqlite:///{self._folder / 'airtable.db'}", once=True)
        record_id = next(iter(table.records))
        (contract,) = table.contents()[record_id]["Contract"]
        self._clock_shift += 300
        await sync_database(self._source(feed=True, files=files), options)
        table.delete(record_id)
        self._clock_shift += 300
        report = await sync_database(self._source(feed=True, files=files), options)
        (path,) = files.glob(f"*/{contract['id']}/*")
        deleted = sum(each.deleted for each in report.tables)
        click.echo(f"  {deleted} customer was deleted, and the contract is kept:")
        click.echo(f"  cat {path}\n  {path.read_text()}", nl=False)

    def differences(self, table: Table) -> int:
        """How many records differ between the copy and the sandbox."""
        copy = self._copy[table.name]
        source = table.contents()
        return sum(_filled(copy.get(id)) != _filled(source.get(id)) for id in copy.keys() | source.keys())

    def _clock(self) -> float:
        return time.time() + self._clock_shift

    def _source(self, feed: bool, files: Path | None = None) -> Source:
        advanced = {"api_base_url": "http://127.0.0.1", "change_feed": "auto" if feed else "off"}
        config = {"credentials": {"access_token": TOKEN}, "advanced": advanced}
        endpoint = Endpoint.model_validate(config | {"attachments": {"url": str(files or "off")}})
        bindings = [BindingSettings(Resource(name=f"{table.base.id}/{table.id}")) for table in self.tables]
        return Source(CaptureSettings(endpoint, bindings), self._seams)


def _show(sent: list[tuple[str, Document]], calls: int) -> None:
    firsts: dict[tuple[str, str], Document] = {}
    for name, document in sent:
        firsts.setdefault((name, document["_meta"]["op"]), document)
    for (name, _), document in firsts.items():
        shown = json.dumps(
            {key: value for key, value in document.items() if key != "createdTime"}, ensure_ascii=False
        )
        click.echo(
            textwrap.fill(
                f"{name} {shown}", 79, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
            )
        )
    more = " (one of each kind is shown)" if len(sent) > len(firsts) else ""
    click.secho(f"  {len(sent)} document{'' if len(sent) == 1 else 's'} for {calls} calls{more}", dim=True)


def _filled(cells: Document | None) -> Document | None:
    """The cells that are neither empty nor errored."""
    if cells is None:
        return None
    filled = {name: value for name, value in cells.items() if value is not None and value is not False}
    # An attachment's link is new at every read.
    filled |= {"Contract": [file["id"] for file in filled.get("Contract", ())]}
    return {name: value for name, value in filled.items() if not isinstance(value, dict)}


async def run_demo() -> Exit:
    """Tells the story, and fails if the copy does not equal the sandbox at its end."""
    logging.getLogger("source_airtable_native").setLevel(logging.ERROR)
    stage = _Stage(Path(tempfile.mkdtemp(prefix="airtable-demo-")))
    orders = stage.tables[0]
    first, second, third, fourth, fifth = list(orders.records)[:5]
    click.echo("The real engine, reading a coffee roaster's base in a simulated Airtable.")

    await stage.step("1. The first load")
    await stage.step("2. Nothing has changed, so nothing is sent")
    orders.update(first, {"Status": "Paid", "Total": 500})
    await stage.step("3. An order's total is edited, and its customer's rollup follows as a patch")
    orders.update(second, {"Note": None})
    await stage.step("4. A note is cleared, and arrives as null")
    orders.update(fourth, {"Kilos": 0})
    await stage.step('5. "Per kilo" divides by zero: its old value is cleared, and no error is sent')
    orders.delete(third)
    await stage.step("6. An order is deleted. Its customer changes, but a poll cannot see a delete")
    await stage.step("7. The nightly refresh finds it, and the orders that are overdue now", 15 * 3600)
    await stage.step("8. The change feed is switched on, and begins with a scan", feed=True)
    orders.delete(fifth)
    await stage.step("9. Now a delete arrives within one interval", feed=True)

    wrong = sum(stage.differences(table) for table in stage.tables)
    records = sum(len(table.records) for table in stage.tables)
    if wrong:
        click.secho(f"\n{wrong} of {records} records differ from the source.", bold=True, fg="red")
        return Exit.FAILED
    click.secho(
        f"\nThe copy equals the source: {records} records, compared cell by cell.", bold=True, fg="green"
    )

    click.secho("\n10. `sync` keeps the same base in SQLite. Open it, and try:", bold=True)
    await stage.fill_database()

    click.secho("\n11. With --attachments, a file outlives its link and its record", bold=True)
    if find_spec("obstore"):
        await stage.keep_file_of_deleted_record(stage.tables[1])
    else:
        click.echo("  This step needs the `files` extra.")
    return Exit.DONE
