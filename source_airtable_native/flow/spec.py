"""The answer to `spec`: the settings as JSON schemas, in the keywords that Flow accepts."""

import os
from typing import Any

from ..config import Endpoint, Resource, Settings

PROTOCOL = 3032023
DOCUMENTATION = "https://airtable.com/developers/web/api"
"""Stands in until an image is built with the address of its own repository."""


def spec() -> dict[str, Any]:
    return {
        "spec": {
            "protocol": PROTOCOL,
            "configSchema": _schema(Endpoint),
            "resourceConfigSchema": _schema(Resource),
            "documentationUrl": os.environ.get("DOCUMENTATION_URL") or DOCUMENTATION,
            "resourcePathPointers": ["/id"],
        }
    }


def _schema(model: type[Settings]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return _for_flow(schema, schema.pop("$defs", {}))


def _for_flow(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Flow adds `sops` and `_meta` to the settings, and its forms render nullable types badly."""
    if "anyOf" in node:
        node = {**node.pop("anyOf")[0], **node}
    if "$ref" in node:
        node = {**definitions[node.pop("$ref").rpartition("/")[2]], **node}
    node = {key: value for key, value in node.items() if value is not None and key != "additionalProperties"}
    if "properties" in node:
        node["properties"] = {
            name: {**_for_flow(dict(child), definitions), "order": order}
            for order, (name, child) in enumerate(node["properties"].items())
        }
    if "items" in node:
        node["items"] = _for_flow(dict(node["items"]), definitions)
    return node
