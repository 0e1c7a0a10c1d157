"""Lists the resources that a token can read, and names them."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...airtable.errors import NoAccess, ReadError
from ...airtable.schema import Base, Schema, Table
from ...settings.models import DEFAULT_SCHEDULE, TOKENS_PAGE, Endpoint, Resource
from ...settings.resource_id import COMMENTS, COMMENTS_SUFFIX, METADATA_IDS, RECORDS, ResourceId
from ..connection import Connection
from ..pins import Pins, UnknownName, list_names, pinned
from ..tasks import gather
from .patterns import TablePatterns

log = logging.getLogger(__name__)

_BASE_ID = re.compile(r"app[0-9A-Za-z]{14}")


@dataclass(frozen=True)
class Found:
    """A resource that discovery has found, under its name of today."""

    id: ResourceId
    name: str

    def settings(self) -> dict[str, str]:
        """The settings of a new binding for it."""
        schedule = {"schedule": DEFAULT_SCHEDULE} if self.id.kind == RECORDS else {}
        return {"name": self.name, "id": str(self.id), **schedule}

    def as_resource(self) -> Resource:
        """Those settings as a model. They are known to be valid, and checking a schedule is slow."""
        return Resource.model_construct(name=self.name.strip(), id=str(self.id))

    @property
    def collection(self) -> str:
        """The name as Flow would normalize it. Flow allows no collection beneath another."""
        name = self.name
        if self.id.kind == COMMENTS:
            name = name.removesuffix(COMMENTS_SUFFIX) + " comments"
        return "_".join(re.findall(r"[\w.-]+(?:/[\w.-]+)*", unicodedata.normalize("NFKC", name)))


async def chosen_bases(connection: Connection, pins: Pins, since: float = 0) -> list[Base]:
    """The bases that the `bases` setting names, or all."""
    bases = await connection.bases.get(since)
    names = {base.id: base.name for base in bases.values()}
    chosen: set[str] = set()
    for name in connection.endpoint.bases:
        base_ids = pinned(pins, "bases", name, names)
        # An id cannot be stale, so its base was withdrawn. A name may just be out of date.
        if base_ids is None and not _BASE_ID.fullmatch(name):
            raise UnknownName(f"bases: the token sees no base {name!r}. Write one of: {list_names(names)}.")
        if not base_ids:
            log.warning("Skipped base %s: the token does not see it.", name)
        chosen.update(base_ids or ())
    return [base for base in bases.values() if base.id in chosen or not connection.endpoint.bases]


def is_wanted(endpoint: Endpoint, pins: Pins, resource_id: ResourceId) -> bool:
    """Whether the settings would have the resource discovered, if its base were in reach."""
    if resource_id.kind == COMMENTS and not endpoint.advanced.discover_comments:
        return False
    if resource_id.kind.is_metadata or not endpoint.bases:
        return True
    return any(pinned(pins, "bases", name, {resource_id.base_id: ""}) for name in endpoint.bases)


async def read_schemas(
    connection: Connection, bases: list[Base], since: float = 0, failures: dict[str, ReadError] | None = None
) -> dict[Base, Schema]:
    """The schemas of those bases that the token may read.

    Any other failure is noted in `failures` by base id, or else raised: Flow removes the bindings that a
    discovery leaves out.
    """

    async def schema_of(base: Base) -> Schema | None:
        try:
            return await connection.schema(base.id).get(since) if base.readable else None
        except NoAccess:
            return None
        except ReadError as error:
            if failures is None:
                raise
            failures[base.id] = error
            return None

    schemas = await gather(schema_of(base) for base in bases)
    return {base: schema for base, schema in zip(bases, schemas, strict=True) if schema is not None}


async def discover(
    connection: Connection,
    pins: Pins,
    tables: Sequence[str] = (),
    since: float = 0,
    failures: dict[str, ReadError] | None = None,
) -> list[Found]:
    """The metadata and every readable table of the chosen bases, in a stable order.

    With patterns in `tables`, it finds only the tables that match.
    """
    patterns = TablePatterns(tables, pins)
    bases = list(filter(patterns.wants_base, await chosen_bases(connection, pins, since)))
    bases.sort(key=lambda base: (base.name, base.id))
    schemas = await read_schemas(connection, bases, since, failures)
    if not bases and not patterns:
        log.warning("The token sees no base. Add some to it at %s.", TOKENS_PAGE)
    for base in bases:
        if base not in schemas and base.id not in (failures or ()):
            log.warning(
                'Skipped base "%s" (%s): the token may not read it. Its permission there is "%s".',
                base.name,
                base.id,
                base.permission or "none",
            )
    found = [] if patterns else [Found(resource_id, str(resource_id)) for resource_id in METADATA_IDS]
    wanted = [
        (base, table)
        for base, schema in schemas.items()
        for table in schema.values()
        if patterns.wants_table(base, table)
    ]
    for table in _name_tables(wanted):
        found.append(table)
        if connection.endpoint.advanced.discover_comments:
            found.append(Found(replace(table.id, kind=COMMENTS), table.name + COMMENTS_SUFFIX))
    return found


def _name_tables(tables: list[tuple[Base, Table]]) -> Iterator[Found]:
    """Names each table `<base>/<table>/<table id>`, with the base's id too where that would be ambiguous."""

    def named(table: Table, base_label: str) -> Found:
        return Found(ResourceId(table.base_id, table.id), f"{base_label}/{table.name}/{table.id}")

    collections = [named(table, base.name).collection.casefold() for base, table in tables]
    uses = Counter(collections)
    for (base, table), collection in zip(tables, collections, strict=True):
        # A copied base repeats its table ids, and a base can be named like the metadata.
        is_ambiguous = uses[collection] > 1 or ResourceId.find(collection.partition("/")[0])
        yield named(table, f"{base.name} {base.id}" if is_ambiguous else base.name)
