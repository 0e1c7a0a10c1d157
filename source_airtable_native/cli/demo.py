"""The `demo` command: the real engine follows a sandbox through a day of edits."""

import json
import logging
import tempfile
import textwrap
import time
from contextlib import closing
from pathlib import Path

import click

from ..airtable.responses import Json
from ..config import Endpoint, Resource
from ..engine.bindings import Binding
from ..engine.capture import Capture, Options
from ..engine.commits import Commit
from ..engine.connection import Seams, connect
from ..engine.state import State
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox, Table
from ..sandbox.sample import add_sample
from ..settings.resource_id import ResourceId
from ..sql.books import Layout
from ..sql.destination import Destination
from ..sql.sync import sync
from ..sql.urls import open_database
from .terminal import print_table

_DAY = 86400
_QUERY = "SELECT coffee, sum(kilos), sum(total) FROM roastery__orders GROUP BY 1"
_ENDPOINT = {"credentials": {"access_token": TOKEN}, "advanced": {"api_base_url": "http://127.0.0.1"}}


class _Stage:
    def __init__(self) -> None:
        # 09:00 UTC, so that the nightly refresh comes only when the story gets there.
        self._shift = 9 * 3600 - time.time() % _DAY
        sandbox = Sandbox(self._clock)
        self.tables = list(add_sample(sandbox).tables.values())
        self._copy: dict[str, dict[str, Json]] = {table.name: {} for table in self.tables}
        self._state = State(None)
        self._seams = Seams(sandbox.transport(), self._clock)
        self._bindings = [
            Binding(ResourceId(table.base.id, table.id), Resource(name=table.name), number, table.id, "demo")
            for number, table in enumerate(self.tables)
        ]

    def _clock(self) -> float:
        return time.time() + self._shift

    async def step(self, title: str, later: float = 300, feed: bool = False) -> None:
        """Lets time pass, runs the capture once, and shows what it sent."""
        click.secho(f"\n{title}", bold=True)
        self._shift += later
        sent: list[tuple[str, Json]] = []

        async def write(commits: list[Commit]) -> None:
            sent.extend((c.binding.name, doc) for c in commits if c.binding for doc in c.documents)

        async with connect(Endpoint.model_validate(_ENDPOINT), self._seams) as connection:
            await Capture(connection, self._bindings, self._state, Options(once=True, feed=feed)).run(write)
        for name, document in sent:
            if document["_meta"]["op"] == "d":
                del self._copy[name][document["id"]]
            else:
                self._copy[name].setdefault(document["id"], {}).update(document["fields"])
        _show(sent, connection.api.client.calls)

    async def fill_database(self, path: Path) -> None:
        async def bind(state: State) -> tuple[list[Binding], Options]:
            return self._bindings, Options(once=True)

        self._shift += 300
        db = open_database(f"sqlite:///{path}", create=True)
        with closing(Destination(db, "demo", Layout(), self._clock)) as destination:
            async with connect(Endpoint.model_validate(_ENDPOINT), self._seams) as connection:
                await sync(connection, destination, bind)
            rows = [[coffee, f"{kilos:,.0f}", f"{total:,.2f}"] for coffee, kilos, total in db.execute(_QUERY)]
        click.echo(f'  sqlite3 {path} \\\n    "{_QUERY}"\n')
        print_table(["Coffee", "Kilos", "Total"], rows, numbers_from=1)

    def differences(self, table: Table) -> int:
        copy, source = self._copy[table.name], table.contents()
        return sum(_filled(copy.get(id)) != _filled(source.get(id)) for id in copy.keys() | source.keys())


def _show(sent: list[tuple[str, Json]], calls: int) -> None:
    firsts: dict[tuple[str, str], Json] = {}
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


def _filled(cells: Json | None) -> Json | None:
    """The cells that are neither empty nor errored."""
    return cells and {k: v for k, v in cells.items() if not (v is None or v is False or isinstance(v, dict))}


async def run_demo() -> Exit:
    logging.getLogger("source_airtable_native").setLevel(logging.ERROR)
    stage = _Stage()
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
    await stage.fill_database(Path(tempfile.mkdtemp(prefix="airtable-demo-")) / "airtable.db")
    return Exit.DONE
