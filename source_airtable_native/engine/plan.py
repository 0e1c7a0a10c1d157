"""Works out how each binding would be read and what that would cost, without changing anything."""

import math
from dataclasses import dataclass

from ..airtable.errors import Refused
from ..airtable.formulas import PAGE_SIZE
from ..config import Resource
from ..settings.resource_id import COMMENTS, RECORDS, TABLES_ID, ResourceId
from .budget import DISCOVERY_LOAD, Forecast, Load, forecast
from .comments import counting_query
from .connection import Connection
from .discovery import chosen_bases
from .model import Entry
from .pins import UnknownName
from .privacy import Privacy
from .privacy_log import withheld_notes
from .read_mode import ReadMode
from .shape import project
from .sizes import measure_size
from .strategy import choose_mode
from .tasks import gather
from .webhook import feed_advice, predict_refusal

_CURSOR_ADVICE = "Add a Last modified time field that watches all fields and includes the time."


@dataclass(frozen=True)
class Planned:
    id: ResourceId
    name: str
    why: str
    load: Load | None = None
    """None if it cannot be read."""
    records: int | None = None
    estimated: bool = False
    advice: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    """A sentence for each field that is withheld."""


@dataclass(frozen=True)
class Plan:
    bindings: list[Planned]
    forecast: Forecast


async def plan(
    connection: Connection, resources: dict[ResourceId, Resource], privacy: Privacy, adopts: bool
) -> Plan:
    wanted = {resource_id.base_id for resource_id in resources}
    chosen = await chosen_bases(connection, {})
    bases = [base for base in (await connection.bases.get()).values() if base.id in wanted]
    refusals = dict(
        zip((b.id for b in bases), await gather(predict_refusal(connection, b) for b in bases), strict=True)
    )

    async def one(resource_id: ResourceId, resource: Resource) -> Planned:
        if resource_id.kind.is_metadata:
            load = Load.of(
                resource_id, resource, ReadMode.LISTING, len(chosen) if resource_id == TABLES_ID else 0
            )
            return Planned(resource_id, resource.name, "metadata is listed whole", load)
        try:
            return await _table(
                connection, privacy, resource_id, resource, refusals.get(resource_id.base_id, "")
            )
        except (Refused, UnknownName) as error:
            return Planned(resource_id, resource.name, str(error))

    bindings = await gather(one(resource_id, resource) for resource_id, resource in resources.items())
    loads = [each.load for each in bindings if each.load] + ([DISCOVERY_LOAD] if adopts else [])
    return Plan(bindings, forecast(loads, connection.endpoint.advanced.monthly_call_budget))


async def _table(
    connection: Connection, privacy: Privacy, resource_id: ResourceId, resource: Resource, refusal: str
) -> Planned:
    table, schema = await connection.table(resource_id, resource.name)
    projection = project(table, resource, Entry(), privacy.of_table(table, schema))
    choice = choose_mode(resource, projection.cursor_field, has_feed=not refusal)
    mode, why, advice, query = choice.mode, choice.why, [], projection.ids_only(projection.query)
    if resource_id.kind == COMMENTS:
        mode, why, query = (
            ReadMode.LISTING,
            "each record with comments takes a call",
            counting_query(projection),
        )
    elif refusal and not resource.always_scanned:
        advice = [feed_advice(refusal), *([_CURSOR_ADVICE] if mode == ReadMode.FULL_REFRESH else [])]

    # Where a table is read whole each time, its size weighs most in the forecast, so it gets a closer look.
    query = query.having(pageSize=PAGE_SIZE)
    size = await measure_size(
        connection.api, query, 3 if mode in (ReadMode.FULL_REFRESH, ReadMode.LISTING) else 1
    )
    records, exact, seen = size.records, size.is_exact, size.sample
    records = min(records, resource.max_records or records)
    pages = max(1, math.ceil(records / resource.page_size) if exact else records / resource.page_size + 0.25)
    if mode == ReadMode.LISTING and seen:
        pages += records * sum(bool(record.get("commentCount")) for record in seen) / len(seen)
    load = Load.of(resource_id, resource, mode, pages)
    withheld = withheld_notes(projection) if resource_id.kind == RECORDS else []
    return Planned(resource_id, resource.name, why, load, records, not exact, tuple(advice), tuple(withheld))
