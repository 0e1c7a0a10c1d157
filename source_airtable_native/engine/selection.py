"""Resolves the fields and the view that a binding names, and pins each name to its id."""

from collections.abc import Mapping
from hashlib import blake2b

from ..airtable.errors import ReadError
from ..airtable.schema import Field, Table
from ..checks import with_field_ids
from ..config import Resource

Pins = dict[str, list[str]]
"""The ids that a name in the settings has meant. The key is a digest, so that state shows no such name."""


class UnknownName(ReadError):
    """The settings name something that Airtable does not have."""


def folded(name: str) -> str:
    """A name without the differences that typing brings: letter case and stray spaces."""
    return "/".join(" ".join(part.split()) for part in name.casefold().split("/"))


def pinned(
    pins: Pins, setting: str, name: str, names: Mapping[str, str], *, widen: bool = False
) -> list[str] | None:
    """Those of the ids in `names` that the name means, or None if it has never meant any.

    It keeps meaning what it did while that exists. With `widen` it also gains whatever else takes the name.
    """
    key = blake2b(f"{setting} {name}".encode(), digest_size=6).hexdigest()
    known = pins.get(key, [])
    if widen or not any(id in names for id in known):
        exact = [id for id, each in names.items() if name in (id, each)]
        alike = [id for id, each in names.items() if folded(each) == folded(name)]
        known = list(dict.fromkeys(known + (exact + alike if widen else exact or alike)))
    if not known:
        return None
    pins[key] = known
    return [id for id in known if id in names]


class Selection:
    def __init__(self, table: Table, resource: Resource, pins: Pins) -> None:
        self.all_fields = table.fields()
        self._table, self._resource, self._pins = table, resource, pins
        self._names = {field.id: field.name for field in self.all_fields}
        found = {
            name: pinned(pins, "exclude_fields", name, self._names, widen=True)
            for name in resource.exclude_fields
        }
        self.excluded = {id for ids in found.values() for id in ids or ()}
        if unknown := [name for name, ids in found.items() if ids is None]:
            # Any of the table's names may be the one that must not reach a log.
            ids = ", ".join(f"{field.id} ({field.type})" for field in self.all_fields)
            raise UnknownName(
                f"exclude_fields: the table has no field {unknown[0]!r}. Correct it, or if the field was "
                f"renamed, write its id. Names are withheld here; in the table's order: {ids}."
            )
        wanted = {id for name in resource.fields for id in self._field_ids("fields", name)}
        self.fields = [
            f
            for f in self.all_fields
            if f.id not in self.excluded and (f.id in wanted or not resource.fields)
        ]

    def view_id(self) -> str | None:
        if not (name := self._resource.view):
            return None
        views = {view["id"]: view["name"] for view in self._table.definition().get("views", ())}
        if not (ids := pinned(self._pins, "view", name, views)):
            raise UnknownName(f"view: the table has no view {name!r}. Write one of: {choices(views)}.")
        return ids[0]

    def filter(self) -> str | None:
        """The binding's formula, with its names pinned too."""
        by_id = {field.id: field for field in self.all_fields}

        def field_id(name: str) -> str | None:
            if (ids := pinned(self._pins, "filter_by_formula", name, self._names)) is None:
                return None  # Airtable will object to it.
            # It would fail for every record, and Airtable would answer as if none matched.
            needed = [by_id[id] for id in reached_from(ids[:1], by_id) if id in by_id]
            if not ids or any(field.options.get("isValid") is False for field in needed):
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

    def _field_ids(self, setting: str, name: str) -> list[str]:
        if (ids := pinned(self._pins, setting, name, self._names)) is None:
            shown = {id: each for id, each in self._names.items() if id not in self.excluded}
            raise UnknownName(f"{setting}: the table has no field {name!r}. Write one of: {choices(shown)}.")
        return ids


def reached_from(field_ids: list[str], fields: Mapping[str, Field]) -> set[str]:
    """These fields and all that they are worked out from."""
    reached, queue = set[str](), list(field_ids)
    while queue:
        if (field_id := queue.pop()) not in reached:
            reached.add(field_id)
            queue += fields[field_id].inputs if field_id in fields else ()
    return reached


def choices(names: Mapping[str, str]) -> str:
    return ", ".join(f"{id} ({name})" for id, name in names.items()) or "there are none"
