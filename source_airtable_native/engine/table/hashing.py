"""Replaces the values of hashed fields with their HMAC-SHA256."""

import hmac
import re
from typing import Any

import orjson

from ...airtable.responses import Json
from .documents import is_error, without_text_urls, without_urls
from .projection import Projection

_HASH = re.compile(r"[0-9a-f]{64}")


def hash_cells(records: list[Json], projection: Projection) -> None:
    """Changes the records in place. It comes before anything else sees them, the ledger included."""
    key = projection.privacy.hash_key
    for field in projection.hashed_fields:
        has_text_urls = field.as_text and field.holds_attachments
        for record in records:
            cells = record["fields"]
            if field.id in cells:
                value = without_text_urls(cells[field.id]) if has_text_urls else cells[field.id]
                cells[field.id] = hashed(value, key)


def hashed(value: Any, key: bytes) -> Any:
    """The value's hash, or a list's hashes. Empty and errored values stay as they are."""
    if isinstance(value, list):
        return [hashed(item, key) for item in value]
    if value is None or value == "" or is_error(value):
        return value
    if isinstance(value, str):
        message = value.encode()
    else:
        message = orjson.dumps(without_urls(value), option=orjson.OPT_SORT_KEYS)
    return hmac.digest(key, message, "sha256").hex()


def could_be_hashed(value: Any) -> bool:
    """Whether the value has the form that `hashed` gives."""
    if isinstance(value, list):
        return all(map(could_be_hashed, value))
    return value is None or value == "" or (isinstance(value, str) and bool(_HASH.fullmatch(value)))
