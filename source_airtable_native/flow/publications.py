"""What a capture's earlier publications say about its bindings."""

from collections.abc import Iterable

from ..config import Resource
from ..engine.privacy import pin_stored_field_ids
from ..engine.state import State
from ..parsing import parse_resources
from ..settings.resource_id import ResourceId
from .requests import BindingSpec, CaptureSpec


def published_id(binding: BindingSpec) -> ResourceId | None:
    """The id that an earlier validate gave the binding. Estuary's connector has the name there instead."""
    path = binding.resource_path
    return ResourceId.find(path[0]) if path else None


def published_pins(bindings: Iterable[BindingSpec]) -> dict[str, ResourceId]:
    """The resource id that each binding's name meant."""
    pins = {}
    for binding in bindings:
        if resource_id := published_id(binding):
            pins[str(binding.resource_config.get("name")).strip()] = resource_id
    return pins


def published_resources(bindings: Iterable[BindingSpec]) -> dict[ResourceId, Resource]:
    """The bindings' settings, by resource id."""
    resources = {}
    for binding in bindings:
        resource_id = published_id(binding)
        (resource,), _ = parse_resources([binding.resource_config])
        if resource_id and resource:
            resources[resource_id] = resource
    return resources


def remembered_resources(state: State, known_ids: set[ResourceId]) -> dict[ResourceId, Resource]:
    """The private fields of the bindings that the state knows, and that Flow no longer lists at all."""
    resources = {}
    for resource_id, entry in state.entries.items():
        if resource_id in known_ids or not (entry.fields.excluded or entry.fields.hashed):
            continue
        field_ids = [*entry.fields.excluded, *entry.fields.hashed]
        resources[resource_id] = Resource(name=str(resource_id), exclude_fields=field_ids)
        pin_stored_field_ids(entry.fields.pins, resources[resource_id], field_ids)
    return resources


def moving_problems(last: CaptureSpec, resources: dict[ResourceId, Resource]) -> list[str]:
    """Refuses the tables that a move from Estuary's connector would switch on.

    That connector knows a binding by its name, so our discovery replaces each one, a disabled one too.
    """
    if all(map(published_id, last.bindings)):
        return []
    captured = {"/".join(binding.resource_path).rpartition("/")[2] for binding in last.bindings}
    return [
        f'Binding "{resource.name}" was not enabled before the move to this connector, and discovery may '
        "have enabled it. Disable it for this publication. You can enable it in the next."
        for resource_id, resource in resources.items()
        if not resource_id.kind.is_metadata and resource_id.table_id not in captured
    ]
