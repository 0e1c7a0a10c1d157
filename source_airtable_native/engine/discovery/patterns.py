"""Matches tables against patterns such as `CRM/*`. What has matched once keeps matching after a rename."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from ...airtable.schema import Base, Table
from ...settings.resource_id import ResourceId
from ..pins import Pins, folded, pin_key

_ONLY_STARS = str.maketrans({"?": "[?]", "[": "[[]"})


def fits(pattern: str, *names: str) -> bool:
    """Whether one of the names fits a pattern, in which only `*` is special."""
    escaped = folded(pattern).translate(_ONLY_STARS)
    return any(fnmatchcase(folded(name), escaped) for name in names)


def splits(text: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a text in two at a slash. Any name in Airtable may hold slashes itself."""
    parts = text.split("/")
    for count in range(1, len(parts)):
        yield "/".join(parts[:count]).strip(), "/".join(parts[count:]).strip()


class TablePatterns:
    """The patterns of `--table`. Without any, every table is wanted."""

    def __init__(self, patterns: Sequence[str], pins: Pins) -> None:
        self._patterns = [folded(pattern) for pattern in patterns]
        self._pins = pins

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def wants_base(self, base: Base) -> bool:
        """Whether a table of the base could be wanted, so that its schema is worth a call."""
        return not self or any(self._table_parts(pattern, base) for pattern in self._patterns)

    def wants_table(self, base: Base, table: Table) -> bool:
        """Whether the table matches now or did before. A new match is pinned."""
        resource_id = ResourceId(base.id, table.id)
        for pattern in self._patterns:
            parts = self._table_parts(pattern, base)
            if any(fits(part, table.name, table.id, f"{table.name}/{table.id}") for part in parts):
                self._pin("table", pattern, str(resource_id))
        return self.has_matched(resource_id)

    def has_matched(self, resource_id: ResourceId) -> bool:
        """Whether the resource's table is known to be wanted, without a look at Airtable."""
        table = str(ResourceId(resource_id.base_id, resource_id.table_id))
        return not self or any(table in self._pinned("table", pattern) for pattern in self._patterns)

    def _table_parts(self, pattern: str, base: Base) -> list[str]:
        """What is left of the pattern, for each way in which it begins with this base."""
        table_parts = []
        for base_part, table_part in splits(pattern):
            if fits(base_part, base.name, base.id, f"{base.name} {base.id}"):
                self._pin("base of table", base_part, base.id)
            if base.id in self._pinned("base of table", base_part):
                table_parts.append(table_part)
        return table_parts

    def _pinned(self, setting: str, name: str) -> list[str]:
        return self._pins.get(pin_key(setting, name), [])

    def _pin(self, setting: str, name: str, airtable_id: str) -> None:
        known = self._pinned(setting, name)
        if airtable_id not in known:
            self._pins[pin_key(setting, name)] = [*known, airtable_id]
