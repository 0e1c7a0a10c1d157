"""Checks that a binding's collection, and the destinations behind it, can hold its documents."""

import logging
import re
from collections import defaultdict

import orjson

from ...engine.bindings import Binding
from ...settings.capture import CollectionSpec
from ...settings.resource_id import RECORDS

log = logging.getLogger(__name__)


def collection_problems(binding: Binding, collection: CollectionSpec) -> list[str]:
    """Why Flow would reject the binding's documents."""
    about = f'Binding "{binding.name}": collection {collection.name}'
    key = binding.id.key_pointers
    if collection.key and list(collection.key) != key:
        return [
            f"{about} is keyed on {', '.join(collection.key)}, and must be keyed on {', '.join(key)}. "
            "Discover again and reset the collection, or choose a new one."
        ]
    schema = collection.write_schema
    if not isinstance(schema, dict):
        return []
    holds_records = binding.id.kind == RECORDS
    parts = (schema, schema.get("$defs", {}).get("flow://connector-schema", {}))
    required = {f"/{name}" for part in parts for name in part.get("required", ())}
    in_tombstones = {*key, "/_meta", "/fields"} if holds_records else {*key, "/_meta"}
    if missing := sorted(required - in_tombstones):
        return [
            f"{about} requires {', '.join(missing)}, which a tombstone does not have. Discover again, "
            "which replaces its write schema."
        ]
    if holds_records and b'"merge"' not in orjson.dumps(schema):
        log.warning("%s does not merge, so a patch would replace its record. Discover again.", about)
    return []


def warn_of_folded_names(name: str, field_names: list[str], collection: CollectionSpec) -> None:
    """Names the fields of which a destination such as BigQuery would silently keep only one.

    The collection's projections add the names that its documents have held before, as after a rename.
    """
    projected = {
        pointer.removeprefix("/fields/").replace("~1", "/").replace("~0", "~"): is_explicit
        for pointer, is_explicit in collection.projections.items()
        if pointer.startswith("/fields/") and pointer.count("/") == 2
    }
    by_folded_name = defaultdict[str, list[str]](list)
    for field_name in dict.fromkeys([*field_names, *projected]):
        if not projected.get(field_name):
            by_folded_name[re.sub(r"[^a-z0-9]", "_", field_name.lower())].append(field_name)
    for alike in by_folded_name.values():
        if len(alike) > 1:
            log.warning(
                "%s: the fields %s get the same column name in a Flow materialization such as BigQuery's, "
                "which keeps only one. Give each a projection in the collection, or set "
                "return_fields_by_field_id: true. `sync` keeps them all.",
                name,
                " and ".join(f'"{field_name}"' for field_name in alike),
            )
