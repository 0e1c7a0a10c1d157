"""Lists the resources that a token can read, and names them."""

import logging
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from ..airtable.errors import NoAccess, ReadError
from ..airtable.schema import Base, Table
from ..config import DEFAULT_SCHEDULE, TOKENS_PAGE, Endpoint, Resource
from .connection import Connection
from .pins import Pins, UnknownName, choices, pinned
from .tasks import gather

log = logging.getLogger(__name__)

METADATA = ("bases", "tables")
COMMENTS = "/comments"


@dataclass(frozen=True)
class Found:
    id: str
    name: str

    def settings(self) -> dict[str, str]:
        schedule = {"schedule": DEFAULT_SCHEDULE} if kind_of(self.id) == "records" else {}
        return {"name": self.name, "id": self.id, **schedule}

    def as_resource(self) -> Resource:
        return Resource.model_validate(self.settings())

    @property
    def collection(self) -> str:
        """The name as Flow would normalise it. Flow allows no collection beneath another."""
        name = self.name.removesuffix(COMMENTS) + " comments" if kind_of(self.id) == "comments" else self.name
        return "_".join(re.findall(r"[\w.-]+(?:/[\w.-]+)*", unicodedata.normalize("NFKC", name)))


def kind_of(resource_id: str) -> str:
    """`records`, `comments`, `bases` or `tables`."""
    return (
        resource_id
        if resource_id in METADATA
        else "comments"
        if resource_id.endswith(COMMENTS)
        else "records"
    )


def base_of(resource_id: str) -> str | None:
    return None if resource_id in METADATA else resource_id.split("/")[0]


def key_of(resource_id: str) -> list[str]:
    return ["/baseId", "/id"] if resource_id == "tables" else ["/id"]


async def chosen_bases(connection: Connection, pins: Pins, since: float = 0) -> list[Base]:
    """Those that the `bases` setting names, or all."""
    bases, chosen = await connection.bases.get(since), set[str]()
    names = {base.id: base.name for base in bases}
    for name in connection.endpoint.bases:
        ids = pinned(pins, "bases", name, names)
        # An id cannot be stale, so its base was withdrawn. A name may just be out of date.
        if ids is None and not re.fullmatch(r"app[0-9A-Za-z]{14}", name):
            raise UnknownName(f"bases: the token sees no base {name!r}. Write one of: {choices(names)}.")
        if not ids:
            log.warning("Skipped base %s: the token does not see it.", name)
        chosen.update(ids or ())
    return [base for base in bases if base.id in chosen or not connection.endpoint.bases]


def is_wanted(endpoint: Endpoint, pins: Pins, resource_id: str) -> bool:
    """Whether the settings would have it discovered, were its base in reach."""
    if kind_of(resource_id) == "comments" and not endpoint.advanced.discover_comments:
        return False
    base_id = base_of(resource_id)
    return not (base_id and endpoint.bases) or any(
        pinned(pins, "bases", name, {base_id: ""}) for name in endpoint.bases
    )


async def schemas(
    connection: Connection, bases: list[Base], since: float = 0, failures: dict[str, ReadError] | None = None
) -> dict[Base, list[Table]]:
    """The tables of those bases that let us in.

    Any other failure is noted in `failures` by base id, or else raised: Flow removes the bindings that a
    discovery leaves out.
    """

    async def tables_of(base: Base) -> list[Table] | None:
        try:
            return list((await connection.schema(base.id).get(since)).values()) if base.readable else None
        except NoAccess:
            return None
        except ReadError as error:
            if failures is None:
                raise
            failures[base.id] = error
            return None

    listed = await gather(tables_of(base) for base in bases)
    return {base: tables for base, tables in zip(bases, listed, strict=True) if tables is not None}


async def discover(
    connection: Connection,
    pins: Pins | None = None,
    since: float = 0,
    failures: dict[str, ReadError] | None = None,
) -> list[Found]:
    bases = sorted(
        await chosen_bases(connection, {} if pins is None else pins, since),
        key=lambda base: (base.name, base.id),
    )
    readable = await schemas(connection, bases, since, failures)
    if not bases:
        log.warning("The token sees no base. Add some to it at %s.", TOKENS_PAGE)
    for base in bases:
        if base not in readable and base.id not in (failures or ()):
            log.warning(
                'Skipped base "%s" (%s): the token may not read it. Its permission there is "%s".',
                *(base.name, base.id, base.permission or "none"),
            )

    def named(base: Base, table: Table, label: str) -> Found:
        return Found(f"{base.id}/{table.id}", f"{label}/{table.name}/{table.id}")

    pairs = [(base, table) for base, tables in readable.items() for table in tables]
    uses = Counter(named(base, table, base.name).collection.casefold() for base, table in pairs)
    found = [Found(name, name) for name in METADATA]
    for base, table in pairs:
        # A copied base repeats its table ids, and a base can be named like the metadata.
        collection = named(base, table, base.name).collection.casefold()
        clash = uses[collection] > 1 or collection.split("/")[0] in METADATA
        found.append(named(base, table, f"{base.name} {base.id}" if clash else base.name))
        if connection.endpoint.advanced.discover_comments:
            found.append(Found(found[-1].id + COMMENTS, found[-1].name + COMMENTS))
    return found
