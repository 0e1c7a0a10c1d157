"""Captures what is small enough to list whole each time: metadata, and the comments of a record."""

import math
from collections.abc import Awaitable, Callable

from ..airtable.client import Json
from ..airtable.errors import ReadError
from ..airtable.schema import Table
from .connection import Connection
from .discovery import chosen_bases, schemas
from .documents import compare_whole
from .exclusions import Exclusions
from .ledger import Ledger
from .selection import Pins


class Listing:
    """A binding whose items replace their earlier versions. A ledger key is `<group>/<id>`."""

    def __init__(self, ledger: Ledger, read: Callable[["Listing", float], Awaitable[None]]) -> None:
        self.ledger = ledger
        self._read = read
        self._groups: dict[str, set[str]] = {}
        for key in ledger.digests:
            self._groups.setdefault(key.partition("/")[0], set()).add(key)
        ledger.entry.mode = "list"

    @property
    def pages(self) -> int:
        return self.ledger.entry.pages

    def stop(self) -> None:
        """It holds nothing that others share."""

    async def start(self, since: float) -> None:
        """There is no schema to announce."""

    def due(self) -> float:
        return math.inf

    async def sync(self, since: float) -> None:
        await self._read(self, since)

    def groups(self) -> set[str]:
        return set(self._groups)

    async def replace(self, group: str, items: list[Json], shared: Json) -> None:
        """Makes the group hold just these items. `shared` goes into each document, tombstones too."""
        ledger, salt = self.ledger, self.ledger.entry.salt
        current = {f"{group}/{item['id']}": shared | item for item in items}
        changes = {key: compare_whole(item, salt, ledger.digests.get(key)) for key, item in current.items()}
        ledger.tally.read += len(items)
        await ledger.send({key: change for key, change in changes.items() if change})
        gone = self._groups.pop(group, set()) - current.keys()
        if current:
            self._groups[group] = set(current)
        await ledger.delete(sorted(gone), lambda key: shared | {"id": key.partition("/")[2]})


async def read_bases(connection: Connection, pins: Pins, listing: Listing, since: float) -> None:
    bases = await chosen_bases(connection, pins, since)
    await listing.replace(
        "", [{"id": b.id, "name": b.name, "permissionLevel": b.permission} for b in bases], {}
    )


async def read_tables(
    connection: Connection, pins: Pins, exclusions: Exclusions, listing: Listing, since: float
) -> None:
    def described(table: Table) -> Json:
        definition, hidden = table.definition(), exclusions.unselected(table)
        return definition | {"fields": [field for field in definition["fields"] if field["id"] not in hidden]}

    bases = await chosen_bases(connection, pins, since)
    # A base that is listed but refuses us keeps its tables: an error never deletes.
    failures: dict[str, ReadError] = {}
    for base, tables in (await schemas(connection, bases, since, failures)).items():
        await listing.replace(base.id, [*map(described, tables)], {"baseId": base.id})
    for base_id in sorted(listing.groups() - {base.id for base in bases}):
        await listing.replace(base_id, [], {"baseId": base_id})
    listing.ledger.entry.pages = len(bases)
    if failures:
        raise next(iter(failures.values()))
