"""Works out how each binding would be read and what that would cost, without changing anything."""

import math
from dataclasses import dataclass

from ..airtable.api import PAGE_SIZE
from ..airtable.errors import NoAccess, Rejected
from ..config import Resource
from .budget import Forecast, Load, forecast
from .connection import Connection
from .discovery import base_of, kind_of
from .feed import GAIN, feed_refusal
from .shape import FEED_WHY, shape_of
from .sizes import measure
from .state import Entry
from .tasks import gather

_CURSOR_ADVICE = "Add a Last modified time field that watches all fields and includes the time."


@dataclass(frozen=True)
class Planned:
    id: str
    name: str
    why: str
    load: Load | None = None
    """None if it cannot be read."""
    records: int | None = None
    estimated: bool = False
    advice: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    bindings: list[Planned]
    forecast: Forecast


async def plan(connection: Connection, resources: dict[str, Resource], adopts: bool) -> Plan:
    wanted = {base_of(resource_id) for resource_id in resources}
    listed = await connection.bases.get()
    bases = [base for base in listed if base.id in wanted]
    refusals = dict(
        zip((b.id for b in bases), await gather(feed_refusal(connection, b) for b in bases), strict=True)
    )

    async def one(resource_id: str, resource: Resource) -> Planned:
        if (kind := kind_of(resource_id)) != "records":
            load = Load.of(resource_id, resource, "list", len(listed) if kind == "tables" else 0)
            return Planned(resource_id, resource.name, "metadata is listed whole", load)
        try:
            return await _table(
                connection, resource_id, resource, refusals.get(resource_id.split("/")[0], "")
            )
        except (NoAccess, Rejected) as error:
            return Planned(resource_id, resource.name, str(error))

    bindings = await gather(one(resource_id, resource) for resource_id, resource in resources.items())
    loads = [each.load for each in bindings if each.load] + ([Load(None, "list", 0)] if adopts else [])
    return Plan(bindings, forecast(loads, connection.endpoint.advanced.monthly_call_budget))


async def _table(connection: Connection, resource_id: str, resource: Resource, refusal: str) -> Planned:
    table = await connection.table(resource_id)
    shape = shape_of(table, resource, Entry())
    mode, why = (shape.mode, shape.why) if refusal else ("feed", FEED_WHY)
    advice = [f"No change feed: {refusal} {GAIN}"] if refusal else []
    advice += [_CURSOR_ADVICE] if mode == "scan" else []

    # The size of a fully refreshed table weighs most in the forecast, so it gets a closer look.
    query = shape.query.having(fields=[table.fields()[0].id])
    records, exact = await measure(connection.api, query, 3 if mode == "scan" else 1)
    pages = math.ceil(records / PAGE_SIZE) if exact else records / PAGE_SIZE + 0.25
    load = Load.of(resource_id, resource, mode, max(1, pages))
    return Planned(resource_id, resource.name, why, load, records, not exact, tuple(advice))
