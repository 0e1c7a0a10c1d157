"""Compares a record with the ledger, and makes the document that brings the destination in line."""

import re
from binascii import b2a_base64
from hashlib import blake2b
from typing import Any

import orjson

from ...airtable.responses import Json
from ..state.created_time import digests_of, with_created_time
from ..state.ledger import NEW_IN_DOUBT
from .projection import Projection

_TEXT_URL = re.compile(r"\(https?://[^)]*\)")

# A ledger value is three digests in a row: editable cells, computed cells, and names of errored cells.
# The record's created time follows them.
LENGTH_WITHOUT_ERRORS = 16
_EDITABLE = slice(0, 8)
_ERRORED = slice(LENGTH_WITHOUT_ERRORS, None)


def compare(
    record: Json, projection: Projection, sent: str | None, *, returning: bool, patches: bool
) -> tuple[Json, str] | None:
    """A whole record or a patch, with the ledger's new value; or None if there is nothing to send.

    `sent` is the ledger's value. `returning` says that the destination may hold a deleted copy.
    """
    cell = record["fields"].get
    editable = {name: cell(field_id, empty) for name, field_id, empty in projection.editable}
    computed = {name: cell(field_id, empty) for name, field_id, empty in projection.computed}
    errored: list[str] = []
    editable_content = _take_out_errors(editable, errored, projection)
    computed_content = _take_out_errors(computed, errored, projection)
    metadata = _metadata(record, projection) if projection.sends_comment_count else None
    if metadata:
        computed_content += orjson.dumps(metadata)

    salt = projection.salt
    digests = _digest(editable_content, salt) + _digest(computed_content, salt)
    if errored:
        errored.sort()
        digests += _digest(orjson.dumps(errored), salt)[:5]
    sent = digests_of(sent)
    if digests == sent:
        return None

    is_edited = was_edited(sent, digests)
    if not is_edited and not patches:
        return None
    fields = editable | computed if is_edited or projection.whole_records else computed
    meta: Json = {"op": _operation(sent)}
    if errored:
        meta["erroredFields"] = errored
        may_hold_old_values = returning if sent is None else sent[_ERRORED] != digests[_ERRORED]
        if may_hold_old_values:
            fields.update(dict.fromkeys(errored))
    document = {"id": record["id"], "createdTime": record["createdTime"], "fields": fields}
    if metadata:
        document |= metadata
    document["_meta"] = meta
    return document, with_created_time(digests, record["createdTime"])


def compare_whole(item: Json, salt: bytes, sent: str | None) -> tuple[Json, str] | None:
    """The same as `compare`, for metadata and comments, which are always sent whole."""
    digest = digest_of(item, salt)
    if digest == sent:
        return None
    return item | {"_meta": {"op": _operation(sent)}}, digest


def was_edited(sent: str | None, digests: str) -> bool:
    """Whether a record is new or has a changed editable cell, given its ledger values before and after."""
    return sent is None or sent[_EDITABLE] != digests[_EDITABLE]


def had_errors(sent: str | None) -> bool:
    """Whether a record had errored cells when it was last sent, given its ledger value."""
    return len(digests_of(sent) or "") > LENGTH_WITHOUT_ERRORS


def tombstone(key: Json) -> Json:
    """The document that deletes the item with this key."""
    return key | {"_meta": {"op": "d"}}


def record_tombstone(record_id: str) -> Json:
    """The document that deletes a record. Flow gives `fields` a column only if every document holds it."""
    return tombstone({"id": record_id, "fields": {}})


def digest_of(item: Json, salt: bytes = b"") -> str:
    """A short hash that is the same for two reads of the same item."""
    content = orjson.dumps(item, option=orjson.OPT_SORT_KEYS)
    if b'"id":"att' in content:
        content = orjson.dumps(without_urls(item), option=orjson.OPT_SORT_KEYS)
    return _digest(content, salt)


def _operation(sent: str | None) -> str:
    return "c" if sent is None or sent == NEW_IN_DOUBT else "u"


def _metadata(record: Json, projection: Projection) -> Json:
    """What stands beside `fields`. A count that is no longer wanted is cleared."""
    return {"commentCount": record.get("commentCount", 0) if projection.resource.record_metadata else None}


def _digest(content: bytes, salt: bytes) -> str:
    """A hash of eight characters."""
    return b2a_base64(blake2b(content, digest_size=6, salt=salt).digest(), newline=False).decode()


def _take_out_errors(cells: Json, errored: list[str], projection: Projection) -> bytes:
    """Moves the names of errored cells from `cells` to `errored`, and returns the content to be hashed."""
    content = orjson.dumps(cells, option=orjson.OPT_SORT_KEYS)
    # Errors and attachments are objects. Searching the bytes for one is much faster than visiting every cell.
    holds_object = content.rfind(b'{"') > 0
    if holds_object and (b'{"error":' in content or b'{"specialValue":' in content):
        for name, value in list(cells.items()):
            if is_error(value):
                errored.append(name)
                del cells[name]
            elif isinstance(value, list):
                cells[name] = _without_errors(value)
        content = orjson.dumps(cells, option=orjson.OPT_SORT_KEYS)
    if holds_object and b'"id":"att' in content:
        stable = {name: without_urls(value) for name, value in cells.items()}
        return orjson.dumps(stable, option=orjson.OPT_SORT_KEYS)
    if projection.attachment_texts:
        texts = {
            name: without_text_urls(cells[name]) for name in projection.attachment_texts if name in cells
        }
        return orjson.dumps(cells | texts, option=orjson.OPT_SORT_KEYS)
    return content


def without_text_urls(cell: Any) -> str:
    """A cell that shows attachments as text, without their URLs, which are new at every read."""
    return _TEXT_URL.sub("", str(cell))


def is_error(value: Any) -> bool:
    """Whether the value is a formula error, such as #ERROR! or NaN."""
    return isinstance(value, dict) and len(value) == 1 and ("error" in value or "specialValue" in value)


def _without_errors(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_errors(item) for item in value]
    return None if is_error(value) else value


def without_urls(value: Any, in_attachment: bool = False) -> Any:
    """The value without the URLs of its attachments, which are new at every read."""
    if isinstance(value, list):
        return [without_urls(item) for item in value]
    if isinstance(value, dict):
        in_attachment = in_attachment or str(value.get("id")).startswith("att")
        kept = (key for key in value if not (in_attachment and key == "url"))
        return {key: without_urls(value[key], in_attachment) for key in kept}
    return value
