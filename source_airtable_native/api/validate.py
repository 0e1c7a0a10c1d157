"""Checks a capture's settings against Airtable and against its collections."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..airtable.responses import Json
from ..destinations.lines.collections import collection_problems, warn_of_folded_names
from ..engine.discovery.choice import all_bindings, choose_bindings
from ..engine.files.store import FileStore
from ..engine.state.state import State
from ..engine.validation import Validator
from ..errors import ConnectorError, SettingsError
from ..settings.capture import CollectionSpec
from ..settings.models import Resource
from ..settings.resource_id import ResourceId
from .source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validated:
    """The bindings of a capture that has no problem."""

    listed: dict[ResourceId, Resource]
    """The enabled bindings, in their order."""
    discovered: int
    """How many tables discovery would add."""

    def as_response(self) -> Json:
        """Flow's `validated` response."""
        return {
            "validated": {"bindings": [{"resourcePath": [str(resource_id)]} for resource_id in self.listed]}
        }


async def validate_source(
    source: Source,
    *,
    state: State | None = None,
    published: Mapping[ResourceId, Resource] | None = None,
    problems: Sequence[str] = (),
) -> Validated:
    """Raises SettingsError with all problems together, beginning with those that are given.

    `published` holds the settings of the bindings that Flow has published, if it has the capture.
    """
    state = state or State(None)
    problems = [*problems, *await _store_problems(source, state, published is not None)]
    async with source.connect(state) as connection:
        choice = await choose_bindings(connection, source.settings, state)
        validator = Validator(connection, choice, state, published)
        await validator.check_bases()
        # A listed binding that is not understood would be taken for a table to discover.
        can_discover = not (problems or choice.problems or validator.problems)
        bindings = await all_bindings(connection, choice, state) if can_discover else choice.listed
        await validator.check_bindings(bindings)

    all_problems = [*problems, *choice.problems, *validator.problems]
    collections = {
        resource_id: binding.collection
        for resource_id, binding in zip(choice.ids, source.settings.bindings, strict=True)
        if not binding.disabled
    }
    for binding in bindings:
        collection = collections.get(binding.id) or CollectionSpec()
        all_problems += collection_problems(binding, collection)
        warn_of_folded_names(binding.name, validator.field_names.get(binding.id, []), collection)
    if all_problems:
        raise SettingsError(*all_problems)
    return Validated(
        {binding.id: binding.resource for binding in choice.listed},
        sum(each.discovered and not each.id.kind.is_metadata for each in bindings),
    )


async def _store_problems(source: Source, state: State, is_published: bool) -> list[str]:
    """Looks into the place for attachments. Once Flow has the capture, an outage there only warns."""
    url = source.files_url(state)
    try:
        if url:
            store = FileStore(url, source.settings.endpoint.attachments)
            await asyncio.to_thread(store.check)
    except ConnectorError as error:
        if not is_published or isinstance(error, SettingsError):
            return [str(error)]
        log.warning("%s", error)
    return []
