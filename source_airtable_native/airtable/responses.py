"""Decodes Airtable's responses, and checks their shape before anything relies on it."""

import json
from operator import itemgetter
from typing import Any

import orjson

Json = dict[str, Any]


class Malformed(Exception):
    """A response is not what Airtable documents. The message says how."""


def decode(content: bytes) -> Json:
    """The JSON object in a body, or an empty one if the body holds none."""
    try:
        body = orjson.loads(content)
    except orjson.JSONDecodeError:
        # JavaScript can emit half of a surrogate pair, which orjson refuses. It becomes U+FFFD.
        try:
            text = json.dumps(json.loads(content), ensure_ascii=False)
            body = orjson.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        except (ValueError, RecursionError):
            return {}
    return body if isinstance(body, dict) else {}


def require(objects: list[Any], **types: type) -> None:
    """Raises Malformed unless every object has these keys, with values of these types.

    It runs no Python code for each object, so it is cheap enough for pages of records.
    """
    for key, expected in types.items():
        try:
            found = set(map(type, map(itemgetter(key), objects)))
        except (KeyError, TypeError):
            raise Malformed(f"`{key}` is missing") from None
        if found - {expected}:
            raise Malformed(f"`{key}` has an unexpected type")


def items_of(body: Json, key: str, **types: type) -> list[Json]:
    """The list under a key, whose objects all have these keys, with values of these types."""
    require([body], **{key: list})
    items: list[Json] = body[key]
    require(items, **types)
    return items


def offset_of(body: Json) -> str:
    """Where the next page begins, or empty text after the last."""
    offset = body.get("offset") or ""
    if not isinstance(offset, str):
        raise Malformed("`offset` has an unexpected type")
    return offset
