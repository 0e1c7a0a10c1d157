"""Finds, during a scheduled scan, the rows that someone else has changed or deleted."""

from dataclasses import replace

from ...engine.state.commits import Commit
from .catalog import Catalog
from .dataset import Dataset
from .snapshot import Snapshot
from .spool import Spool


class RowChecks:
    """Reads a table once for each such scan."""

    def __init__(self, dataset: Dataset, spool: Spool) -> None:
        self._dataset = dataset
        self._spool = spool
        self._snapshots: dict[str, Snapshot] = {}
        self._written: dict[str, set[str]] = {}

    def repairs(self, catalog: Catalog, commit: Commit) -> Commit:
        """A commit with those of the unchanged records whose rows are not right."""
        table = catalog.of(commit.change.resource_id)
        assert table is not None
        if table.resource_id not in self._snapshots:
            self._snapshots[table.resource_id] = Snapshot(table, self._dataset.rows(catalog, table))
            self._written[table.resource_id] = self._spool.ids(table.resource_id)
        digests = commit.unchanged_digests
        wrong_ids = digests.keys() - self._snapshots[table.resource_id].equal_ids(commit.unchanged)
        wrong_ids -= self._written[table.resource_id]
        damaged = [document for document in commit.unchanged if document["id"] in wrong_ids]
        change = replace(commit.change, digests={each["id"]: digests[each["id"]] for each in damaged})
        return Commit(change, commit.binding, damaged)

    def note_written(self, commit: Commit) -> None:
        """Notes records that have changed since their table was read, which do not count as damaged."""
        resource_id = str(commit.change.resource_id)
        if resource_id in self._snapshots:
            self._written[resource_id].update(commit.change.digests)

    def forget(self, resource_id: str) -> None:
        """Drops what it has read of a binding's table, when its scan has ended or its fields change."""
        self._snapshots.pop(resource_id, None)
        self._written.pop(resource_id, None)
