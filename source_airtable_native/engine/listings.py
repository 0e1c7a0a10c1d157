"""Captures what is small enough to list whole each time: metadata, and the comments of a record."""

import math
from collections.abc import Awaitable, Callable, Mapping

from ..airtable.errors import ReadError
from ..airtable.responses import Json
from ..airtable.schema import Table
from ..config import Resource
from ..settings.resource_id import ResourceId
from .connection import Connection
from .discovery import chosen_bases, read_schemas
from .documents import compare_whole
from .ledger import Ledger
from .pins import Pins, UnknownName
from .privacy import Privacy, TablePrivacy
from .read_mode import ReadMode
from .selection import Selection
from .state import State


class Listing:
    """A binding whose items replace their earlier versions. A ledger key is `<group>/<id>`."""

    def __init__(self, ledger: Ledger, read: Callable[["Listing", float], Awaitable[None]]) -> None:
        self.ledger = ledger
        self._read = read
        self._groups: dict[str, set[str]] = {}
        for key in ledger.digests:
            self._groups.setdefault(key.partition("/")[0], set()).add(key)
        ledger.entry.mode = ReadMode.LISTING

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


def _public_definition(table: Table, resource: Resource, pins: Pins, privacy: TablePrivacy) -> Json:
    """The table's definition with only the fields that are captured, or with none if that is unknown."""
    try:
        shown = {field.id for field in Selection(table, resource, pins, privacy).fields}
    except UnknownName:
        shown = set()
    definition = table.definition()
    definition["fields"] = [field for field in definition["fields"] if field["id"] in shown]
    for field in definition["fields"]:
        if field["id"] in privacy.hashed:
            field.pop("options", None)  # A select field's choices are its values.
    return definition


async def read_tables(
    connection: Connection,
    state: State,
    resources: Mapping[ResourceId, Resource],
    privacy: Privacy,
    listing: Listing,
    since: float,
) -> None:
    def described(table: Table, schema: Mapping[str, Table]) -> Json:
        resource_id = ResourceId(table.base_id, table.id)
        resource = resources.get(resource_id) or Resource(name=str(resource_id))
        has_names = resource.fields or resource.keep_derived_fields
        pins = state.pins_of(resource_id) if has_names else {}
        return _public_definition(table, resource, pins, privacy.of_table(table, schema))

    bases = await chosen_bases(connection, state.common.pins, since)
    # A base that is listed but refuses us keeps its tables: an error never deletes.
    failures: dict[str, ReadError] = {}
    for base, schema in (await read_schemas(connection, bases, since, failures)).items():
        await listing.replace(
            base.id, [described(table, schema) for table in schema.values()], {"baseId": base.id}
        )
    for base_id in sorted(listing.groups() - {base.id for base in bases}):
        await listing.replace(base_id, [], {"baseId": base_id})
    listing.ledger.entry.pages = len(bases)
    if failures:
        raise next(iter(failures.values()))
