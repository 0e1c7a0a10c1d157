"""Turns a catalog's bindings into the engine's."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ..config import SettingsError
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
    adopt: Callable[[Found], tuple[str, str] | None] | None


async def bind(connection: Connection, catalog: Catalog, state: State) -> Bound:
    ids = await resolve_all(connection, [listed.resource for listed in catalog.enabled], state.pins())
    bindings = []
    for number, (resource_id, listed) in enumerate(zip(ids, catalog.enabled, strict=True)):
        target = listed.target or _target(catalog, state, Found(resource_id, listed.resource.name))
        bindings.append(
            Binding(resource_id, listed.resource, number, target, target, str(listed.backfill or ""))
        )
    if not catalog.adds_bindings:
        return Bound(bindings, None)

    # A disabled binding must be found, or its table would be taken for a new one and captured.
    disabled = {await resolve(connection, b.resource, state.pins()) for b in catalog.bindings if b.disabled}

    def adopt(found: Found) -> tuple[str, str] | None:
        target = _target(catalog, state, found)
        return None if found.id in disabled else (target, target)

    return Bound(bindings, adopt)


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
