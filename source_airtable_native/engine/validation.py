"""Checks the token and the bindings against Airtable, and reports all problems together."""

import logging
from collections.abc import Collection, Mapping

from ..airtable.api import Query
from ..airtable.errors import NoAccess, Rejected
from ..config import Resource
from ..errors import SettingsError
from .connection import Connection
from .discovery import kind_of
from .names import resolve
from .tasks import gather

log = logging.getLogger(__name__)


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
    running: Collection[str] = (),
) -> tuple[list[str | None], list[str]]:
    """The id of each resource, where it has one, and the problems.

    A table that is out of reach is only a warning if its id is in `running`: that binding would wait,
    and it must not block changes to the others.
    """
    try:
        await connection.bases.get()
    except NoAccess as error:
        raise SettingsError(str(error)) from None
    ids, problems = await _resolve(connection, resources, pins)
    probed: set[str] = set()

    async def check(resource: Resource, resource_id: str) -> list[str]:
        try:
            table = await connection.table(resource_id)
            # One table shows whether the token may read a base's records.
            if table.base_id not in probed:
                probed.add(table.base_id)
                await connection.api.first_page(Query(table.base_id, table.id).having(maxRecords=1))
        except (NoAccess, Rejected) as error:
            problem = f'Binding "{resource.name}": {error}'
            if not (isinstance(error, NoAccess) and resource_id in running):
                return [problem]
            log.warning("%s", problem)
        return []

    pairs = zip(resources, ids, strict=True)
    found = await gather(check(resource, id) for resource, id in pairs if id and kind_of(id) == "records")
    return ids, problems + [problem for each in found for problem in each]


async def _resolve(
    connection: Connection, resources: list[Resource], pins: Mapping[str, str]
) -> tuple[list[str | None], list[str]]:
    ids: list[str | None] = []
    names: dict[str, str] = {}
    problems: list[str] = []
    for resource in resources:
        try:
            resource_id = await resolve(connection, resource, pins)
        except SettingsError as error:
            problems += error.problems
            ids.append(None)
            continue
        if resource_id in names:
            problems.append(
                f'Bindings "{names[resource_id]}" and "{resource.name}" both mean {resource_id}. '
                "Remove one, or give it a capture of its own."
            )
        names[resource_id] = resource.name
        ids.append(resource_id)
    return ids, problems
