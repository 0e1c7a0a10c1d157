"""Finds the resource that a binding's name means."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches

from ..airtable.schema import Base, Table
from ..checks import is_resource_id
from ..config import Resource
from ..errors import SettingsError
from .connection import Connection
from .discovery import COMMENTS, METADATA, kind_of, schemas
from .pins import folded


async def resolve(connection: Connection, resource: Resource, pins: Mapping[str, str]) -> str:
    """The resource's id. `pins` holds what names meant before, which outlasts a rename."""
    name = resource.name
    if known := resource.id or pins.get(name):
        return known
    if folded(name) in METADATA:
        return folded(name)
    if is_resource_id(name):
        return name

    last = name.rpartition("/")[2].strip()
    bases = await connection.bases.get()
    named = [base for base in bases if any(folded(name).startswith(folded(b) + "/") for b in _labels(base))]

    async def search(among: list[Base], fits: Callable[[Base, Table], bool]) -> list[Table]:
        readable = await schemas(connection, among)
        return [table for base, tables in readable.items() for table in tables if fits(base, table)]

    def spelt(base: Base, table: Table) -> list[str]:
        return [f"{label}/{table.name}{end}" for label in _labels(base) for end in ("", f"/{table.id}")]

    matches = (
        await search(named, lambda base, table: name in spelt(base, table))
        or await search(named, lambda base, table: folded(name) in map(folded, spelt(base, table)))
        or await search(named, lambda _, table: table.id == last)
    )
    if not matches and re.fullmatch(r"tbl[0-9A-Za-z]+", last):
        matches = await search(bases, lambda _, table: table.id == last)

    ids = [f"{table.base_id}/{table.id}" for table in matches]
    if len(ids) > 1:
        raise SettingsError(f'Binding "{name}" fits several tables. Set its id to one of: {", ".join(ids)}.')
    if not ids and folded(name).endswith(COMMENTS):
        table_id = await resolve(connection, Resource(name=name.rpartition("/")[0] or "/"), pins)
        if kind_of(table_id) == "records":
            return table_id + COMMENTS
    if not ids:
        spellings = [
            f"{base.name}/{table.name}"
            for base, tables in (await schemas(connection, named)).items()
            for table in tables
        ]
        near = get_close_matches(name, spellings, n=1, cutoff=0.8)
        remedy = (
            f'Did you mean "{near[0]}"?' if near else "Write <base>/<table>, or copy a name from `discover`."
        )
        raise SettingsError(f'Binding "{name}" names no table that the token can read. {remedy}')
    return ids[0]


def _labels(base: Base) -> tuple[str, ...]:
    return base.name, base.id, f"{base.name} {base.id}"
