"""Checks a catalog's disabled bindings, which Flow does not send to a connector."""

import logging
from collections.abc import Collection
from typing import Any

from ..settings.capture import BindingSettings
from ..settings.resource_id import ResourceId
from .reading import Catalog

log = logging.getLogger(__name__)


def has_flow_identity(listed: BindingSettings, flow_path: Any) -> bool:
    """Whether Flow's discovery would match the binding with its table, and so keep its settings."""
    if flow_path:
        return isinstance(flow_path, list) and bool(ResourceId.find(str(flow_path[0])))
    return bool(listed.resource.id)


def disabled_binding_problems(catalog: Catalog, pinned_names: Collection[str]) -> list[str]:
    """The disabled bindings that Flow would enable, or whose private fields it would reveal.

    `pinned_names` are those that a run of the commands has stored, which shows that they use the catalog.
    """
    problems = []
    for listed, flow_path in zip(catalog.settings.bindings, catalog.flow_paths, strict=True):
        if not listed.disabled:
            continue
        about = f'Disabled binding "{listed.resource.name}"'
        if not has_flow_identity(listed, flow_path):
            problem = (
                f"{about} has no id that Flow knows, so Flow's discovery would replace it with a new binding "
                "without its settings. Run `discover --write`, which adds the id."
            )
            would_leak = catalog.settings.discovers or listed.resource.has_private_fields
            is_for_flow = catalog.is_encrypted or listed.resource.name not in pinned_names
            if would_leak and is_for_flow:
                problems.append(problem)
            else:
                log.warning("%s", problem)
        if catalog.is_encrypted and listed.resource.has_private_fields and not flow_path:
            problems.append(
                f"{about} has private fields, and Flow does not tell the connector of a binding that it has "
                "never published. Enable it with filter_by_formula: FALSE(), which captures no record."
            )
        elif listed.resource.has_private_fields:
            log.warning(
                "%s has private fields. The commands apply them. Flow applies only those that the binding "
                "had when it was last published enabled.",
                about,
            )
    return problems
