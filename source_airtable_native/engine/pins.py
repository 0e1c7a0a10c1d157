"""Ties the names in settings to Airtable's ids, so that a later rename changes nothing."""

import re
from collections.abc import Mapping
from hashlib import blake2b

from ..airtable.errors import ReadError
from ..airtable.schema import Schema, Table
from ..settings.resource_id import COMMENTS, COMMENTS_SUFFIX, ResourceId

Pins = dict[str, list[str]]
"""The ids that each name in the settings has meant. The key is a digest, so that state shows no such name."""


class UnknownName(ReadError):
    """The settings name something that Airtable does not have."""


def folded(name: str) -> str:
    """A name without the differences that typing brings: letter case and stray spaces."""
    return "/".join(" ".join(part.split()) for part in name.casefold().split("/"))


def pin_key(setting: str, name: str) -> str:
    """The key under which the ids of a name in a setting are pinned."""
    return blake2b(f"{setting} {name}".encode(), digest_size=6).hexdigest()


def pinned(
    pins: Pins, setting: str, name: str, names: Mapping[str, str], *, widen: bool = False
) -> list[str] | None:
    """The ids among `names` that a name in a setting means, or None if it has never meant any.

    The name keeps its meaning while that exists. With `widen` it also gains whatever else takes the name,
    and keeps ids that no longer exist.
    """
    key = pin_key(setting, name)
    ids = pins.get(key, [])
    if widen or not any(id in names for id in ids):
        exact = [id for id, candidate in names.items() if name in (id, candidate)]
        folded_name = folded(name)
        similar = [id for id, candidate in names.items() if folded(candidate) == folded_name]
        matches = exact + similar if widen else exact or similar
        ids = list(dict.fromkeys(ids + matches))
    if not ids:
        return None
    pins[key] = ids
    return ids if widen else [id for id in ids if id in names]


def list_names(names: Mapping[str, str]) -> str:
    """Ids with their names, for a message that offers a choice."""
    return ", ".join(f"{id} ({name})" for id, name in names.items()) or "there are none"


def find_namesake(name: str, resource_id: ResourceId, schema: Schema) -> Table | None:
    """The table that has taken the name of a binding's table, if that one has been deleted."""
    return None if resource_id.table_id in schema else table_named(name, resource_id, schema)


def table_named(name: str, resource_id: ResourceId, schema: Schema) -> Table | None:
    """The table of a base that a binding's name would mean today."""
    label = folded(name)
    if resource_id.kind == COMMENTS:
        label = label.removesuffix(COMMENTS_SUFFIX)
    label = re.sub(r"/tbl[0-9a-z]{14}$", "", label)
    namesakes = [table for table in schema.values() if label.endswith(f"/{folded(table.name)}")]
    return max(namesakes, key=lambda table: len(table.name), default=None)
