"""Checks that a binding's collection can hold its documents."""

import logging

import orjson

from ..engine.discovery import key_of, kind_of
from .requests import Collection

log = logging.getLogger(__name__)


def collection_problems(name: str, resource_id: str, collection: Collection) -> list[str]:
    about, key = f'Binding "{name}": collection {collection.name}', key_of(resource_id)
    if collection.key and collection.key != key:
        return [
            f"{about} is keyed on {', '.join(collection.key)}, and must be keyed on {', '.join(key)}. "
            "Discover again and reset the collection, or choose a new one."
        ]
    if not isinstance(schema := collection.write_schema, dict):
        return []
    parts = (schema, schema.get("$defs", {}).get("flow://connector-schema", {}))
    required = {f"/{field}" for part in parts for field in part.get("required", ())}
    in_tombstones = {*key, "/_meta", "/fields"} if kind_of(resource_id) == "records" else {*key, "/_meta"}
    if beyond := sorted(required - in_tombstones):
        return [
            f"{about} requires {', '.join(beyond)}, which a tombstone does not have. Discover again, "
            "which replaces its write schema."
        ]
    if kind_of(resource_id) == "records" and b'"merge"' not in orjson.dumps(schema):
        log.warning("%s does not merge, so a patch would replace its record. Discover again.", about)
    return []
