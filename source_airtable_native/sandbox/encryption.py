"""Stands in for Flow's encryption service. It only disguises values, and protects nothing."""

import base64
import hashlib
from typing import Any

import orjson

from .calls import Json


def seal(config: Json, schema: Json) -> Json:
    """As in sops, the MAC depends on the order in which the keys came."""
    mac = hashlib.sha256(orjson.dumps(config)).hexdigest()
    return {**_sealed(config, schema), "sops": {"encrypted_suffix": "_sops", "mac": mac}}


def unseal(document: Json) -> Json:
    """What Flow would hand to the connector, after storing the document with sorted keys."""
    config: Json = _opened({key: value for key, value in document.items() if key != "sops"})
    if (
        hashlib.sha256(orjson.dumps(config, option=orjson.OPT_SORT_KEYS)).hexdigest()
        != document["sops"]["mac"]
    ):
        raise ValueError("MAC mismatch")
    return config


def _sealed(value: Json, schema: Json) -> Json:
    properties = {
        k: v for branch in schema.get("oneOf", [schema]) for k, v in branch.get("properties", {}).items()
    }
    sealed: Json = {}
    for key, item in value.items():
        if properties.get(key, {}).get("secret"):
            sealed[f"{key}_sops"] = f"ENC[{base64.b64encode(item.encode()).decode()}]"
        else:
            sealed[key] = _sealed(item, properties.get(key, {})) if isinstance(item, dict) else item
    return sealed


def _opened(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key.removesuffix("_sops"): base64.b64decode(item[4:-1]).decode()
        if key.endswith("_sops")
        else _opened(item)
        for key, item in value.items()
    }
