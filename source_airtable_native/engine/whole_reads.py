"""Reads everything of a binding once, and yields a document for each record, changed or not."""

from collections.abc import Collection

from ..airtable.errors import Unavailable
from ..airtable.meter import Purpose
from ..settings.resource_id import RECORDS
from .connection import Connection
from .discovery.choice import BindingChoice
from .files.session import Files
from .readers import listing_for
from .state.commits import DocumentForm
from .state.ledger import IN_DOUBT, Ledger
from .state.model import Scan
from .state.state import State
from .table.fetch import fetch
from .table.intake import Intake
from .table.scan import scan
from .table.schema_watch import MOST_SCHEMA_CHANGES, UNSETTLED_SCHEMA, StaleSchema
from .turn import Turn


class WholeReads:
    """Reads bindings without the feed, a cursor or a schedule, and moves none of those."""

    def __init__(
        self, connection: Connection, state: State, choice: BindingChoice, form: DocumentForm, files: Files
    ) -> None:
        self._files = files
        self._connection = connection
        self._state = state
        self._choice = choice
        self._privacy = choice.privacy(state)
        self._form = form
        self._intakes: dict[Ledger, Intake] = {}

    async def read(self, ledger: Ledger) -> int:
        """Sends every record, and a tombstone for each that is gone. Returns the number of records."""
        await ledger.read_back()
        for key in ledger.digests:
            ledger.digests[key] = IN_DOUBT
        if ledger.binding.id.kind == RECORDS:
            await self._scan(ledger)
        else:
            listing = listing_for(
                self._connection, self._state, self._choice, self._privacy, self._form, self._files, ledger
            )
            await listing.sync(Turn())
        return sum(digest != IN_DOUBT for digest in ledger.digests.values())

    async def not_belonging(self, ledger: Ledger, row_ids: Collection[str]) -> set[str]:
        """Those of the ids that a binding, which has been read, does not have. It asks Airtable for each."""
        unknown = set(row_ids).difference(ledger.digests, (key.partition("/")[2] for key in ledger.digests))
        # A listing is complete as it is, and no fetch can tell whether a record is among the first N.
        if ledger not in self._intakes or ledger.binding.resource.max_records:
            return unknown
        return await fetch(self._intakes[ledger], unknown)

    async def _scan(self, ledger: Ledger) -> None:
        connection = self._connection
        watch = self._files.watch(ledger, self._privacy, self._form)
        since = 0.0
        for _ in range(MOST_SCHEMA_CHANGES):
            projection = await watch.refresh(since)
            intake = Intake(connection, ledger, watch, projection, bulk=True, purpose=Purpose.SCAN)
            self._intakes[ledger] = intake
            try:
                await scan(intake, Scan())
                return
            except StaleSchema:
                since = connection.clock()
        raise Unavailable(UNSETTLED_SCHEMA)
