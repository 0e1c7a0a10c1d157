"""Finds the attachments in records and comments, and chooses names for their files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .responses import Json
from .schema import Field

_ATTACHMENT_ID = re.compile("att[0-9A-Za-z]{1,40}")
_LONGEST_NAME = 120  # bytes
_LONGEST_EXTENSION = 16


class AttachmentRef(NamedTuple):
    """An attachment as it was just read, and the record that showed it."""

    record_id: str
    attachment: Json
    is_looked_up: bool

    @property
    def filename(self) -> str:
        """Its name in Airtable."""
        return str(self.attachment.get("filename") or "")

    @property
    def size(self) -> int | None:
        """Its bytes. Airtable leaves them out just after an upload."""
        size = self.attachment.get("size")
        return size if type(size) is int and size >= 0 else None


def in_records(records: Iterable[Json], fields: list[Field]) -> Iterator[AttachmentRef]:
    """The attachments in these fields."""
    for record in records:
        for field in fields:
            yield from _in_cell(record["id"], record["fields"].get(field.id), field.computed)


def in_comments(record_id: str, comments: Iterable[Json]) -> Iterator[AttachmentRef]:
    """The attachments of one record's comments."""
    for comment in comments:
        yield from _in_cell(record_id, comment.get("attachments"), is_looked_up=False)


def _in_cell(record_id: str, cell: Any, is_looked_up: bool) -> Iterator[AttachmentRef]:
    for item in cell if isinstance(cell, list) else ():
        has_link = isinstance(item, dict) and isinstance(item.get("url"), str)
        if has_link and _ATTACHMENT_ID.fullmatch(str(item.get("id"))):
            yield AttachmentRef(record_id, item, is_looked_up)


def safe_name(filename: str) -> str:
    """A name that is a single, plain step of a path on any file system and in any bucket."""
    characters = unicodedata.normalize("NFC", filename)
    name = "".join(each if _is_plain(each) else "_" for each in characters).strip(" .")
    if len(name.encode()) > _LONGEST_NAME:
        stem, dot, extension = name.rpartition(".")
        ending = dot + extension if stem and len(extension.encode()) <= _LONGEST_EXTENSION else ""
        name = (
            name.encode()[: _LONGEST_NAME - len(ending.encode())].decode(errors="ignore").rstrip(" .")
            + ending
        )
    return name or "file"


def _is_plain(character: str) -> bool:
    return character in " .-_()" or unicodedata.category(character)[0] in "LMN"
