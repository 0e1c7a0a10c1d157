"""The `demo` command: the real engine follows a sandbox through a day of edits."""

import json
import logging
import time

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ..airtable.client import Json
from ..config import Endpoint, Resource
from ..engine.capture import Capture, Options
from ..engine.commits import Binding, Commit
from ..engine.connection import Seams, connect
from ..engine.state import State
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox, Table
from ..sandbox.sample import add_sample

_DAY = 86400


class _Stage:
    def __init__(self) -> None:
        # 09:00 UTC, so that the nightly refresh comes only when the story gets there.
        self._shift = 9 * 3600 - time.time() % _DAY
        self.sandbox = Sandbox(self.clock)
        self.tables = list(add_sample(self.sandbox).tables.values())
        self.console = Console(highlight=False)
        self.copy: dict[str, dict[str, Json]] = {table.name: {} for table in self.tables}
        self._state = State(None)

    def clock(self) -> float:
        return time.time() + self._shift

    async def step(self, title: str, later: float = 300, feed: bool = False) -> None:
        """Lets time pass, runs the capture once, and shows what it sent."""
        self.console.print(Text(f"\n{title}", style="bold"))
        self._shift += later
        sent: list[tuple[str, Json]] = []

        async def write(commits: list[Commit]) -> None:
            sent.extend((c.binding.name, doc) for c in commits if c.binding for doc in c.documents)

        endpoint = Endpoint.model_validate(
            {"credentials": {"access_token": TOKEN}, "advanced": {"api_base_url": "http://127.0.0.1"}}
        )
        bindings = [
            Binding(f"{table.base.id}/{table.id}", Resource(name=table.name), number, table.name, "demo")
            for number, table in enumerate(self.tables)
        ]
        async with connect(endpoint, Seams(self.sandbox.transport(), self.clock)) as connection:
            capture = Capture(connection, bindings, self._state, Options(once=True, feed=feed))
            await capture.run(write)
        for name, document in sent:
            if document["_meta"]["op"] == "d":
                del self.copy[name][document["id"]]
            else:
                self.copy[name].setdefault(document["id"], {}).update(document["fields"])
        self._show(sent, capture.overview.calls)

    def _show(self, sent: list[tuple[str, Json]], calls: int) -> None:
        firsts: dict[tuple[str, str], Json] = {}
        for name, document in sent:
            firsts.setdefault((name, document["_meta"]["op"]), document)
        for (name, _), document in firsts.items():
            shown = json.dumps({k: v for k, v in document.items() if k != "createdTime"}, ensure_ascii=False)
            self.console.print(
                Padding(Text.assemble((f"{name} ", "cyan"), shown), (0, 0, 0, 2), expand=False)
            )
        more = " (one of each kind is shown)" if len(sent) > len(firsts) else ""
        documents = f"{len(sent)} document{'' if len(sent) == 1 else 's'}"
        self.console.print(Text(f"  {documents} for {calls} calls{more}", style="dim"))

    def differences(self, table: Table) -> int:
        copy, source = self.copy[table.name], table.contents()
        return sum(_filled(copy.get(id)) != _filled(source.get(id)) for id in copy.keys() | source.keys())


def _filled(cells: Json | None) -> Json | None:
    """The cells that are neither empty nor errored."""
    return cells and {k: v for k, v in cells.items() if not (v is None or v is False or isinstance(v, dict))}


async def run_demo() -> Exit:
    logging.getLogger("source_airtable_native").setLevel(logging.ERROR)
    stage = _Stage()
    orders = stage.tables[0]
    first, second, third, fourth, fifth = list(orders.records)[:5]
    stage.console.print("The real engine, reading a coffee roaster's base in a simulated Airtable.")

    await stage.step("1. The first load")
    await stage.step("2. Nothing has changed, so nothing is sent")
    orders.update(first, {"Status": "Paid", "Total": 500})
    await stage.step("3. An order's total is edited, and its customer's rollup follows as a patch")
    orders.update(second, {"Note": None})
    await stage.step("4. A note is cleared, and arrives as null")
    orders.update(fourth, {"Kilos": 0})
    await stage.step('5. "Per kilo" divides by zero: its old value is cleared, and no error is sent')
    orders.delete(third)
    await stage.step("6. An order is deleted, which a poll cannot see")
    await stage.step("7. The nightly refresh finds that, and the orders that are overdue now", 15 * 3600)

    await stage.step("8. The token gains webhook:manage, so the change feed begins with a scan", feed=True)
    orders.delete(fifth)
    await stage.step("9. Now a delete arrives within one interval", feed=True)

    wrong = sum(stage.differences(table) for table in stage.tables)
    records = sum(len(table.records) for table in stage.tables)
    if wrong:
        stage.console.print(f"\n[bold red]{wrong} of {records} records differ from the source.")
        return Exit.FAILED
    stage.console.print(
        f"\n[bold green]The copy equals the source: {records} records, compared cell by cell."
    )
    return Exit.DONE
