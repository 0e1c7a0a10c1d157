"""Turns a catalog's bindings into the engine's."""

import logging
from dataclasses import replace
from pathlib import Path

from ..config import Resource
from ..engine.bindings import Binding
from ..engine.capture import Options
from ..engine.connection import Connection
from ..engine.names import NameResolver
from ..engine.privacy import pin_stored_field_ids
from ..engine.state import State
from ..engine.validation import resolve_all
from ..errors import SettingsError
from ..parsing import parse_settings
from ..settings.resource_id import ResourceId
from .catalog import Catalog

log = logging.getLogger(__name__)


async def bind(
    connection: Connection, catalog: Catalog, state: State, once: bool = False, resync: tuple[str, ...] = ()
) -> tuple[list[Binding], Options]:
    _check_catalog(catalog, state)
    pins = state.binding_pins()

    def placed(binding: Binding, target: str = "") -> Binding:
        """An unnamed target is chosen once, so that a rename does not look like another destination."""
        before = state.entries[binding.id].identity.target if binding.id in state.entries else ""
        target = target or before or catalog.target_for(binding.target)
        return replace(binding, target=target, destination=target)

    ids = await resolve_all(connection, [listed.resource for listed in catalog.enabled], pins)
    bindings = [
        placed(Binding(id, listed.resource, number, str(id), "", str(listed.backfill or "")), listed.target)
        for number, (id, listed) in enumerate(zip(ids, catalog.enabled, strict=True))
    ]

    for binding in bindings:
        if entry := state.entries.get(binding.id):
            pin_stored_field_ids(entry.fields.pins, binding.resource, entry.sent.names)
    off = await disabled_resources(connection, catalog, pins)
    disabled = {resource_id for resource_id, _ in off}
    state.common.disabled = {resource.name: str(id) for id, resource in off if not resource.id}

    def adopt(binding: Binding) -> Binding | None:
        return None if binding.id in disabled else placed(binding)

    again = set()
    for name in resync:
        try:
            resource_id = await NameResolver(connection, pins).resolve(
                parse_settings(Resource, {"name": name}, "--resync")
            )
        except SettingsError as error:
            raise SettingsError(f"--resync: {error}") from None
        if resource_id not in ids and (resource_id in disabled or not catalog.adds_bindings):
            raise SettingsError(f'--resync: "{name}" is not captured. Give the name of an enabled binding.')
        again.add(resource_id)
    return bindings, Options(once, adopt if catalog.adds_bindings else None, again, disabled=off)


async def disabled_resources(
    connection: Connection, catalog: Catalog, pins: dict[str, ResourceId]
) -> list[tuple[ResourceId, Resource]]:
    """The ids and settings of the disabled bindings that have an effect.

    Each must be found, or its table would be taken for a new one, or its private fields would be revealed.
    """
    found = []
    for resource in (listed.resource for listed in catalog.bindings if listed.disabled):
        if catalog.adds_bindings or resource.has_private_fields or resource.keep_derived_fields:
            try:
                found.append((await NameResolver(connection, pins).resolve(resource), resource))
            except SettingsError as error:
                raise SettingsError(f"{error} If its table is gone for good, remove the binding.") from None
    return found


async def listed_ids(connection: Connection, catalog: Catalog) -> list[ResourceId | None]:
    """The id of each of the catalog's bindings, where it can be found."""
    ids: list[ResourceId | None] = []
    for listed in catalog.bindings:
        try:
            ids.append(await NameResolver(connection, {}).resolve(listed.resource))
        except SettingsError as error:
            log.warning("%s", error)
            ids.append(None)
    return ids


def _check_catalog(catalog: Catalog, state: State) -> None:
    """A run that forgets its file must not capture all that the file left out."""
    before, now = Path(state.common.catalog), catalog.path.resolve() if catalog.path else None
    moved = now and now.name == before.name and not before.exists()
    if state.common.catalog and not catalog.given and not moved and now != before.resolve():
        raise SettingsError(
            f"Capture {catalog.name} was set up by {before}, and this run could capture what that file "
            "leaves out. Give that file, or its successor, as FILE."
        )
    state.common.catalog = str(now) if catalog.bindings or catalog.endpoint.bases else ""
