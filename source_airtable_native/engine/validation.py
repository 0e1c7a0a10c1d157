"""Checks the token and the bindings against Airtable, and collects all problems."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from ..airtable.errors import NoAccess, ReadError, Refused, Unavailable
from ..settings.filters import reads_clock
from ..settings.models import Resource
from ..settings.resource_id import COMMENTS, RECORDS, ResourceId, ResourceKind
from .bindings import Binding
from .connection import Connection
from .discovery.choice import BindingChoice
from .discovery.resources import chosen_bases
from .pins import UnknownName
from .state.model import Entry
from .state.state import State
from .table.private_fields import withheld_notes
from .table.projection import project
from .tasks import gather

log = logging.getLogger(__name__)

_SETTINGS_WITH_NAMES = {
    *("view", "filter_by_formula", "sort"),
    *("fields", "exclude_fields", "hash_fields", "keep_derived_fields"),
}


class Validator:
    """Tries each binding's request once."""

    def __init__(
        self,
        connection: Connection,
        choice: BindingChoice,
        state: State,
        published: Mapping[ResourceId, Resource] | None,
    ) -> None:
        """`published` holds the settings of the bindings that Flow has published, if it has the capture.

        What has changed in Airtable, rather than in the settings, is then only a warning. It must not block
        a publication, which may carry renewed OAuth tokens.
        """
        self.problems: list[str] = []
        self.field_names: dict[ResourceId, list[str]] = {}
        """The names that each table's documents hold under `fields`."""
        self._connection = connection
        self._choice = choice
        self._state = state
        self._privacy = choice.privacy(state)
        self._published = published
        self._probed: set[tuple[str, ResourceKind]] = set()

    async def check_bases(self) -> None:
        """Checks that the token lists bases, and that it sees those in the `bases` setting."""
        try:
            await chosen_bases(self._connection, self._state.common.pins)
        except ReadError as error:
            if self._published is not None:
                log.warning("%s", error)
            elif error.temporary:
                raise
            else:
                self.problems.append(str(error))

    async def check_bindings(self, bindings: list[Binding]) -> None:
        """Checks enabled bindings, and the private fields of the disabled ones."""
        tables = [binding for binding in bindings if not binding.id.kind.is_metadata]
        self.problems += filter(None, await gather(map(self._problem_of, tables)))
        if self._published is not None:
            return
        for resource_id, resource in self._choice.disabled:
            if resource.has_private_fields:
                with suppress(ReadError):  # Nothing can be derived from a table that is out of reach.
                    table, schema = await self._connection.table(resource_id, resource.name)
                    if problem := self._privacy.of_table(table, schema).problem:
                        self.problems.append(f'Binding "{resource.name}": {problem}')

    async def _problem_of(self, binding: Binding) -> str | None:
        try:
            await self._probe(binding)
        except Unavailable as error:
            if self._published is None:
                raise
            log.warning('Binding "%s" was not checked. %s', binding.name, error)
        except (Refused, UnknownName) as error:
            problem = f'Binding "{binding.name}": {error}'
            if not self._worked_when_published(binding, error):
                return problem
            log.warning("%s", problem)
        return None

    def _worked_when_published(self, binding: Binding, error: ReadError) -> bool:
        before = (self._published or {}).get(binding.id)
        if not before:
            return False
        names_before = before.model_dump(include=_SETTINGS_WITH_NAMES)
        return isinstance(error, NoAccess) or names_before == binding.resource.model_dump(
            include=_SETTINGS_WITH_NAMES
        )

    async def _probe(self, binding: Binding) -> None:
        api = self._connection.api
        resource = binding.resource
        table, schema = await self._connection.table(binding.id, binding.name)
        entry = self._state.entries.get(binding.id) or Entry()
        projection = project(table, resource, entry, self._privacy.of_table(table, schema))
        if binding.id.kind == RECORDS:
            self.field_names[binding.id] = list(projection.columns)
            for note in withheld_notes(projection):
                log.warning("%s: %s", binding.name, note)
        if resource.capture_deletes and reads_clock(resource.filter_by_formula or ""):
            log.warning(
                "%s: the filter reads the clock, so records that age out of it are deleted in the "
                "destination. To keep them, set capture_deletes: false.",
                binding.name,
            )
        # Without options of its own, one table shows what the token may do in a base.
        query = projection.query
        has_options = query.conditions or query.options.keys() - {"fields"}
        if has_options or (table.base_id, binding.id.kind) not in self._probed:
            self._probed.add((table.base_id, binding.id.kind))
            page = await api.first_page(projection.ids_only(query).having(maxRecords=1))
            if binding.id.kind == COMMENTS and page.records:
                await api.comments(table, page.records[0]["id"])
