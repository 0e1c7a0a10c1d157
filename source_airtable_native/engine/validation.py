"""Checks the token and the bindings against Airtable, and reports all problems together."""

import logging
from collections.abc import Mapping

from ..airtable.errors import NoAccess, Refused
from ..config import Resource
from ..errors import SettingsError
from .connection import Connection
from .discovery import METADATA, chosen_bases, kind_of
from .exclusions import Exclusions
from .names import resolve
from .selection import UnknownName
from .shape import shape_of
from .state import Entry
from .tasks import gather

log = logging.getLogger(__name__)

_NAMING = {"view", "filter_by_formula", "fields", "exclude_fields", "sort"}
_ALWAYS = {"name", "id", "interval", "schedule", "capture_deletes"}
_APPLICABLE = {
    "bases": _ALWAYS,
    "tables": _ALWAYS,
    "comments": _ALWAYS | {"view", "filter_by_formula", "page_size"},
}


async def resolve_all(
    connection: Connection, resources: list[Resource], pins: Mapping[str, str]
) -> list[str]:
    """The id of each resource."""
    ids, problems = await _resolve(connection, resources, pins)
    if problems:
        raise SettingsError(*problems)
    return [resource_id for resource_id in ids if resource_id]


async def validate(
    connection: Connection,
    resources: list[Resource],
    pins: Mapping[str, str],
    running: Mapping[str, Resource] | None = None,
) -> tuple[list[str | None], list[str]]:
    """The id of each resource, where it has one, and the problems.

    `running` holds the settings of the bindings that are published already, by id. If one of them has
    lost its table, or names a field that was renamed since, that is only a warning. It waits or goes by
    its pins, and must not block changes to the others.
    """
    ids, problems = await _resolve(connection, resources, pins)
    try:
        await chosen_bases(connection, {})
    except (NoAccess, UnknownName) as error:
        problems.append(str(error))
    known = {id: resource for id, resource in zip(ids, resources, strict=True) if id}
    exclusions, probed = Exclusions(known, lambda _: {}), set[str]()

    async def probe(resource_id: str, resource: Resource) -> None:
        table, api = await connection.table(resource_id), connection.api
        shape, kind = shape_of(table, resource, Entry()), kind_of(resource_id)
        if kind == "records":
            exclusions.warn_of_leaks(resource.name, shape, await connection.schema(table.base_id).get())
        # Without options of its own, one table shows what the token may do in a base.
        if shape.query.conditions or shape.query.options or f"{table.base_id} {kind}" not in probed:
            probed.add(f"{table.base_id} {kind}")
            page = await api.first_page(shape.query.having(maxRecords=1))
            if kind == "comments" and page.records:
                await api.comments(table, page.records[0]["id"])

    async def check(resource_id: str, resource: Resource) -> list[str]:
        try:
            await probe(resource_id, resource)
        except (Refused, UnknownName) as error:
            problem, before = f'Binding "{resource.name}": {error}', (running or {}).get(resource_id)
            unchanged = before and before.model_dump(include=_NAMING) == resource.model_dump(include=_NAMING)
            if not (before and (isinstance(error, NoAccess) or unchanged)):
                return [problem]
            log.warning("%s", problem)
        return []

    found = await gather(check(id, resource) for id, resource in known.items() if id not in METADATA)
    return ids, problems + [problem for each in found for problem in each]


async def _resolve(
    connection: Connection, resources: list[Resource], pins: Mapping[str, str]
) -> tuple[list[str | None], list[str]]:
    async def attempt(resource: Resource) -> str | Exception:
        try:
            return await resolve(connection, resource, pins)
        except (SettingsError, NoAccess) as error:
            return error

    ids: list[str | None] = []
    names: dict[str, str] = {}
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
        if idle := sorted(given - _APPLICABLE.get(kind_of(resource_id), given)):
            problems.append(f'Binding "{resource.name}": {", ".join(idle)} is for records only. Remove it.')
        ids.append(resource_id)
    return ids, problems
