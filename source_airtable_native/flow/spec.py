"""The answer to `spec`: the settings as JSON schemas, in the keywords that Flow accepts."""

import os
from typing import Any

from ..settings.models import SCOPES, Endpoint, Resource, Settings

PROTOCOL = 3032023
DOCUMENTATION = "https://airtable.com/developers/web/api"
"""Stands in until an image is built with the address of its own repository."""


def spec() -> dict[str, Any]:
    """The whole response line."""
    return {
        "spec": {
            "protocol": PROTOCOL,
            "configSchema": _schema(Endpoint),
            "resourceConfigSchema": _schema(Resource),
            "documentationUrl": os.environ.get("DOCUMENTATION_URL") or DOCUMENTATION,
            "resourcePathPointers": ["/id"],
            "oauth2": _oauth2(),
        }
    }


def _oauth2() -> dict[str, Any]:
    """Mustache templates, with which Flow's dashboard signs in."""

    def form(*variables: str) -> str:
        return "".join(
            f"&{name}={{{{#urlencode}}}}{{{{{{ {name} }}}}}}{{{{/urlencode}}}}" for name in variables
        )

    return {
        "provider": "airtable",
        "authUrlTemplate": f"https://airtable.com/oauth2/v1/authorize?response_type=code&scope={'%20'.join(SCOPES)}"
        + form("client_id", "redirect_uri", "state", "code_challenge", "code_challenge_method"),
        "accessTokenUrlTemplate": "https://airtable.com/oauth2/v1/token",
        "accessTokenMethod": "POST",
        "accessTokenBody": "grant_type=authorization_code" + form("code", "redirect_uri", "code_verifier"),
        "accessTokenHeaders": {
            "Authorization": "Basic {{#basicauth}}{{{ client_id }}}:{{{ client_secret }}}{{/basicauth}}",
            "Content-Type": "application/x-www-form-urlencoded",
        },
        "accessTokenResponseMap": {
            "access_token": "/access_token",
            "refresh_token": "/refresh_token",
            "access_token_expires_at": "{{#now_plus}}{{ expires_in }}{{/now_plus}}",
        },
    }


def _schema(model: type[Settings]) -> dict[str, Any]:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    for model_schema in (schema, *definitions.values()):
        del model_schema["description"]  # It is the class's docstring, which is not written for users.
    return _for_flow(schema, definitions)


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
    if "oneOf" in node:
        branches = [_for_flow(dict(branch), definitions) for branch in node["oneOf"]]
        # Credentials without a title are a personal token.
        branches[1]["required"] = ["credentials_title", *branches[1]["required"]]
        node |= {"type": "object", "oneOf": branches, "discriminator": {"propertyName": "credentials_title"}}
    if "items" in node:
        node["items"] = _for_flow(dict(node["items"]), definitions)
    return node
