"""Decides which fields of a base are private: excluded, hashed, or derived from one of those."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ...airtable.schema import Schema, Table
from ...settings.models import Resource
from ...settings.resource_id import ResourceId
from ..pins import Pins, pinned, table_named
from .derivation import Derivation, Form

Setting = Literal["exclude_fields", "hash_fields"]

# These keys among a binding's pins, followed by a private field's id, hold the ids of other fields.
_DERIVED = "derived from "
_FORMERLY_DERIVED = "formerly derived from "


@dataclass(frozen=True)
class PrivateSource:
    """An excluded or hashed field, by the name that the user typed."""

    setting: Setting
    name: str
    found: bool = True
    """False if the table has never had a field of that name. Then any of its fields may be meant."""

    def __str__(self) -> str:
        if not self.found:
            return f'a table whose {self.setting} has the unknown name "{self.name}"'
        return f'the {"hashed" if self.setting == "hash_fields" else "excluded"} field "{self.name}"'


@dataclass(frozen=True)
class TablePrivacy:
    """The private fields of one table, each by its id."""

    guarded: bool = False
    """Whether the table's base has private fields, from which any field can come to be derived."""
    excluded: Mapping[str, PrivateSource] = field(default_factory=dict)
    hashed: Mapping[str, PrivateSource] = field(default_factory=dict)
    derived: Mapping[str, PrivateSource] = field(default_factory=dict)
    derived_as_text: Mapping[str, PrivateSource] = field(default_factory=dict)
    """The derived fields when cells are read as text, which adds links that show a private field."""
    converted: frozenset[str] = frozenset()
    """The derived fields that have been converted to editable ones."""
    hash_key: bytes = field(default=b"", repr=False)
    problem: str = ""
    """Why the table must not be read."""

    def derived_for(self, resource: Resource) -> Mapping[str, PrivateSource]:
        """The derived fields, in the cell format that the settings ask for."""
        return self.derived_as_text if resource.cell_format == "string" else self.derived


@dataclass(frozen=True)
class BasePrivacy:
    """The private fields of one base."""

    whole: TablePrivacy
    """All tables' fields together. It includes private fields that have been deleted in Airtable."""
    problems: Mapping[str, str] = field(default_factory=dict)
    """By table id."""
    formerly_derived: Collection[str] = ()
    """The fields that were derived and have been changed to read something else, since the last purge."""

    def of(self, table: Table) -> TablePrivacy:
        """The part that concerns one table."""
        if not self.whole.guarded:
            return self.whole
        field_ids = [each.id for each in table.fields()]

        def within_table(sources: Mapping[str, PrivateSource]) -> dict[str, PrivateSource]:
            return {field_id: sources[field_id] for field_id in field_ids if field_id in sources}

        return replace(
            self.whole,
            excluded=within_table(self.whole.excluded),
            hashed=within_table(self.whole.hashed),
            derived=within_table(self.whole.derived),
            derived_as_text=within_table(self.whole.derived_as_text),
            problem=self.problems.get(table.id, ""),
        )


_NOTHING_PRIVATE = BasePrivacy(TablePrivacy())


class Privacy:
    """Applies the private fields of all bindings, enabled or not, to the schemas of their bases."""

    def __init__(
        self,
        resources: Iterable[tuple[ResourceId, Resource]],
        hash_key: str | None,
        pins_of: Callable[[ResourceId], Pins],
        save_pins: Callable[[ResourceId], None],
    ) -> None:
        """`resources` holds each binding's id and settings.

        `save_pins` is told when its pins may have changed.
        """
        self._hash_key = (hash_key or "").encode()
        self._pins_of = pins_of
        self._save_pins = save_pins
        self._by_base = defaultdict[str, list[tuple[ResourceId, Resource]]](list)
        for resource_id, resource in resources:
            if resource.has_private_fields:
                self._by_base[resource_id.base_id].append((resource_id, resource))
        self._latest: dict[str, tuple[Schema, BasePrivacy]] = {}

    def guards(self, base_id: str) -> bool:
        """Whether the base has private fields."""
        return base_id in self._by_base

    def of_table(self, table: Table, tables: Schema) -> TablePrivacy:
        """The private fields of a table. `tables` is its base's whole schema."""
        return self.of_base(table.base_id, tables).of(table)

    def of_base(self, base_id: str, tables: Schema) -> BasePrivacy:
        """The private fields of a base that has this schema."""
        if not self.guards(base_id):
            return _NOTHING_PRIVATE
        latest = self._latest.get(base_id)
        is_known = latest is not None and (latest[0] is tables or latest[0] == tables)
        privacy = latest[1] if latest and is_known else self._decide(base_id, tables)
        self._latest[base_id] = tables, privacy
        return privacy

    def _decide(self, base_id: str, tables: Schema) -> BasePrivacy:
        sources = _Sources()
        for resource_id, resource in self._by_base[base_id]:
            own = tables.get(resource_id.table_id)
            namesake = table_named(resource.name, resource_id, tables)
            sources.add(resource, own or namesake, self._pins_of(resource_id))
            if own and namesake and namesake.id != own.id:  # The name has passed to another table.
                sources.add(resource, namesake, self._pins_of(resource_id))
        derivation = Derivation(tables)
        derived, derived_as_text = sources.find_derived(derivation)
        for resource_id, _ in self._by_base[base_id]:
            self._save_pins(resource_id)
        hashed = {id: source for id, source in sources.hashed.items() if id not in sources.excluded}
        present = [derivation.fields[field_id] for field_id in derived if field_id in derivation.fields]
        converted = frozenset(each.id for each in present if each.has_known_type and not each.computed)
        whole = TablePrivacy(
            True, sources.excluded, hashed, derived, derived_as_text, converted, self._hash_key
        )
        return BasePrivacy(whole, sources.problems, sources.formerly_derived() - derived.keys())


class _Sources:
    """Collects the excluded and hashed fields of a base, and follows them to the fields derived from them."""

    def __init__(self) -> None:
        self.excluded: dict[str, PrivateSource] = {}
        self.hashed: dict[str, PrivateSource] = {}
        self.problems: dict[str, str] = {}
        self._doubtful: dict[str, PrivateSource] = {}
        self._pins: dict[str, Pins] = {}  # of each private field's binding, by field id

    def add(self, resource: Resource, table: Table | None, pins: Pins) -> None:
        """Resolves one binding's names. `table` is None if it has been deleted."""
        for name in resource.exclude_fields:
            self._resolve(PrivateSource("exclude_fields", name), table, pins, self.excluded)
        for name in resource.hash_fields:
            self._resolve(PrivateSource("hash_fields", name), table, pins, self.hashed)

    def _resolve(
        self, source: PrivateSource, table: Table | None, pins: Pins, found: dict[str, PrivateSource]
    ) -> None:
        fields = table.fields() if table else []
        names = {each.id: each.name for each in fields}
        field_ids = pinned(pins, source.setting, source.name, names, widen=True)
        for field_id in field_ids or ():
            found.setdefault(field_id, source)
            self._pins[field_id] = pins
        if field_ids is None and table:
            self._doubtful |= dict.fromkeys(names, replace(source, found=False))
            # Any of the table's names may be the one that must not reach a log.
            listed = ", ".join(f"{each.id} ({each.type})" for each in fields)
            self.problems[table.id] = (
                f"{source.setting}: the table has no field {source.name!r}. Correct it, or if the field was "
                f"renamed, write its id. Names are withheld here; in the table's order: {listed}."
            )

    def find_derived(
        self, derivation: Derivation
    ) -> tuple[dict[str, PrivateSource], dict[str, PrivateSource]]:
        """The derived fields when cells are read as JSON, and when they are read as text."""
        private = self.hashed | self.excluded
        frozen = self._frozen(derivation)
        reached = derivation.reach({field_id: field_id for field_id in private} | frozen)
        reached |= {Form("value", field_id): origin for field_id, origin in frozen.items()}
        self._remember(reached)
        sources = {form: private[origin] for form, origin in reached.items() if form != Form("text", origin)}
        for form, origin in derivation.reach({field_id: field_id for field_id in self._doubtful}).items():
            sources.setdefault(form, self._doubtful[origin])

        def having(wanted: str) -> dict[str, PrivateSource]:
            return {
                form.id: source
                for form, source in sources.items()
                if form.of == wanted and form.id not in self.excluded
            }

        return having("value"), having("text") | having("value")

    def _frozen(self, derivation: Derivation) -> dict[str, str]:
        """The fields that were derived and are no longer computed, each with its private origin.

        A formula that is converted to an editable field keeps its values.
        """
        frozen = {}
        for origin, pins in self._pins.items():
            for field_id in pins.get(_DERIVED + origin, ()):
                current = derivation.fields.get(field_id)
                if current is None or current.broken or not current.computed:
                    frozen[field_id] = origin
        return frozen

    def _remember(self, reached: Mapping[Form, str]) -> None:
        """Stores the ids of each private field's derived fields among its binding's pins."""
        derived_from = defaultdict[str, list[str]](list)
        for form, origin in reached.items():
            if form.of == "value":
                derived_from[origin].append(form.id)
        for origin, pins in self._pins.items():
            released = set(pins.pop(_DERIVED + origin, ())).difference(derived_from[origin])
            if released:
                pins[_FORMERLY_DERIVED + origin] = sorted(
                    released.union(pins.get(_FORMERLY_DERIVED + origin, ()))
                )
            if derived_from[origin]:
                pins[_DERIVED + origin] = sorted(derived_from[origin])

    def formerly_derived(self) -> set[str]:
        """The fields that were once derived from a field that is still private."""
        return {
            field_id
            for origin, pins in self._pins.items()
            for field_id in pins.get(_FORMERLY_DERIVED + origin, ())
        }


def forget_formerly_derived(pins: Pins) -> None:
    """Notes that a purge has erased what these fields held while they were derived."""
    for key in [key for key in pins if key.startswith(_FORMERLY_DERIVED)]:
        del pins[key]


def pin_stored_field_ids(pins: Pins, resource: Resource, stored_ids: Collection[str]) -> None:
    """Lets `exclude_fields` name, by its id, a field that was captured and has been deleted in Airtable."""
    for name in resource.exclude_fields:
        if name.startswith("fld") and name in stored_ids:
            pinned(pins, "exclude_fields", name, {name: ""})
