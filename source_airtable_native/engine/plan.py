"""Works out how each binding would be read and what that would cost, without changing anything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..airtable.api import Query
from ..airtable.errors import Refused
from ..airtable.formulas import PAGE_SIZE
from ..settings.models import Resource
from ..settings.resource_id import COMMENTS
from .bindings import Binding
from .connection import Connection
from .feed.webhook import feed_advice, predict_refusal
from .files.notices import EXPIRY_ADVICE
from .metadata.comments import counting_query
from .pins import UnknownName
from .privacy.rules import Privacy
from .read_mode import ReadMode
from .state.commits import DocumentForm
from .state.model import Entry
from .state.state import State
from .table.facts import stored_facts
from .table.private_fields import withheld_notes
from .table.projection import Projection, project
from .table.sizes import Size, measure_size
from .table.strategy import Step, choose_mode, next_step
from .tasks import gather

_CURSOR_ADVICE = "Add a Last modified time field that watches all fields and includes the time."


@dataclass(frozen=True)
class Planned:
    """The plan for one binding."""

    binding: Binding
    why: str
    """The reason for its read mode, or why it cannot be read."""
    entry: Entry | None = None
    """Its entry, with the read mode and the pages that were found. None if it cannot be read."""
    next_step: Step | None = None
    size: Size | None = None
    advice: Sequence[str] = ()
    withheld: Sequence[str] = ()
    """A sentence for each field that is withheld."""


class Planner:
    """Plans bindings, for one call a base and a few for each table."""

    def __init__(
        self, connection: Connection, state: State, privacy: Privacy, form: DocumentForm, files_url: str
    ) -> None:
        """`state` and `form` are the destination's. The state is changed, and must not be stored."""
        self._files_url = files_url
        self._connection = connection
        self._state = state
        self._privacy = privacy
        self._form = form
        self._refusals: dict[str, str] = {}

    async def plan(self, bindings: list[Binding]) -> list[Planned]:
        """The plan of each binding."""
        base_ids = {binding.id.base_id for binding in bindings}
        bases = [base for base in (await self._connection.bases.get()).values() if base.id in base_ids]
        refusals = await gather(
            predict_refusal(
                self._connection, base, self._state.webhook(base.id).hook, not self._privacy.guards(base.id)
            )
            for base in bases
        )
        self._refusals = {base.id: refusal for base, refusal in zip(bases, refusals, strict=True)}
        return await gather(map(self._plan_one, bindings))

    async def _plan_one(self, binding: Binding) -> Planned:
        try:
            entry = self._state.entries.get(binding.id) or Entry()
            if binding.id.kind.is_metadata:
                return Planned(binding, "metadata is listed whole", entry)
            table, schema = await self._connection.table(binding.id, binding.name)
            projection = project(
                table,
                binding.resource,
                entry,
                self._privacy.of_table(table, schema),
                self._form,
                self._files_url,
            )
            if binding.id.kind == COMMENTS:
                return await self._plan_comments(binding, projection, entry)
            return await self._plan_records(binding, projection, entry)
        except (Refused, UnknownName) as error:
            return Planned(binding, str(error))

    async def _plan_comments(self, binding: Binding, projection: Projection, entry: Entry) -> Planned:
        size = await self._measure(binding.resource, counting_query(projection), closely=True)
        commented = sum(bool(record.get("commentCount")) for record in size.sample)
        pages = _pages(size, binding.resource) + size.records * commented / max(1, len(size.sample))
        entry.reading.pages = round(pages)
        return Planned(binding, "each record with comments takes a call", entry, size=size)

    async def _plan_records(self, binding: Binding, projection: Projection, entry: Entry) -> Planned:
        resource = binding.resource
        reading = entry.reading
        refusal = self._refusals.get(binding.id.base_id, "")
        choice = choose_mode(resource, projection.cursor_field, has_feed=not refusal)
        is_full_refresh = choice.mode is ReadMode.FULL_REFRESH
        advice = []
        if refusal and not resource.always_scanned:
            advice.append(feed_advice(refusal))
            if is_full_refresh:
                advice.append(_CURSOR_ADVICE)
        if projection.file_fields and resource.copy_attachments and not projection.files_url:
            advice.append(EXPIRY_ADVICE)
        reading.mode = choice.mode
        facts = stored_facts(reading, projection, self._connection.clock())
        step = next_step(replace(facts, feed_is_current=choice.mode is ReadMode.FEED))
        size = await self._measure(resource, projection.ids_only(projection.query), closely=is_full_refresh)
        reading.pages = _pages(size, resource)
        return Planned(binding, choice.why, entry, step, size, advice, withheld_notes(projection))

    async def _measure(self, resource: Resource, query: Query, closely: bool) -> Size:
        """A table that is read whole each time weighs most in the forecast, so it is measured `closely`."""
        size = await measure_size(self._connection.api, query.having(pageSize=PAGE_SIZE), 3 if closely else 1)
        return replace(size, records=min(size.records, resource.max_records or size.records))


def _pages(size: Size, resource: Resource) -> int:
    pages = size.records / resource.page_size
    return max(1, math.ceil(pages) if size.is_exact else round(pages + 0.25))
