"""Resolves the fields and the view that a binding names, and pins each name to its id."""

from collections.abc import Mapping

from ..airtable.schema import Field, Table
from ..config import Resource
from ..settings.filters import with_field_ids
from .pins import Pins, UnknownName, list_names, pinned
from .privacy import TablePrivacy


class Selection:
    """What a binding's settings choose from its table."""

    def __init__(self, table: Table, resource: Resource, pins: Pins, privacy: TablePrivacy) -> None:
        if privacy.problem:
            raise UnknownName(privacy.problem)
        self._table = table
        self._resource = resource
        self._pins = pins
        self._excluded = privacy.excluded
        self.all_fields = table.fields()
        self._names = {field.id: field.name for field in self.all_fields}

        kept = self._all_field_ids("keep_derived_fields", resource.keep_derived_fields)
        derived = privacy.derived_for(resource)
        self.withheld = {id: source for id, source in derived.items() if id not in kept}
        """The private source of each derived field that is not kept, by the derived field's id."""
        self.permitted = [
            field
            for field in self.all_fields
            if field.id not in self._excluded and field.id not in self.withheld
        ]
        """The fields that may be requested from Airtable."""
        self.wanted = self._all_field_ids("fields", resource.fields) if resource.fields else set(self._names)
        """The ids that `fields` asks for, private or not."""
        self.fields = [field for field in self.permitted if field.id in self.wanted]

    def any_field_id(self, preferred: str | None) -> str:
        """A field to ask for where only record ids are wanted, because asking for none returns all."""
        if not self.permitted:
            raise UnknownName(
                "exclude_fields leaves no field to read, and Airtable can't list records without one. "
                "Exclude fewer fields, or disable the binding."
            )
        permitted_ids = [field.id for field in self.permitted]
        return preferred if preferred and preferred in permitted_ids else permitted_ids[0]

    def view_id(self) -> str | None:
        if not (name := self._resource.view):
            return None
        views = {view["id"]: view["name"] for view in self._table.definition().get("views", ())}
        if not (ids := pinned(self._pins, "view", name, views)):
            raise UnknownName(f"view: the table has no view {name!r}. Write one of: {list_names(views)}.")
        return ids[0]

    def filter(self) -> str | None:
        """The binding's formula, with its names pinned too."""
        by_id = {field.id: field for field in self.all_fields}

        def field_id(name: str) -> str | None:
            if (ids := pinned(self._pins, "filter_by_formula", name, self._names)) is None:
                return None  # Airtable will object to it.
            # It would fail for every record, and Airtable would answer as if none matched.
            needed = [by_id[id] for id in reached_from(ids[:1], by_id) if id in by_id]
            if not ids or any(field.broken for field in needed):
                raise UnknownName(f"filter_by_formula: the field {name!r} is deleted or broken. Mend either.")
            return ids[0]

        formula = self._resource.filter_by_formula
        return with_field_ids(formula, field_id) if formula else None

    def sort(self) -> list[tuple[Field, str]]:
        by_id, order = {field.id: field for field in self.all_fields}, list[tuple[Field, str]]()
        for key in self._resource.sort:
            if not (ids := self._field_ids("sort", key.field)):
                raise UnknownName(f"sort: the field {key.field!r} was deleted. Sort by another.")
            order.append((by_id[ids[0]], key.direction))
        return order

    def _all_field_ids(self, setting: str, names: list[str]) -> set[str]:
        return {field_id for name in names for field_id in self._field_ids(setting, name)}

    def _field_ids(self, setting: str, name: str) -> list[str]:
        if (ids := pinned(self._pins, setting, name, self._names)) is None:
            shown = {id: each for id, each in self._names.items() if id not in self._excluded}
            raise UnknownName(
                f"{setting}: the table has no field {name!r}. Write one of: {list_names(shown)}."
            )
        return ids


def reached_from(field_ids: list[str], fields: Mapping[str, Field]) -> set[str]:
    """These fields and all that they are worked out from."""
    reached, queue = set[str](), list(field_ids)
    while queue:
        if (field_id := queue.pop()) not in reached:
            reached.add(field_id)
            queue += fields[field_id].inputs if field_id in fields else ()
    return reached
