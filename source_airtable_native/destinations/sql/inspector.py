"""Compares the records that `verify` reads with a database, which a `sync` may be writing.

It never writes.
"""

from ...engine.state.commits import Commit, TableSchema
from ...engine.state.state import State
from ...settings.resource_id import ResourceId
from ..tabular.column_sources import column_sources, row_id
from ..tabular.findings import Differences, Findings, row_ids, unsynced_keys
from .bookkeeping import Bookkeeping, choose_capture
from .capture_tables import CaptureTables
from .comparison import compare_rows, foreign_row_ids
from .database import Database
from .formats import require_current_format
from .losses import look_for_tables
from .rows import RowMaker


class Inspector:
    """Each method blocks, and takes a short transaction of its own, so that it holds no one up."""

    def __init__(self, database: Database, capture: str) -> None:
        self.findings: dict[ResourceId, Findings] = {}
        self._database = database
        self._capture = capture
        self._bookkeeping = Bookkeeping(database, capture)
        self._schemas: dict[ResourceId, TableSchema] = {}
        with database.transaction(read_only=True):
            require_current_format(database)
            choose_capture(database, capture)
            self._layout = self._bookkeeping.layout()
        self.reload()

    def load_state(self) -> State:
        """The capture's state, with its ledgers."""
        with self._database.transaction(read_only=True):
            return self._bookkeeping.load(with_ledgers=True)

    def reload(self) -> None:
        """Looks again at which tables and columns there are."""
        with self._database.transaction(read_only=True):
            self._tables = CaptureTables(self._database, self._capture)
            lost_columns = look_for_tables(self._database, self._tables.loaded)
        for table in self._tables.loaded:
            lost = lost_columns[table.identity]
            table.columns = {slot: column for slot, column in table.columns.items() if column not in lost}

    def table_name(self, resource_id: ResourceId) -> str | None:
        """The name of a binding's own table, if it has one."""
        own = self._tables.own(resource_id)
        return own.name if own else None

    def inspect(self, commit: Commit) -> set[str]:
        """Adds a commit's documents to the findings. Returns the ledger keys of those that need writing."""
        assert commit.binding is not None
        resource_id = commit.binding.id
        if commit.schema:
            self._schemas[resource_id] = commit.schema
        if not commit.documents:
            return set()
        ids = row_ids(commit)
        found, unsynced = self._compare(resource_id, commit)
        if (found.missing | found.different) - {ids[key] for key in unsynced}:
            self.reload()  # A running `sync` may have added or retyped a column.
            found, unsynced = self._compare(resource_id, commit)
        return self.findings.setdefault(resource_id, Findings()).add(commit, found, unsynced)

    def is_right(self, commit: Commit) -> bool:
        """Whether the rows equal a commit's documents, which have just been written."""
        assert commit.binding is not None
        self.reload()
        found, _ = self._compare(commit.binding.id, commit)
        return not (found.missing or found.different)

    def foreign_row_ids(self, resource_id: ResourceId) -> set[str]:
        """The ids of the rows that may belong to no record."""
        if not self._tables.own(resource_id):
            return set()
        with self._database.transaction(read_only=True):
            return foreign_row_ids(self._tables.of(resource_id))

    def _compare(self, resource_id: ResourceId, commit: Commit) -> tuple[Differences, set[str]]:
        """How the rows differ, and the keys whose digests differ, both as of one moment."""
        documents = [document for document in commit.documents if document["_meta"]["op"] != "d"]
        found = Differences(missing={row_id(resource_id, document) for document in documents})
        with self._database.transaction(read_only=True):
            stored = self._bookkeeping.digests(resource_id, list(commit.change.digests))
            if documents and self._tables.own(resource_id):
                tables = self._tables.of(resource_id)
                sources = {
                    each.slot: each for each in column_sources(resource_id, self._schemas.get(resource_id))
                }
                maker = RowMaker(tables, sources, self._layout.child_tables)
                found = compare_rows(tables, sources, list(map(maker.rows_of, documents)))
        return found, unsynced_keys(commit, stored)
