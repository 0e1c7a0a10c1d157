"""Works out which stored values a purge must erase."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..airtable.schema import Table
from ..config import Resource
from ..errors import SettingsError
from .connection import Connection
from .discovery import kind_of
from .pins import pinned
from .privacy import Privacy, TablePrivacy
from .state import Entry, State


@dataclass(frozen=True)
class Erasure:
    """What to erase of one Airtable table."""

    removed: Collection[str]
    """The ids of the excluded and withheld fields."""
    hashed: Mapping[str, float | None]
    """By field id, when its hashing began, or None if it has not yet."""


async def find_erasures(
    connection: Connection, resources: list[tuple[str, Resource]], state: State
) -> dict[str, Erasure]:
    """The erasures by resource id, for every table that a base with private fields has or had.

    A name that is not found would widen the purge, which cannot be undone. So it raises SettingsError.
    """
    privacy = Privacy(resources, connection.endpoint.advanced.hash_key, state.pins_of)
    settings = dict(resources)
    base_ids = {id.partition("/")[0] for id, resource in resources if resource.has_private_fields}
    erasures = {}
    for base_id in sorted(base_ids):
        schema = await connection.schema(base_id).get()
        base = privacy.of_base(base_id, schema)
        if base.problems:
            raise SettingsError(*(f"Nothing was purged. {problem}" for problem in base.problems.values()))
        captured = [id for id in state.entries if id.startswith(f"{base_id}/") and kind_of(id) == "records"]
        for resource_id in {*captured, *(f"{base_id}/{table_id}" for table_id in schema)}:
            erasures[resource_id] = _erasure(
                schema.get(resource_id.partition("/")[2]),
                settings.get(resource_id) or Resource(name=resource_id),
                state.entries.get(resource_id) or Entry(),
                base.whole,
            )
    return erasures


def _erasure(table: Table | None, resource: Resource, entry: Entry, private: TablePrivacy) -> Erasure:
    derived = private.derived_for(resource)
    names = {field.id: field.name for field in table.fields()} if table else {}
    withheld = set(derived)
    for name in resource.keep_derived_fields:
        # A kept field stays kept after it is deleted in Airtable.
        kept = pinned(entry.pins, "keep_derived_fields", name, dict.fromkeys(derived, "") | names)
        if kept is None:
            raise SettingsError(
                f"Nothing was purged. keep_derived_fields: {resource.name} has no field {name!r}. Correct it."
            )
        withheld.difference_update(kept)
    hashed = {field_id: entry.hashed.get(field_id) for field_id in private.hashed}
    return Erasure(withheld.union(private.excluded), hashed)
