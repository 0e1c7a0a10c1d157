"""What the change feed has said about one table, and its binding has not yet acted on."""

from collections import defaultdict
from dataclasses import dataclass, field

from ..airtable.payloads import Payload
from .shape import Shape
from .state import Position


@dataclass
class News:
    named: dict[str, float] = field(default_factory=dict)
    """Records to read, the destroyed ones included, and when each last changed."""
    destroyed: set[str] = field(default_factory=set)
    gap: bool = False
    """Something may have changed that no payload names, so only a scan is safe."""


class Inbox:
    def __init__(self, table_id: str, position: Position | None) -> None:
        self.position = position
        """Where the payloads that are not noted here begin."""
        self._table_id = table_id
        self._gap = False
        self._exists: dict[str, tuple[bool, float]] = {}  # by the last creation or destruction of each record
        self._remade_fields: set[str] = set()
        # Which fields matter is known only with the schema, which is read after the payloads.
        self._changed = defaultdict[tuple[frozenset[str], bool], dict[str, float]](dict)
        self._news = News()

    def skip_to(self, position: Position | None) -> None:
        """Gives up on the payloads before it. None says that the feed is gone."""
        self._gap |= position != self.position
        self.position = position

    def note(self, payload: Payload) -> None:
        self._gap |= payload.unreadable or self._table_id in payload.created_tables
        if change := payload.tables.get(self._table_id):
            self._exists |= dict.fromkeys(change.created, (True, payload.time))
            self._exists |= dict.fromkeys(change.destroyed, (False, payload.time))
            self._remade_fields |= change.remade_fields
            for record_id, field_ids in change.changed.items():
                self._changed[field_ids, change.by_system][record_id] = payload.time

    def news(self, shape: Shape) -> News:
        """All up to `position`. It is reported again until `handled` is called."""
        news = self._news
        editable = {field_id for _, field_id, _ in shape.editable}
        selected = editable | {field_id for _, field_id, _ in shape.computed}
        if shape.resource.filtered:  # Any field can move a record into the filter, or out of it.
            selected |= shape.field_ids
        for (field_ids, by_system), times in self._changed.items():
            # A formula with NOW() names every record again and again. The schedule covers that.
            if not field_ids or field_ids & (editable if by_system else selected):
                news.named |= {id: max(time, news.named.get(id, 0)) for id, time in times.items()}
        for record_id, (exists, time) in self._exists.items():
            news.named[record_id] = max(time, news.named.get(record_id, 0))
            news.destroyed.discard(record_id) if exists else news.destroyed.add(record_id)
        news.gap |= self._gap or bool(self._remade_fields & selected)
        self._gap, self._exists, self._remade_fields = False, {}, set()
        self._changed.clear()
        return news

    def handled(self) -> None:
        self._news = News()
