"""Keeps one table's binding in line with Airtable: decides whether to scan or to poll."""

import logging
import math

from ..airtable.errors import Rejected, Unavailable
from .connection import Connection
from .ledger import Ledger
from .reads import Reads, UnknownFields
from .scan import scan
from .schedule import next_refresh
from .shape import Shape, shape_of
from .state import Scan

log = logging.getLogger(__name__)

_RESHAPES = 4


class TableReader:
    def __init__(self, connection: Connection, ledger: Ledger) -> None:
        self.ledger = ledger
        self._connection = connection
        self._entry = ledger.entry
        self._resource = ledger.binding.resource
        self._shape: Shape | None = None
        self._field_ids: set[str] = set()

    @property
    def mode(self) -> str:
        return self._entry.mode or "poll"

    async def start(self, since: float) -> None:
        await self._reshape(since)

    def due(self) -> float:
        """When it wants to be read, whatever its interval."""
        entry = self._entry
        if not self._shape or entry.scan or entry.fingerprint != self._shape.fingerprint:
            return 0
        if self.mode == "scan":
            return math.inf
        if entry.scanned_at is None or entry.scanned_at > self._connection.clock():
            return 0  # The host's clock was set back.
        return next_refresh(self._resource.schedule, entry.scanned_at)

    async def sync(self, since: float) -> None:
        shape = await self._reshape(since)
        for _ in range(_RESHAPES):
            try:
                return await self._read(shape)
            except (Rejected, UnknownFields) as error:
                stale, shape = shape, await self._reshape(self._connection.clock())
                if isinstance(error, Rejected) and shape is stale:
                    raise
        raise Unavailable("Its fields keep changing while it is read. It is read when they settle.")

    async def _reshape(self, since: float) -> Shape:
        table = await self._connection.table(self.ledger.binding.id, since)
        if not self._shape or self._shape.table != table:
            self._shape = shape_of(table, self._resource, self._entry)
            self._field_ids |= self._shape.field_ids
            self._entry.mode = self._shape.mode
            self.ledger.save(self._shape)
        return self._shape

    async def _read(self, shape: Shape) -> None:
        entry = self._entry
        if entry.fingerprint != shape.fingerprint or self.mode == "scan":
            await self._scan(shape, Scan())
        elif entry.scan:
            await self._scan(shape, entry.scan)
        elif self.due() <= self._connection.clock():
            await self._scan(shape, Scan(patches=bool(self._resource.schedule)))
        else:
            await self._reads(shape).poll()

    async def _scan(self, shape: Shape, plan: Scan) -> None:
        # These are stored with the scan's first commit. From then on the scan is owed until it ends.
        entry = self._entry
        entry.scan, entry.fingerprint = plan, shape.fingerprint
        entry.cursor = self._connection.api.client.airtable_time()
        entry.scanned_at = self._connection.clock()
        await scan(self._reads(shape, plan.patches))
        entry.scan = None

    def _reads(self, shape: Shape, patches: bool = True) -> Reads:
        return Reads(self._connection.api, self.ledger, shape, self._field_ids, patches)
