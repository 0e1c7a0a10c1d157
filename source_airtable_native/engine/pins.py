"""Ties the names in settings to Airtable's ids, so that a later rename changes nothing."""

from collections.abc import Mapping
from hashlib import blake2b

from ..airtable.errors import ReadError

Pins = dict[str, list[str]]
"""The ids that a name in the settings has meant. The key is a digest, so that state shows no such name."""


class UnknownName(ReadError):
    """The settings name something that Airtable does not have."""


def folded(name: str) -> str:
    """A name without the differences that typing brings: letter case and stray spaces."""
    return "/".join(" ".join(part.split()) for part in name.casefold().split("/"))


def pinned(
    pins: Pins, setting: str, name: str, names: Mapping[str, str], *, widen: bool = False
) -> list[str] | None:
    """Those of the ids in `names` that the name means, or None if it has never meant any.

    It keeps meaning what it did while that exists. With `widen` it also gains whatever else takes the name,
    and keeps ids that no longer exist.
    """
    key = blake2b(f"{setting} {name}".encode(), digest_size=6).hexdigest()
    known = pins.get(key, [])
    if widen or not any(id in names for id in known):
        exact = [id for id, each in names.items() if name in (id, each)]
        alike = [id for id, each in names.items() if folded(each) == folded(name)]
        known = list(dict.fromkeys(known + (exact + alike if widen else exact or alike)))
    if not known:
        return None
    pins[key] = known
    return known if widen else [id for id in known if id in names]


def choices(names: Mapping[str, str]) -> str:
    return ", ".join(f"{id} ({name})" for id, name in names.items()) or "there are none"
