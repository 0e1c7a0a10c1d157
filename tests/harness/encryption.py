"""Stands in for Flow's encryption service. It only disguises values, and protects nothing."""

import base64
import hashlib

import orjson


def add_encryption_service(sandbox):
    """Answers at the service's path, where the sandbox finds nothing, unless a fault has answered first."""
    answer = sandbox.answer

    async def with_service(method, target, headers, content):
        status, *rest = await answer(method, target, headers, content)
        if target == "/v1/encrypt-config" and status == 404:
            return 200, {}, orjson.dumps(seal(**orjson.loads(content)))
        return status, *rest

    sandbox.answer = with_service


def seal(config, schema):
    """As in sops, the MAC depends on the order in which the keys came."""
    mac = hashlib.sha256(orjson.dumps(config)).hexdigest()
    return {**_sealed(config, schema), "sops": {"encrypted_suffix": "_sops", "mac": mac}}


def unseal(document):
    """What Flow would hand to the connector, after storing the document with sorted keys."""
    config = _opened({key: value for key, value in document.items() if key != "sops"})
    if (
        hashlib.sha256(orjson.dumps(config, option=orjson.OPT_SORT_KEYS)).hexdigest()
        != document["sops"]["mac"]
    ):
        raise ValueError("MAC mismatch")
    return config


def _sealed(value, schema):
    properties = {
        k: v for branch in schema.get("oneOf", [schema]) for k, v in branch.get("properties", {}).items()
    }
    sealed = {}
    for key, item in value.items():
        if properties.get(key, {}).get("secret"):
            sealed[f"{key}_sops"] = f"ENC[{base64.b64encode(item.encode()).decode()}]"
        else:
            sealed[key] = _sealed(item, properties.get(key, {})) if isinstance(item, dict) else item
    return sealed


def _opened(value):
    if not isinstance(value, dict):
        return value
    return {
        key.removesuffix("_sops"): base64.b64decode(item[4:-1]).decode()
        if key.endswith("_sops")
        else _opened(item)
        for key, item in value.items()
    }
