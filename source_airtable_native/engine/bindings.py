"""A binding: one resource, its settings, and the place that its documents go to."""

from dataclasses import dataclass

from ..settings.models import Resource
from ..settings.resource_id import ResourceId, without_table_id


@dataclass(frozen=True)
class Binding:
    """A resource that is captured."""

    id: ResourceId
    resource: Resource
    number: int
    """Identifies it in Flow's messages."""
    target: str
    """The name of its collection."""
    generation: str
    """Changes when the target loses its contents."""
    backfill: str = ""
    """Changes when the same destination wants every record again."""
    discovered: bool = False
    """Whether discovery added it."""
    predecessor: ResourceId | None = None
    """The deleted table that the binding followed before, and whose place in the destination it takes."""

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.resource.name

    def log_fields(self, event: str, **details: object) -> dict[str, object]:
        """The `extra` of a log line about it."""
        return log_fields(event, self.name, str(self.id), **details)


def log_fields(event: str, name: str, resource_id: str | None, **details: object) -> dict[str, object]:
    """The `extra` of a log line about a table, for programs that read the log as JSON."""
    return {"fields": {"event": event, "table": without_table_id(name), "id": resource_id, **details}}
