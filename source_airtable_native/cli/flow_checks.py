"""Checks a catalog's disabled bindings, which Flow does not send to a connector."""

import logging

from ..settings.resource_id import ResourceId
from .catalog import Catalog, Listed

log = logging.getLogger(__name__)


def has_flow_identity(listed: Listed) -> bool:
    """Whether Flow's discovery would match the binding with its table, and so keep its settings."""
    if listed.flow_path:
        return isinstance(listed.flow_path, list) and bool(ResourceId.find(str(listed.flow_path[0])))
    return bool(listed.resource.id)


def disabled_binding_problems(catalog: Catalog) -> list[str]:
    """The disabled bindings that Flow would enable, or whose private fields it would reveal."""
    problems = []
    for listed in catalog.bindings:
        if not listed.disabled:
            continue
        about = f'Disabled binding "{listed.resource.name}"'
        if not has_flow_identity(listed):
            problem = (
                f"{about} has no id that Flow knows, so Flow's discovery would replace it with a new binding "
                "without its settings. Run `discover --write`, which adds the id."
            )
            if catalog.adds_bindings or listed.resource.has_private_fields:
                problems.append(problem)
            else:
                log.warning("%s", problem)
        if catalog.encrypted and listed.resource.has_private_fields and not listed.flow_path:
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
