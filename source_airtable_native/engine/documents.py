"""Compares a record with the ledger, and makes the document that brings the destination in line."""

import re
from binascii import b2a_base64
from hashlib import blake2b
from typing import Any

import orjson

from ..airtable.responses import Json
from .shape import Shape

Change = tuple[Json, str]
"""A document, and the ledger's value once it is sent."""

_URL = re.compile(r"\(https?://[^)]*\)")

# A ledger value is three digests in a row: editable cells, computed cells, names of errored cells.
_EDITABLE, _ERRORED = slice(0, 8), slice(16, None)


def compare(record: Json, shape: Shape, sent: str | None, *, returning: bool, patches: bool) -> Change | None:
    """A whole record, a patch or nothing.

    `sent` is the ledger's value. `returning` says that the destination may hold a deleted copy.
    """
    cell = record.get("fields", {}).get
    editable = {name: cell(field_id, empty) for name, field_id, empty in shape.editable}
    computed = {name: cell(field_id, empty) for name, field_id, empty in shape.computed}
    errored: list[str] = []
    beside: Json = {}
    if shape.resource.record_metadata or shape.clears_comment_count:
        beside["commentCount"] = None if shape.clears_comment_count else record.get("commentCount", 0)
    digests = _digest(_clean(editable, errored, shape), shape.salt)
    digests += _digest(
        _clean(computed, errored, shape) + (orjson.dumps(beside) if beside else b""), shape.salt
    )
    if errored:
        errored.sort()
        digests += _digest(orjson.dumps(errored), shape.salt)[:5]
    if digests == sent:
        return None

    if sent is None or sent[_EDITABLE] != digests[_EDITABLE]:
        fields = editable | computed
    elif patches:
        fields = editable | computed if shape.always_whole else computed
    else:
        return None

    meta: Json = {"op": "c" if sent is None else "u"}
    if errored:
        meta["erroredFields"] = errored
        # Leaving a cell out would keep the value from before its error.
        if returning if sent is None else sent[_ERRORED] != digests[_ERRORED]:
            fields.update(dict.fromkeys(errored))
    document = {
        "id": record["id"],
        "createdTime": record["createdTime"],
        "fields": fields,
        **beside,
        "_meta": meta,
    }
    return document, digests


def compare_whole(item: Json, salt: bytes, sent: str | None) -> Change | None:
    """The same for metadata and comments, which are always sent whole."""
    current = digest_of(item, salt)
    return None if current == sent else ({**item, "_meta": {"op": "c" if sent is None else "u"}}, current)


def tombstone(key: Json) -> Json:
    return {**key, "_meta": {"op": "d"}}


def digest_of(item: Json, salt: bytes = b"") -> str:
    """Alike for two reads of the same thing."""
    return _digest(orjson.dumps(without_urls(item), option=orjson.OPT_SORT_KEYS), salt)


def _digest(data: bytes, salt: bytes) -> str:
    """Eight characters."""
    return b2a_base64(blake2b(data, digest_size=6, salt=salt).digest(), newline=False).decode()


def _clean(cells: Json, errored: list[str], shape: Shape) -> bytes:
    """Moves the names of errored cells from `cells` to `errored`, and returns the rest, to be digested."""
    data = orjson.dumps(cells, option=orjson.OPT_SORT_KEYS)
    # Searching the bytes is much faster than visiting every cell, and most records need neither step.
    if b'{"error":' in data or b'{"specialValue":' in data:
        for name, value in list(cells.items()):
            if is_error(value):
                errored.append(name)
                del cells[name]
            elif isinstance(value, list):
                cells[name] = _without_errors(value)
        data = orjson.dumps(cells, option=orjson.OPT_SORT_KEYS)
    if b'"id":"att' in data:
        data = orjson.dumps({name: without_urls(v) for name, v in cells.items()}, option=orjson.OPT_SORT_KEYS)
    elif shape.url_texts:
        texts = {name: without_text_urls(cells[name]) for name in shape.url_texts if name in cells}
        data = orjson.dumps(cells | texts, option=orjson.OPT_SORT_KEYS)
    return data


def without_text_urls(cell: Any) -> str:
    """A cell that shows attachments as text, without their URLs, which are new at every read."""
    return _URL.sub("", str(cell))


def is_error(value: Any) -> bool:
    """Whether the value is a formula error, such as #ERROR! or NaN."""
    return isinstance(value, dict) and len(value) == 1 and ("error" in value or "specialValue" in value)


def _without_errors(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_errors(item) for item in value]
    return None if is_error(value) else value


def without_urls(value: Any, attachment: bool = False) -> Any:
    """The value without the URLs of its attachments, which are new at every read."""
    if isinstance(value, list):
        return [without_urls(item) for item in value]
    if isinstance(value, dict):
        attachment = attachment or str(value.get("id")).startswith("att")
        return {
            key: without_urls(v, attachment) for key, v in value.items() if not (attachment and key == "url")
        }
    return value
