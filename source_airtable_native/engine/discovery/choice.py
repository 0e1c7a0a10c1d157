"""Decides which bindings run: those that the settings list, and those that discovery adds."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...airtable.errors import NoAccess, ReadError
from ...errors import ConnectorError, SettingsError
from ...settings.capture import BindingSettings, CaptureSettings
from ...settings.models import Resource
from ...settings.resource_id import ResourceId
from ..bindings import Binding
from ..connection import Connection
from ..pins import find_namesake
from ..privacy.rules import Privacy, pin_stored_field_ids
from ..state.state import State
from ..tasks import gather
from .names import NameResolver
from .patterns import TablePatterns
from .resources import Found, discover, is_wanted
from .table_options import excluded_by_table, remember_table_options


@dataclass
class BindingChoice:
    """A capture's settings, resolved against Airtable and the state."""

    settings: CaptureSettings
    ids: list[ResourceId | None] = field(default_factory=list)
    """The id of each of the settings' bindings, where it has one."""
    listed: list[Binding] = field(default_factory=list)
    """The enabled bindings."""
    disabled: list[tuple[ResourceId, Resource]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    exclusions: dict[ResourceId, Resource] = field(default_factory=dict)
    """What `--exclude-field` leaves out, whether or not its table is listed or captured."""

    @property
    def resources(self) -> list[tuple[ResourceId, Resource]]:
        """The id and settings of every binding, the disabled ones first."""
        return [*self.disabled, *((binding.id, binding.resource) for binding in self.listed)]

    @property
    def resources_and_exclusions(self) -> list[tuple[ResourceId, Resource]]:
        """All settings that can make a field private. A binding's own come last."""
        return [*self.exclusions.items(), *self.resources]

    def with_exclusions(self, resource_id: ResourceId, resource: Resource) -> Resource:
        """A binding's settings, with the fields that `--exclude-field` leaves out of its table."""
        if resource_id not in self.exclusions:
            return resource
        names = [*resource.exclude_fields, *self.exclusions[resource_id].exclude_fields]
        return resource.model_copy(update={"exclude_fields": list(dict.fromkeys(names))})

    def privacy(self, state: State, save_pins: Callable[[ResourceId], None] = lambda _: None) -> Privacy:
        """The private fields of all of these bindings."""
        hash_key = self.settings.endpoint.advanced.hash_key
        return Privacy(self.resources_and_exclusions, hash_key, state.field_pins, save_pins)


async def choose_bindings(connection: Connection, settings: CaptureSettings, state: State) -> BindingChoice:
    """Resolves the listed bindings, and collects the problems of those that cannot run."""
    resolver = NameResolver(connection, state.binding_pins())

    async def resolve(binding: BindingSettings) -> ResourceId | ConnectorError:
        try:
            if binding.published_id and not binding.resource.id:
                return binding.published_id
            return await resolver.resolve(binding.resource)
        except (SettingsError, NoAccess) as error:
            return error

    await remember_table_options(connection, settings, state)
    choice = BindingChoice(settings, exclusions=excluded_by_table(state))
    results = await gather(map(resolve, settings.bindings))
    for binding, result in zip(settings.bindings, results, strict=True):
        choice.ids.append(result if isinstance(result, ResourceId) else None)
        if isinstance(result, ConnectorError):
            choice.problems += _unresolved_problems(binding, result, settings)
        elif binding.disabled:
            choice.disabled.append((result, binding.resource))
        else:
            binding = replace(binding, resource=choice.with_exclusions(result, binding.resource))
            choice.listed.append(_listed_binding(result, binding, len(choice.listed), settings, state))
    choice.problems += _settings_problems(choice)
    choice.listed = await _with_predecessors(connection, choice, state)
    _update_pins(choice, state)
    return choice


def _unresolved_problems(
    binding: BindingSettings, error: ConnectorError, settings: CaptureSettings
) -> list[str]:
    if not binding.disabled:
        return [str(error)]
    # Its table could be taken for a new one, or its private fields could be revealed.
    if settings.discovers or binding.resource.has_private_fields or binding.resource.keep_derived_fields:
        return [f"{error} If its table is gone for good, remove the binding."]
    return []


def _listed_binding(
    resource_id: ResourceId, listed: BindingSettings, number: int, settings: CaptureSettings, state: State
) -> Binding:
    target = (
        listed.collection.name or _stored_target(state, resource_id) or settings.target_for(str(resource_id))
    )
    return Binding(
        resource_id, listed.resource, number, target, listed.destination or target, listed.backfill
    )


def _stored_target(state: State, resource_id: ResourceId) -> str:
    """A target that the settings do not name is chosen once, so that a rename is not taken for a new one."""
    entry = state.entries.get(resource_id)
    return entry.identity.target if entry else ""


def _settings_problems(choice: BindingChoice) -> Iterator[str]:
    names: dict[ResourceId, str] = {}
    for binding in choice.listed:
        if binding.id in names:
            yield (
                f'Bindings "{names[binding.id]}" and "{binding.name}" both mean {binding.id}. '
                "Remove one, or give it a capture of its own."
            )
        names[binding.id] = binding.name
        given = binding.resource.model_dump(exclude_defaults=True).keys()
        if inapplicable := sorted(given - (binding.id.kind.settings or given)):
            yield f'Binding "{binding.name}": {", ".join(inapplicable)} is for records only. Remove it.'
        if binding.resource.hash_fields and not choice.settings.endpoint.advanced.hash_key:
            yield (
                f'Binding "{binding.name}": hash_fields needs advanced.hash_key. Set that to a long, random '
                "secret."
            )


async def _with_predecessors(connection: Connection, choice: BindingChoice, state: State) -> list[Binding]:
    """The listed bindings. One that was given a new table in place of a deleted one takes over from that."""
    listed_ids = {resource_id for resource_id, _ in choice.resources}
    unlisted = {entry.identity.name: id for id, entry in state.entries.items() if id not in listed_ids}
    bindings = []
    for binding in choice.listed:
        previous = unlisted.get(binding.name)
        if (
            previous
            and binding.id not in state.entries
            and replace(previous, table_id=binding.id.table_id) == binding.id
        ):
            schema = await connection.schema(previous.base_id).get()
            if previous.table_id not in schema:
                binding = replace(binding, predecessor=previous)
                if binding.target == choice.settings.target_for(str(binding.id)):
                    target = _stored_target(state, previous)
                    binding = replace(binding, target=target, generation=target)
        bindings.append(binding)
    return bindings


def _update_pins(choice: BindingChoice, state: State) -> None:
    if not choice.problems:
        state.common.disabled = {
            resource.name: str(id) for id, resource in choice.disabled if not resource.id
        }
    for resource_id, resource in choice.resources:
        if entry := state.entries.get(resource_id):
            pin_stored_field_ids(entry.fields.pins, resource, entry.sent.names)
    if not choice.settings.hides_disabled_bindings:
        return
    # What the state knows of a missing binding's private fields still counts.
    listed_ids = {resource_id for resource_id, _ in choice.resources}
    for resource_id, entry in state.entries.items():
        field_ids = [*entry.fields.excluded, *entry.fields.hashed]
        if field_ids and resource_id not in listed_ids:
            resource = Resource(name=entry.identity.name or str(resource_id), exclude_fields=field_ids)
            pin_stored_field_ids(entry.fields.pins, resource, field_ids)
            choice.disabled.append((resource_id, resource))


async def unlisted_bindings(
    connection: Connection, choice: BindingChoice, state: State, found: list[Found]
) -> list[Binding]:
    """A binding, yet without its number, for each found resource that the settings say nothing of.

    What was discovered before still counts while its base does not answer, so that it fails and is not
    forgotten.
    """
    spoken_for = {resource_id for resource_id, _ in choice.resources}
    read_bases = {resource.id.base_id for resource in found}
    for resource_id, resource in choice.resources:
        if resource_id.base_id and resource_id.base_id in read_bases:
            with suppress(ReadError):
                schema = await connection.schema(resource_id.base_id).get()
                namesake = find_namesake(resource.name, resource_id, schema)
                # A table that has replaced a listed one must not be captured without that one's settings.
                if namesake and replace(resource_id, table_id=namesake.id) not in state.entries:
                    spoken_for.add(replace(resource_id, table_id=namesake.id))
    bindings = []
    for new in found + _discovered_before(connection, state, read_bases):
        if new.id not in spoken_for:
            target = _stored_target(state, new.id) or choice.settings.target_for(new.collection)
            settings = choice.with_exclusions(new.id, new.as_resource())
            bindings.append(Binding(new.id, settings, -1, target, target, discovered=True))
    return bindings


def _discovered_before(connection: Connection, state: State, read_bases: Collection[str]) -> list[Found]:
    """The resources that discovery has added and would still want, outside of these bases."""
    patterns = TablePatterns(state.common.tables, state.common.pins)
    return [
        Found(resource_id, entry.identity.name)
        for resource_id, entry in state.entries.items()
        if entry.identity.discovered
        and entry.identity.number is not None
        and resource_id.base_id not in read_bases
        and is_wanted(connection.endpoint, state.common.pins, resource_id)
        and patterns.has_matched(resource_id)
    ]


async def all_bindings(connection: Connection, choice: BindingChoice, state: State) -> list[Binding]:
    """The listed bindings, and those that discovery would add now."""
    if not choice.settings.discovers:
        return choice.listed
    found = await discover(connection, state.common.pins, state.common.tables)
    return choice.listed + await unlisted_bindings(connection, choice, state, found)
