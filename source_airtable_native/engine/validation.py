"""Checks the token and the bindings against Airtable, and reports all problems together."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..airtable.errors import NoAccess, ReadError, Refused, Unavailable
from ..config import Resource
from ..errors import SettingsError
from ..settings.filters import reads_clock
from ..settings.resource_id import COMMENTS, RECORDS, ResourceId
from .connection import Connection
from .discovery import chosen_bases
from .model import Entry
from .names import NameResolver
from .pins import UnknownName
from .privacy import Privacy
from .privacy_log import withheld_notes
from .shape import project
from .tasks import gather

log = logging.getLogger(__name__)

_NAMING = {
    "view",
    "filter_by_formula",
    "fields",
    "exclude_fields",
    "hash_fields",
    "keep_derived_fields",
    "sort",
}


async def resolve_all(
    connection: Connection, resources: list[Resource], pins: Mapping[str, ResourceId]
) -> list[ResourceId]:
    """The id of each resource."""
    ids, problems = await _resolve(connection, resources, pins)
    if problems:
        raise SettingsError(*problems)
    return [resource_id for resource_id in ids if resource_id]


@dataclass(frozen=True)
class Validated:
    """What `validate` found."""

    ids: list[ResourceId | None]
    """The id of each resource, where it has one."""
    problems: list[str]
    field_names: dict[ResourceId, list[str]]
    """The names that each table's documents hold under `fields`, by resource id."""


async def validate(
    connection: Connection,
    resources: list[Resource],
    pins: Mapping[str, ResourceId],
    disabled: Collection[tuple[ResourceId, Resource]] = (),
    running: Mapping[ResourceId, Resource] | None = None,
) -> Validated:
    """Checks the resources. `disabled` holds the ids and settings of the other bindings.

    Where the capture is published already, `running` holds its bindings' settings, by id. Those that are no
    longer among the resources count as disabled. What has changed in Airtable, rather than in the settings,
    is then only a warning: it must not block a publication, which may carry renewed OAuth tokens.
    """
    ids, problems = await _resolve(connection, resources, pins)
    try:
        await chosen_bases(connection, {})
    except ReadError as error:
        if running is not None:
            log.warning("%s", error)
        elif error.temporary:
            raise
        else:
            problems.append(str(error))
    known = {id: resource for id, resource in zip(ids, resources, strict=True) if id}
    privacy = Privacy(
        [*{**(running or {}), **known}.items(), *disabled], connection.endpoint.advanced.hash_key
    )
    probed: set[str] = set()
    field_names: dict[ResourceId, list[str]] = {}

    async def probe(resource_id: ResourceId, resource: Resource) -> None:
        api = connection.api
        kind = resource_id.kind
        table, schema = await connection.table(resource_id, resource.name)
        projection = project(table, resource, Entry(), privacy.of_table(table, schema))
        if kind == RECORDS:
            field_names[resource_id] = projection.names
            for note in withheld_notes(projection):
                log.warning("%s: %s", resource.name, note)
        if resource.capture_deletes and reads_clock(resource.filter_by_formula or ""):
            log.warning(
                "%s: the filter reads the clock, so records that age out of it are deleted in the "
                "destination. To keep them, set capture_deletes: false.",
                resource.name,
            )
        # Without options of its own, one table shows what the token may do in a base.
        has_options = projection.query.conditions or projection.query.options.keys() - {"fields"}
        if has_options or f"{table.base_id} {kind}" not in probed:
            probed.add(f"{table.base_id} {kind}")
            page = await api.first_page(projection.ids_only(projection.query).having(maxRecords=1))
            if kind == COMMENTS and page.records:
                await api.comments(table, page.records[0]["id"])

    async def check(resource_id: ResourceId, resource: Resource) -> list[str]:
        try:
            await probe(resource_id, resource)
        except Unavailable as error:
            if running is None:
                raise
            log.warning('Binding "%s" was not checked. %s', resource.name, error)
        except (Refused, UnknownName) as error:
            problem = f'Binding "{resource.name}": {error}'
            before = (running or {}).get(resource_id)
            unchanged = before and before.model_dump(include=_NAMING) == resource.model_dump(include=_NAMING)
            if not (before and (isinstance(error, NoAccess) or unchanged)):
                return [problem]
            log.warning("%s", problem)
        return []

    for resource_id, resource in disabled:
        if resource.has_private_fields and resource_id not in known:
            with suppress(ReadError):  # Nothing can be derived from a table that is out of reach.
                table, schema = await connection.table(resource_id, resource.name)
                if problem := privacy.of_table(table, schema).problem:
                    problems.append(f'Binding "{resource.name}": {problem}')
    found = await gather(check(id, resource) for id, resource in known.items() if not id.kind.is_metadata)
    return Validated(ids, problems + [problem for each in found for problem in each], field_names)


async def _resolve(
    connection: Connection, resources: list[Resource], pins: Mapping[str, ResourceId]
) -> tuple[list[ResourceId | None], list[str]]:
    async def attempt(resource: Resource) -> ResourceId | Exception:
        try:
            return await NameResolver(connection, pins).resolve(resource)
        except (SettingsError, NoAccess) as error:
            return error

    ids: list[ResourceId | None] = []
    names: dict[ResourceId, str] = {}
    problems: list[str] = []
    for resource, resource_id in zip(resources, await gather(map(attempt, resources)), strict=True):
        if isinstance(resource_id, Exception):
            problems.append(str(resource_id))
            ids.append(None)
            continue
        if resource_id in names:
            problems.append(
                f'Bindings "{names[resource_id]}" and "{resource.name}" both mean {resource_id}. '
                "Remove one, or give it a capture of its own."
            )
        names[resource_id] = resource.name
        given = resource.model_dump(exclude_defaults=True).keys()
        if idle := sorted(given - (resource_id.kind.settings or given)):
            problems.append(f'Binding "{resource.name}": {", ".join(idle)} is for records only. Remove it.')
        if resource.hash_fields and not connection.endpoint.advanced.hash_key:
            problems.append(
                f'Binding "{resource.name}": hash_fields needs advanced.hash_key. Set that to a long, '
                "random secret."
            )
        ids.append(resource_id)
    return ids, problems
