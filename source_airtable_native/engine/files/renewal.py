"""Gets new links for files, by reading their records again."""

from collections.abc import Collection
from dataclasses import replace

from ...airtable import formulas
from ...airtable.api import Api
from ...airtable.attachments import AttachmentRef, in_comments, in_records
from ...airtable.meter import Purpose
from ...settings.resource_id import COMMENTS, ResourceId
from ..table.projection import Projection


async def read_again(
    api: Api, resource_id: ResourceId, projection: Projection, record_ids: Collection[str]
) -> list[AttachmentRef]:
    """The attachments that up to 100 records have now, in the fields whose files are copied."""
    # A record that has left the filter since it was sent still has its files copied.
    query = replace(projection.query, conditions=(formulas.id_in(record_ids),), purpose=Purpose.LINKS)
    references: list[AttachmentRef] = []
    if resource_id.kind == COMMENTS:
        page = await api.first_page(replace(query, options={"fields": [projection.any_field]}))
        for record in page.records:
            references += in_comments(record["id"], await api.comments(projection.table, record["id"]))
    elif projection.file_fields:
        field_ids = [field.id for field in projection.file_fields]
        async with api.walk(replace(query, options={"fields": field_ids})) as pages:
            async for page in pages:
                references += in_records(page.records, projection.file_fields)
    return references
