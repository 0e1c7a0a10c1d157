"""Works out which stored values a purge must erase."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..airtable.schema import Table
from ..errors import SettingsError
from ..settings.models import Resource
from ..settings.resource_id import RECORDS, ResourceId
from .connection import Connection
from .discovery.choice import BindingChoice
from .pins import pinned
from .privacy.rules import BasePrivacy, TablePrivacy, forget_formerly_derived
from .state.model import Entry
from .state.state import State


@dataclass(frozen=True)
class Erasure:
    """What to erase of one Airtable table."""

    removed: Collection[str]
    """The ids of the excluded and withheld fields."""
    hashed: Mapping[str, float | None]
    """By field id, when its hashing began, or None if it has not yet."""
    private_as_text: Collection[str]
    """The ids of links whose values are private where they were captured as text."""
    formerly_derived: Collection[str]
    """The ids of fields whose past values are private, although their current ones are not."""
    existing: Collection[str]
    """The ids of the fields that the table has now."""


async def find_erasures(
    connection: Connection, choice: BindingChoice, state: State
) -> dict[ResourceId, Erasure]:
    """The erasures by resource id, for every table that a base with private fields has or had.

    A name that is not found would widen the purge, which cannot be undone. So it raises SettingsError.
    """
    privacy = choice.privacy(state)
    settings = dict(choice.resources_and_exclusions)
    base_ids = {id.base_id for id, resource in choice.resources_and_exclusions if resource.has_private_fields}
    erasures = {}
    for base_id in sorted(base_ids):
        schema = await connection.schema(base_id).get()
        base = privacy.of_base(base_id, schema)
        if base.problems:
            raise SettingsError(*(f"Nothing was purged. {problem}" for problem in base.problems.values()))
        captured = [id for id in state.entries if id.base_id == base_id and id.kind == RECORDS]
        for resource_id in {*captured, *(ResourceId(base_id, table_id) for table_id in schema)}:
            erasures[resource_id] = _erasure(
                schema.get(resource_id.table_id),
                settings.get(resource_id),
                state.entries.get(resource_id) or Entry(),
                base,
            )
    return erasures


def _erasure(table: Table | None, resource: Resource | None, entry: Entry, base: BasePrivacy) -> Erasure:
    """`resource` is None for a table that no binding lists. What was last kept of it stays."""
    private = base.whole
    names = {field.id: field.name for field in table.fields()} if table else {}
    kept = _kept(resource, entry, names, private) if resource else set(entry.fields.kept)
    return Erasure(
        removed=(private.derived.keys() - kept).union(private.excluded),
        hashed={field_id: entry.fields.hashed.get(field_id) for field_id in private.hashed},
        private_as_text=private.derived_as_text.keys() - kept,
        formerly_derived=set(base.formerly_derived) - kept,
        existing=names.keys(),
    )


def _kept(resource: Resource, entry: Entry, names: dict[str, str], private: TablePrivacy) -> set[str]:
    # A kept field stays kept after it is deleted in Airtable.
    candidates = dict.fromkeys(private.derived, "") | names
    kept = set()
    for name in resource.keep_derived_fields:
        field_ids = pinned(entry.fields.pins, "keep_derived_fields", name, candidates)
        if field_ids is None:
            raise SettingsError(
                f"Nothing was purged. keep_derived_fields: {resource.name} has no field {name!r}. Correct it."
            )
        kept.update(field_ids)
    return kept


def note_purge(state: State, erasures: Mapping[ResourceId, Erasure], now: float) -> None:
    """Notes in the state that the private values are gone, so that the log does not ask for a purge."""
    for resource_id, erasure in erasures.items():
        if resource_id in state.entries or str(resource_id) in state.common.other_pins:
            forget_formerly_derived(state.field_pins(resource_id))
        if entry := state.entries.get(resource_id):
            entry.fields.purged = sorted(
                {*erasure.removed, *erasure.private_as_text}.intersection(entry.sent.names)
            )
            entry.fields.hashed = {
                id: since or now for id, since in erasure.hashed.items() if id in erasure.existing
            }
