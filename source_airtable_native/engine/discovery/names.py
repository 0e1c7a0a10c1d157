"""Finds the resource that a binding's name means."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from ...airtable.schema import Base, Schema, Table
from ...errors import SettingsError
from ...settings.models import Resource
from ...settings.resource_id import COMMENTS, COMMENTS_SUFFIX, METADATA_IDS, RECORDS, ResourceId
from ..connection import Connection
from ..pins import folded
from .patterns import splits
from .resources import read_schemas

_TABLE_ID = re.compile(r"tbl[0-9A-Za-z]+")


class NameResolver:
    """Resolves the names of many bindings, with each list of bases or tables indexed once."""

    def __init__(self, connection: Connection, pins: Mapping[str, ResourceId]) -> None:
        """`pins` holds what names meant before, which outlasts a rename."""
        self._connection = connection
        self._pins = pins
        self._bases_by_label: dict[str, list[Base]] = {}
        self._tables_by_spelling: dict[str, dict[str, list[Table]]] = {}

    async def resolve(self, resource: Resource) -> ResourceId:
        """The resource's id. Raises SettingsError if its name fits no table, or several."""
        name = resource.name
        if resource.id:
            return ResourceId.parse(resource.id)
        if known := self._pins.get(name) or ResourceId.find(name) or _metadata_named(name):
            return known

        matches = await self._find_tables(name)
        ids = [ResourceId(table.base_id, table.id) for table in matches]
        if len(ids) == 1:
            return ids[0]
        if ids:
            listed = ", ".join(map(str, ids))
            raise SettingsError(f'Binding "{name}" fits several tables. Set its id to one of: {listed}.')
        if folded(name).endswith(COMMENTS_SUFFIX):
            table_id = await self.resolve(Resource(name=name.rpartition("/")[0] or "/"))
            if table_id.kind == RECORDS:
                return replace(table_id, kind=COMMENTS)
        remedy = await self.remedy(name)
        raise SettingsError(f'Binding "{name}" names no table that the token can read. {remedy}')

    async def _find_tables(self, name: str) -> list[Table]:
        """The best matches: spelt exactly, or else alike, or else by the table id at the name's end."""
        schemas = await self._schemas_named_by(name)
        similar = [
            (base, table)
            for base, schema in schemas.items()
            for table in self._index(base, schema).get(folded(name), ())
        ]
        if similar:
            exact = [table for base, table in similar if name in _spellings(base, table)]
            return exact or [table for _, table in similar]
        table_id = name.rpartition("/")[2].strip()
        if not _TABLE_ID.fullmatch(table_id):
            return []
        if not any(table_id in schema for schema in schemas.values()):
            all_bases = await self._connection.bases.get()
            schemas = await read_schemas(self._connection, list(all_bases.values()))
        return [schema[table_id] for schema in schemas.values() if table_id in schema]

    async def _schemas_named_by(self, name: str) -> dict[Base, Schema]:
        """The schemas of the bases that the name can begin with. A base's name may hold slashes."""
        bases = await self._connection.bases.get()
        if not self._bases_by_label:
            for base in bases.values():
                for label in _labels(base):
                    self._bases_by_label.setdefault(folded(label), []).append(base)
        beginnings = (beginning for beginning, _ in splits(folded(name)))
        named = [base for beginning in beginnings for base in self._bases_by_label.get(beginning, ())]
        return await read_schemas(self._connection, list(dict.fromkeys(named)))

    def _index(self, base: Base, schema: Schema) -> dict[str, list[Table]]:
        if base.id not in self._tables_by_spelling:
            index = self._tables_by_spelling[base.id] = {}
            for table in schema.values():
                for spelling in set(map(folded, _spellings(base, table))):
                    index.setdefault(spelling, []).append(table)
        return self._tables_by_spelling[base.id]

    async def remedy(self, name: str) -> str:
        """What to do about a name that fits no table."""
        schemas = await self._schemas_named_by(name)
        names = [f"{base.name}/{table.name}" for base, schema in schemas.items() for table in schema.values()]
        if similar := get_close_matches(name, names, n=1, cutoff=0.8):
            return f'Did you mean "{similar[0]}"?'
        return "Write <base>/<table>, or copy a name from `discover`."


def _metadata_named(name: str) -> ResourceId | None:
    return next((each for each in METADATA_IDS if str(each) == folded(name)), None)


def _labels(base: Base) -> tuple[str, ...]:
    return base.name, base.id, f"{base.name} {base.id}"


def _spellings(base: Base, table: Table) -> list[str]:
    return [f"{label}/{table.name}{end}" for label in _labels(base) for end in ("", f"/{table.id}")]
