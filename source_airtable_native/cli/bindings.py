"""Turns a catalog's bindings into the engine's."""

import logging
from dataclasses import dataclass

from ..config import Resource, SettingsError, parse
from ..engine.capture import Adopt
from ..engine.commits import Binding
from ..engine.connection import Connection
from ..engine.discovery import Found
from ..engine.names import resolve
from ..engine.state import State
from ..engine.validation import resolve_all
from .catalog import Catalog

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bound:
    bindings: list[Binding]
    adopt: Adopt | None
    resync: set[str]


async def bind(connection: Connection, catalog: Catalog, state: State, resync: tuple[str, ...] = ()) -> Bound:
    ids = await resolve_all(connection, [listed.resource for listed in catalog.enabled], state.pins())
    bindings = []
    for number, (resource_id, listed) in enumerate(zip(ids, catalog.enabled, strict=True)):
        target = listed.target or _target(catalog, state, Found(resource_id, listed.resource.name))
        bindings.append(
            Binding(resource_id, listed.resource, number, target, target, str(listed.backfill or ""))
        )
    # A disabled binding must be found, or its table would be taken for a new one and captured.
    off = [listed.resource for listed in catalog.bindings if listed.disabled and catalog.adds_bindings]
    disabled = {await resolve(connection, resource, state.pins()) for resource in off}

    def adopt(found: Found) -> tuple[str, str] | None:
        target = _target(catalog, state, found)
        return None if found.id in disabled else (target, target)

    again = set()
    for name in resync:
        resource_id = await resolve(connection, parse(Resource, {"name": name}, "--resync"), state.pins())
        if resource_id not in ids and (resource_id in disabled or not catalog.adds_bindings):
            raise SettingsError(f'--resync: "{name}" is not captured. Give the name of an enabled binding.')
        again.add(resource_id)
    return Bound(bindings, adopt if catalog.adds_bindings else None, again)


async def listed_ids(connection: Connection, catalog: Catalog) -> set[str]:
    """The ids of the catalog's bindings, as far as they can be found."""
    ids = set()
    for listed in catalog.bindings:
        try:
            ids.add(await resolve(connection, listed.resource, {}))
        except SettingsError as error:
            log.warning("%s", error)
    return ids


def _target(catalog: Catalog, state: State, found: Found) -> str:
    """Chosen once, so that a rename does not look like another destination."""
    entry = state.entries.get(found.id)
    return entry.target if entry and entry.target else catalog.target_for(found.collection)
