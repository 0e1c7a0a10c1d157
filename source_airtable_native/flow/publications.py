"""Turns the captures in Flow's requests into the connector's settings."""

import logging
from collections.abc import Sequence
from typing import Any

from ..errors import SettingsError
from ..settings.capture import BindingSettings, CaptureSettings
from ..settings.models import Endpoint, Resource
from ..settings.parsing import parse_resources, parse_settings
from ..settings.resource_id import ResourceId
from .requests import BindingSpec, CaptureSpec

log = logging.getLogger(__name__)


def read_settings(spec: CaptureSpec, earlier: Sequence[BindingSpec]) -> CaptureSettings:
    """A capture's settings. `earlier` holds the bindings that Flow has published, which pin their names."""
    resources, problems = parse_resources([binding.resource_config for binding in spec.bindings])
    try:
        endpoint = _read_endpoint(spec.config)
    except SettingsError as error:
        raise SettingsError(*error.problems, *problems) from None
    if problems:
        raise SettingsError(*problems)

    published = published_resources(earlier)
    pins = {resource.name: resource_id for resource_id, resource in published.items()}
    bindings = []
    for binding, resource in zip(spec.bindings, filter(None, resources), strict=True):
        collection = spec.collection(binding)
        resource_id = ResourceId.find(resource.id or "") or binding.published_id or pins.get(resource.name)
        backfill = binding.state_key or str(binding.backfill)
        bindings.append(
            BindingSettings(resource, collection.as_spec(), False, backfill, collection.identity, resource_id)
        )
    enabled_ids = {binding.published_id for binding in bindings}
    for resource_id, resource in published.items():
        if resource_id not in enabled_ids and resource.has_private_fields:
            bindings.append(BindingSettings(resource, disabled=True, published_id=resource_id))
    return CaptureSettings(endpoint, bindings, hides_disabled_bindings=True)


def published_resources(bindings: Sequence[BindingSpec]) -> dict[ResourceId, Resource]:
    """The settings of the bindings that this connector has validated before, by resource id."""
    resources, _ = parse_resources([binding.resource_config for binding in bindings])
    return {
        binding.published_id: resource
        for binding, resource in zip(bindings, resources, strict=True)
        if binding.published_id and resource
    }


def moving_problems(last: CaptureSpec, resources: dict[ResourceId, Resource]) -> list[str]:
    """Refuses the tables that a move from Estuary's connector would switch on.

    That connector knows a binding by its name, so our discovery replaces each one, a disabled one too.
    """
    if all(binding.published_id for binding in last.bindings):
        return []
    captured = {"/".join(binding.resource_path).rpartition("/")[2] for binding in last.bindings}
    return [
        f'Binding "{resource.name}" was not enabled before the move to this connector, and discovery may '
        "have enabled it. Disable it for this publication. You can enable it in the next."
        for resource_id, resource in resources.items()
        if not resource_id.kind.is_metadata and resource_id.table_id not in captured
    ]


def _read_endpoint(config: dict[str, Any]) -> Endpoint:
    """A key that Flow or another connector left in the config is no reason to stop."""
    try:
        return parse_settings(Endpoint, config, "Endpoint settings")
    except SettingsError as strict:
        endpoint = parse_settings(Endpoint, config, "Endpoint settings", lenient=True)
        log.warning("Ignored: %s", " ".join(strict.problems))
        return endpoint
