"""Lists the `bases` and `tables` metadata."""

from collections.abc import Mapping

from ...airtable.errors import ReadError
from ...airtable.responses import Json
from ...airtable.schema import Schema, Table
from ...settings.models import Resource
from ...settings.resource_id import ResourceId
from ..connection import Connection
from ..discovery.resources import Found, chosen_bases, read_schemas
from ..pins import Pins, UnknownName
from ..privacy.rules import Privacy, TablePrivacy
from ..state.state import State
from ..table.selection import Selection
from ..turn import Turn
from .listing import Listing


async def list_bases(connection: Connection, state: State, listing: Listing, turn: Turn) -> None:
    """Lists the chosen bases."""
    bases = await chosen_bases(connection, state.common.pins, turn.since)
    items = [{"id": base.id, "name": base.name, "permissionLevel": base.permission} for base in bases]
    await listing.replace("", items, {})


async def list_tables(
    connection: Connection,
    state: State,
    resources: Mapping[ResourceId, Resource],
    privacy: Privacy,
    listing: Listing,
    turn: Turn,
) -> None:
    """Lists the tables of the chosen bases, each without the fields that its binding leaves out."""

    def describe(table: Table, schema: Schema) -> Json:
        resource_id = ResourceId(table.base_id, table.id)
        resource = resources.get(resource_id) or Found(resource_id, table.name).as_resource()
        has_names = resource.fields or resource.keep_derived_fields
        pins = state.field_pins(resource_id) if has_names else {}
        return _public_definition(table, resource, pins, privacy.of_table(table, schema))

    bases = await chosen_bases(connection, state.common.pins, turn.since)
    # A base that is listed but refuses us keeps its tables: an error never deletes.
    failures: dict[str, ReadError] = {}
    schemas = await read_schemas(connection, bases, turn.since, failures)
    for base, schema in schemas.items():
        await listing.replace(
            base.id, [describe(table, schema) for table in schema.values()], {"baseId": base.id}
        )
    for base_id in sorted(listing.groups() - {base.id for base in bases}):
        await listing.replace(base_id, [], {"baseId": base_id})
    if failures:
        raise next(iter(failures.values()))


def _public_definition(table: Table, resource: Resource, pins: Pins, privacy: TablePrivacy) -> Json:
    """The table's definition with only the fields that are captured, or with none if that is unknown."""
    try:
        shown = {field.id for field in Selection(table, resource, pins, privacy).fields}
    except UnknownName:
        shown = set()
    definition = table.definition()
    definition["fields"] = [field for field in definition["fields"] if field["id"] in shown]
    for field in definition["fields"]:
        if field["id"] in privacy.hashed:
            field.pop("options", None)  # A select field's choices are its values.
    return definition
