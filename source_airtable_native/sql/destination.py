"""Stores commits: their rows and their state in one transaction."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ..airtable.client import Clock
from ..engine.bindings import Binding
from ..engine.commits import Commit
from ..engine.erasures import Erasure
from ..engine.state import State
from ..errors import DestinationError, SettingsError
from ..settings.resource_id import TABLES_ID, ResourceId
from .books import Books, Layout, book, captures, check_format
from .database import Database
from .owned import owned_tables
from .parts import Parts
from .purge import purge_metadata, purge_records
from .replica import Replica
from .values import timestamp

log = logging.getLogger(__name__)


class Dropped(Exception):
    """Someone dropped a table or a column of ours during the run. Nothing of the last commits is stored."""


class Destination:
    def __init__(self, db: Database, capture: str, layout: Layout, clock: Clock) -> None:
        self.counts = defaultdict[str, Counter[str]](Counter)
        """What was stored, by table: documents by their `op`, and `errored` cells."""
        self.base_names: dict[str, str] = {}
        self._db, self._capture, self._clock = db, capture, clock
        self._books = Books(db, capture)
        self._parts: dict[ResourceId, Parts] = {}
        self._ours: set[tuple[str, str]] = set()
        self._replicas: dict[ResourceId, Replica] = {}
        self._busy = threading.Lock()
        self._time = 0.0
        if not db.try_lock(capture):
            raise DestinationError(
                f"Another `sync` is writing capture {capture} to {db.label}. Wait for it to end, or stop it."
            )
        with db.transaction():
            check_format(db, create=True)
            if (others := captures(db)) and capture not in others:
                log.warning(
                    "%s is a new capture, with tables of its own. To go on with those in %s, name it %s.",
                    *(capture, db.label, " or ".join(others)),
                )
            self._layout = self._books.remember(layout)

    def begin(self) -> State:
        """Looks at what the database holds, and returns the state to go on from."""
        self._parts, self._replicas = {}, {}
        with self._db.transaction():
            tables = owned_tables(self._db)
            self._ours = {(table.schema, table.name) for table in tables}
            for table in tables:
                if table.capture == self._capture:
                    self._parts_of(table.resource_id).tables[table.part] = table
                    table.audit()
            named = (
                f"SELECT DISTINCT base_id, base_name FROM {book(self._db, 'catalog')} WHERE base_name <> ''"
            )
            self.base_names.update(self._db.execute(named))
            return self._books.load(ledgers=True)

    def place(self, binding: Binding) -> Binding:
        """Tells the engine when the rows are gone, and when some part wants them all again."""
        tables, layout = self._parts_of(binding.id).tables, self._layout
        wants = [
            binding.backfill,
            layout.history,
            layout.child_tables,
            sum(t.losses for t in tables.values()),
        ]
        destination = str(tables[""].generation if tables else 0)
        return replace(binding, destination=destination, backfill=" ".join(map(str, wants)))

    def write(self, commits: list[Commit]) -> None:
        ids = {commit.binding.id for commit in commits if commit.binding}
        tables = [table for id in ids for table in self._parts_of(id).tables.values() if table.present]
        name = None
        with self._busy:
            try:
                with self._db.transaction():
                    if not all(table.is_there() for table in tables):
                        raise Dropped
                    for commit in commits:
                        name = commit.binding and commit.binding.name
                        self._apply(commit)
            except SettingsError as error:
                raise SettingsError(f'Binding "{name}": {error}' if name else str(error)) from None
            except DestinationError:
                if self._lost_a_column():
                    raise Dropped from None
                raise
        for commit in commits:
            if commit.binding and commit.documents:
                counts = self.counts[self._parts[commit.binding.id].own.name]
                counts.update(document["_meta"]["op"] for document in commit.documents)
                counts["errored"] += sum(
                    len(doc["_meta"].get("erroredFields", ())) for doc in commit.documents
                )

    def purge(self, erasures: Mapping[ResourceId, Erasure]) -> int:
        """Erases private values, given by resource id, in one transaction. Returns how many there were."""
        with self._busy:
            with self._db.transaction():
                erased = purge_metadata(self._parts_of(TABLES_ID).tables, erasures)
                for resource_id, erasure in erasures.items():
                    erased += purge_records(self._parts_of(resource_id).tables, erasure)
            tables = [table for id in (*erasures, TABLES_ID) for table in self._parts_of(id).tables.values()]
            placeholders = {table.sql: table.placeholder_key() for table in tables if table.present}
            self._db.compact(placeholders | {book(self._db, name): {} for name in ("catalog", "ledger")})
        return erased

    def close(self) -> None:
        with self._busy:  # An interrupted run can leave a write going on in its thread.
            self._db.close()

    def _apply(self, commit: Commit) -> None:
        if binding := commit.binding:
            # Each commit has a time of its own, so that versions never tie.
            self._time = max(self._clock(), self._time + 1e-5)
            now = timestamp(self._time)
            if commit.schema or (binding.id.kind.is_metadata and binding.id not in self._replicas):
                replica = self._replicas[binding.id] = Replica(
                    self._db, self._parts_of(binding.id), self._layout
                )
                replica.declare(
                    binding,
                    commit.schema,
                    (commit.schema and commit.schema.base_name)
                    or self.base_names.get(binding.id.base_id, ""),
                    now,
                )
            if commit.documents:
                self._replicas[binding.id].write(commit.documents, now)
        self._books.apply(commit.change)

    def _parts_of(self, resource_id: ResourceId) -> Parts:
        if resource_id not in self._parts:
            self._parts[resource_id] = Parts(self._db, self._capture, resource_id, self._ours)
        return self._parts[resource_id]

    def _lost_a_column(self) -> bool:
        try:
            with self._db.transaction(read_only=True):
                ours = [table for table in owned_tables(self._db) if table.capture == self._capture]
                return any(table.is_there() and table.lost_columns() for table in ours)
        except DestinationError:
            return False
