"""Keeps the fields that one binding leaves out from getting through by way of another."""

import logging
from collections.abc import Callable, Mapping

from ..airtable.schema import Table
from ..config import Resource
from .selection import Pins, Selection, UnknownName, reached_from
from .shape import Shape

log = logging.getLogger(__name__)


class Exclusions:
    def __init__(self, resources: Mapping[str, Resource], pins_of: Callable[[str], Pins]) -> None:
        self._resources = {id: each for id, each in resources.items() if each.fields or each.exclude_fields}
        self._pins_of = pins_of
        self._warned: set[str] = set()

    def unselected(self, table: Table) -> set[str]:
        """All of its fields, if the binding's names cannot be resolved."""
        if f"{table.base_id}/{table.id}" not in self._resources:
            return set()
        selection = self._selection(table)
        return {field.id for field in table.fields()} - {
            field.id for field in (selection.fields if selection else ())
        }

    def warn_of_leaks(self, name: str, shape: Shape, tables: Mapping[str, Table]) -> None:
        """Warns of selected formulas, lookups and rollups that draw on an excluded field of the base."""
        bound = [
            table
            for id in self._resources
            if (table := tables.get(id.removeprefix(f"{shape.table.base_id}/")))
        ]
        excluded = {
            id for table in bound if (selection := self._selection(table)) for id in selection.excluded
        }
        if not excluded:
            return
        fields = {field.id: field for table in tables.values() for field in table.fields()}
        for field in shape.columns().values():
            if (leaked := reached_from(field.inputs, fields) & excluded) and field.id not in self._warned:
                self._warned.add(field.id)
                log.warning(
                    '%s: "%s" draws on the excluded field %s, and can reveal it. Exclude it too.',
                    *(name, field.name, min(leaked)),
                )

    def _selection(self, table: Table) -> Selection | None:
        resource_id = f"{table.base_id}/{table.id}"
        try:
            resource = self._resources.get(resource_id)
            return Selection(table, resource, self._pins_of(resource_id)) if resource else None
        except UnknownName:
            return None
