"""Checks that a binding's collection, and the destinations behind it, can hold its documents."""

import logging
import re
from collections import defaultdict

import orjson

from ..settings.resource_id import RECORDS, ResourceId
from .requests import Collection

log = logging.getLogger(__name__)


def collection_problems(name: str, resource_id: ResourceId, collection: Collection) -> list[str]:
    about, key = f'Binding "{name}": collection {collection.name}', resource_id.key_pointers
    if collection.key and collection.key != key:
        return [
            f"{about} is keyed on {', '.join(collection.key)}, and must be keyed on {', '.join(key)}. "
            "Discover again and reset the collection, or choose a new one."
        ]
    if not isinstance(schema := collection.write_schema, dict):
        return []
    parts = (schema, schema.get("$defs", {}).get("flow://connector-schema", {}))
    required = {f"/{field}" for part in parts for field in part.get("required", ())}
    in_tombstones = {*key, "/_meta", "/fields"} if resource_id.kind == RECORDS else {*key, "/_meta"}
    if beyond := sorted(required - in_tombstones):
        return [
            f"{about} requires {', '.join(beyond)}, which a tombstone does not have. Discover again, "
            "which replaces its write schema."
        ]
    if resource_id.kind == RECORDS and b'"merge"' not in orjson.dumps(schema):
        log.warning("%s does not merge, so a patch would replace its record. Discover again.", about)
    return []


def warn_of_folded_names(name: str, field_names: list[str], collection: Collection) -> None:
    """Names the fields of which a destination such as BigQuery would silently keep only one.

    The collection's projections add the names that its documents have held before, as after a rename.
    """
    projected = {
        projection.ptr.split("/")[2].replace("~1", "/").replace("~0", "~"): projection.explicit
        for projection in sorted(collection.projections, key=lambda projection: projection.explicit)
        if projection.ptr.startswith("/fields/") and projection.ptr.count("/") == 2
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
