"""Lists what a token can read, in the form of Flow's discovered response."""

from dataclasses import dataclass

from ..airtable.responses import Json
from ..destinations.lines.schemas import document_schema
from ..engine.discovery.resources import Found, discover
from .source import Source


@dataclass(frozen=True)
class Discovered:
    """The resources that a token can read."""

    resources: list[Found]

    def as_response(self) -> Json:
        """Flow's `discovered` response."""
        bindings = [
            {
                "recommendedName": resource.collection,
                "resourceConfig": resource.settings(),
                "resourcePath": [str(resource.id)],
                "documentSchema": document_schema(resource.id),
                "key": resource.id.key_pointers,
            }
            for resource in self.resources
        ]
        return {"discovered": {"bindings": bindings}}


async def discover_resources(source: Source) -> Discovered:
    """Lists the resources under their names of today."""
    async with source.connect() as connection:
        return Discovered(await discover(connection, {}))
