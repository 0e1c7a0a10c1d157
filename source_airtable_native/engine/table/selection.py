"""Resolves the fields and the view that a binding names, and pins each name to its id."""

from ...airtable.schema import Field, Table
from ...settings.filters import with_field_ids
from ...settings.models import Resource
from ..pins import Pins, UnknownName, list_names, pinned
from ..privacy.rules import TablePrivacy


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
        self._fields_by_id = {field.id: field for field in self.all_fields}
        self._names = {field.id: field.name for field in self.all_fields}

        kept = self._all_field_ids("keep_derived_fields", resource.keep_derived_fields)
        derived = privacy.derived_for(resource)
        withheld = {field_id: source for field_id, source in derived.items() if field_id not in kept}
        hidden = withheld.keys() | self._excluded.keys()
        self._permitted = [field for field in self.all_fields if field.id not in hidden]
        wanted = self._all_field_ids("fields", resource.fields) if resource.fields else set(self._names)
        self.fields = [field for field in self._permitted if field.id in wanted]
        """The fields to capture."""
        self.further_links = [
            field
            for field in self._permitted
            if field.id not in wanted and field.options.get("inverseLinkFieldId")
        ]
        """The links that are not captured, and are read only to find the records that depend on this one."""
        self.withheld = [
            (field, withheld[field.id])
            for field in self.all_fields
            if field.id in withheld and field.id in wanted
        ]
        """The fields that are wanted but derived from a private one, each with that source."""

    def any_field_id(self, preferred: str | None) -> str:
        """A field to ask for where only record ids are wanted, because asking for none returns all."""
        if not self._permitted:
            raise UnknownName(
                "exclude_fields leaves no field to read, and Airtable can't list records without one. "
                "Exclude fewer fields, or disable the binding."
            )
        permitted_ids = [field.id for field in self._permitted]
        return preferred if preferred and preferred in permitted_ids else permitted_ids[0]

    def view_id(self) -> str | None:
        """The id of the binding's view, if it has one."""
        name = self._resource.view
        if not name:
            return None
        views = {view["id"]: view["name"] for view in self._table.definition().get("views") or ()}
        view_ids = pinned(self._pins, "view", name, views)
        if not view_ids:
            raise UnknownName(f"view: the table has no view {name!r}. Write one of: {list_names(views)}.")
        return view_ids[0]

    def filter(self) -> str | None:
        """The binding's formula, with field ids in place of its names."""
        formula = self._resource.filter_by_formula
        return with_field_ids(formula, self._filter_field_id) if formula else None

    def sort(self) -> list[tuple[Field, str]]:
        """The fields to sort by, each with its direction."""
        order: list[tuple[Field, str]] = []
        for key in self._resource.sort:
            field_ids = self._field_ids("sort", key.field)
            if not field_ids:
                raise UnknownName(f"sort: the field {key.field!r} was deleted. Sort by another.")
            order.append((self._fields_by_id[field_ids[0]], key.direction))
        return order

    def _filter_field_id(self, name: str) -> str | None:
        field_ids = pinned(self._pins, "filter_by_formula", name, self._names)
        if field_ids is None:
            return None  # Airtable will object to the name.
        # The formula would fail for every record, and Airtable would answer as if none matched.
        if not field_ids or self._rests_on_broken_field(field_ids[0]):
            raise UnknownName(
                f"filter_by_formula: the field {name!r} is deleted or invalid. Fix it in Airtable, or change "
                "the filter."
            )
        return field_ids[0]

    def _rests_on_broken_field(self, field_id: str) -> bool:
        """Whether the field, or one of this table's that it is computed from, is invalid."""
        unvisited = dict(self._fields_by_id)
        queue = [field_id]
        while queue:
            if field := unvisited.pop(queue.pop(), None):
                if field.broken:
                    return True
                queue += field.inputs
        return False

    def _all_field_ids(self, setting: str, names: list[str]) -> set[str]:
        return {field_id for name in names for field_id in self._field_ids(setting, name)}

    def _field_ids(self, setting: str, name: str) -> list[str]:
        field_ids = pinned(self._pins, setting, name, self._names)
        if field_ids is None:
            shown = list_names({id: each for id, each in self._names.items() if id not in self._excluded})
            raise UnknownName(f"{setting}: the table has no field {name!r}. Write one of: {shown}.")
        return field_ids
