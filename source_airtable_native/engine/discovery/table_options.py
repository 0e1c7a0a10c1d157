"""Checks `--table`, `--exclude-field` and `--include-field`, and has the state remember them."""

import logging
from contextlib import suppress
from difflib import get_close_matches

from ...errors import SettingsError
from ...settings.capture import CaptureSettings
from ...settings.models import Resource
from ...settings.resource_id import RECORDS, ResourceId
from ..connection import Connection
from ..pins import folded, pinned
from ..state.common import Exclusion
from ..state.state import State
from .names import NameResolver
from .patterns import splits
from .resources import discover

log = logging.getLogger(__name__)


async def remember_table_options(connection: Connection, settings: CaptureSettings, state: State) -> None:
    """Patterns replace the remembered ones, and exclusions add up. A mistake changes neither."""
    options = settings.table_options
    common = state.common
    # Today's names count here, and not those that the bindings have pinned.
    resolver = NameResolver(connection, {})
    if options.tables and not settings.discovers:
        raise SettingsError("--table has no effect, because the catalog lists its tables. Leave one out.")
    patterns = [pattern.strip() for pattern in options.tables] or common.tables
    if "*" in patterns:
        patterns = []
    for pattern in patterns:
        is_known = folded(pattern) in map(folded, common.tables)
        if not is_known and not await discover(connection, common.pins, [pattern]):
            remedy = await resolver.remedy(pattern)
            raise SettingsError(f'--table: "{pattern}" fits no table that the token can read. {remedy}')

    exclusions = {folded(exclusion.text): exclusion for exclusion in common.exclusions}
    for text in options.included_fields:
        if not exclusions.pop(folded(text), None):
            excluded = ", ".join(f'"{each.text}"' for each in exclusions.values()) or "none"
            log.warning('--include-field: "%s" is not excluded. These are: %s.', text, excluded)
    for text in options.excluded_fields:
        if folded(text) not in exclusions:
            exclusions[folded(text)] = await _resolve_exclusion(connection, resolver, state, text)
    common.tables = patterns
    common.exclusions = list(exclusions.values())


def excluded_by_table(state: State) -> dict[ResourceId, Resource]:
    """The remembered exclusions, as the settings that a binding would have for them."""
    resources: dict[ResourceId, Resource] = {}
    for exclusion in state.common.exclusions:
        resource_id = ResourceId.parse(exclusion.resource_id)
        earlier = resources[resource_id].exclude_fields if resource_id in resources else []
        resources[resource_id] = Resource(name=exclusion.table, exclude_fields=[*earlier, exclusion.field])
    return resources


async def _resolve_exclusion(
    connection: Connection, resolver: NameResolver, state: State, text: str
) -> Exclusion:
    problem = ""
    for table_name, field_name in splits(text):
        with suppress(SettingsError, ValueError):
            resource_id = await resolver.resolve(Resource(name=table_name))
            if resource_id.kind != RECORDS:
                continue
            table, _ = await connection.table(resource_id, table_name)
            names = {field.id: field.name for field in table.fields()}
            if pinned(state.field_pins(resource_id), "exclude_fields", field_name, names, widen=True):
                return Exclusion(resource_id=str(resource_id), table=table_name, field=field_name)
            similar = get_close_matches(field_name, names.values(), n=1)
            remedy = f'Did you mean "{similar[0]}"?' if similar else "Check its name in Airtable."
            problem = f'{table_name} has no field "{field_name}". {remedy}'
    problem = problem or (
        f'"{text}" does not begin with one table that the token can read. Write <base>/<table>/<field>, '
        "without *, and with the base's id if two bases have its name."
    )
    raise SettingsError(f"--exclude-field: {problem}")
