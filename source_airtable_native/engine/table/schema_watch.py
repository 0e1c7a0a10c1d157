"""Keeps a binding's projection in step with its table's schema."""

import logging
import math
from operator import itemgetter

from ...airtable.errors import ReadError
from ...airtable.responses import Json
from ...airtable.schema import Schema, single_valued_fields
from ...settings.resource_id import RECORDS
from ..connection import Connection
from ..privacy.rules import Privacy
from ..state.commits import DocumentForm, TableSchema
from ..state.file_ledger import FileLedger
from ..state.ledger import Ledger
from .private_fields import note_private_fields
from .projection import Projection, project

log = logging.getLogger(__name__)

MOST_SCHEMA_CHANGES = 4
UNSETTLED_SCHEMA = "Its fields keep changing while it is read. It is read when they settle."


class StaleSchema(Exception):
    """The schema has changed since the read was planned."""


class SchemaWatch:
    """Projects a binding's table again whenever its schema changes, and tells the destination."""

    def __init__(
        self, connection: Connection, ledger: Ledger, privacy: Privacy, form: DocumentForm, files: FileLedger
    ) -> None:
        self.files = files
        self.projection: Projection | None = None
        self.met_unknown_choice = False
        """Whether a select choice that the schema did not list was sent since the last refresh."""
        self._connection = connection
        self._ledger = ledger
        self._privacy = privacy
        self.form = form
        self.schema: Schema = {}
        self._known_field_ids: set[str] = set()

    async def refresh(self, since: float, lifetime: float = 0) -> Projection:
        """The projection of a schema as fresh as `SharedRead.get` would give.

        It is new only if that changed.
        """
        binding = self._ledger.binding
        table, self.schema = await self._connection.table(binding.id, binding.name, since, lifetime)
        self.met_unknown_choice = False
        privacy = self._privacy.of_table(table, self.schema)
        if self.projection and self.projection.table == table and self.projection.privacy == privacy:
            return self.projection

        base_name = await self._base_name(since) if self.form.needs_base_name else None
        entry = self._ledger.entry
        projection = project(table, binding.resource, entry, privacy, self.form, self.files.url)
        if binding.id.kind == RECORDS:
            note_private_fields(entry, projection, self._connection.airtable_time())
            if projection.files_url and projection.attachment_texts and not self.projection:
                log.warning("%s: its files are not copied, because cell_format is string.", binding.name)
        self.projection = projection
        self._known_field_ids |= projection.field_ids
        schema = TableSchema(
            base_name=base_name,
            table_name=table.name,
            columns=projection.columns,
            field_ids=projection.field_ids,
            has_comment_count=bool(binding.resource.record_metadata),
            description=table.description,
            single_valued=single_valued_fields(table, self.schema),
        )
        self._ledger.save(schema)
        return projection

    def expire(self) -> None:
        """Makes the next refresh read the schema again."""
        self._connection.schema(self._ledger.binding.id.base_id).expire()

    def check_fields(self, records: list[Json]) -> None:
        """Raises StaleSchema if a record holds a field that no schema so far has listed.

        It does so only once.
        """
        unknown = set().union(*map(itemgetter("fields"), records)) - self._known_field_ids
        if unknown:
            self._known_field_ids |= unknown
            raise StaleSchema

    async def confirm(self) -> None:
        """Reads the base's schema again, and raises StaleSchema if it has changed."""
        base_id = self._ledger.binding.id.base_id
        if await self._connection.schema(base_id).get(self._connection.clock()) != self.schema:
            raise StaleSchema

    async def _base_name(self, since: float) -> str | None:
        """A destination names a table only once, so before the first load the name is worth waiting for."""
        base_id = self._ledger.binding.id.base_id
        is_new = self._ledger.entry.health.synced_at is None and not self._ledger.digests
        if not is_new and self._ledger.entry.health.is_deferred and not self.form.always_needs_base_name:
            return None  # The budget is tight, and the destination knows the name that it had.
        try:
            bases = await self._connection.bases.get(since, 0 if is_new else math.inf)
        except ReadError:
            if is_new:
                raise
            return None
        return bases[base_id].name if base_id in bases else None
