"""Works out which records a sync fetches for the feed, and which it must fetch a second time.

A payload can run ahead of the records. So a named record that did not show its change is fetched again at
the next interval, and one that was read within a minute of its change is fetched again after that minute.
"""

from heapq import nlargest

from ...airtable.api import READ_LAG
from ...airtable.formulas import PAGE_SIZE
from ..feed.pending import ChangedRecords, PendingChanges
from ..state.ledger import Ledger
from .projection import Projection

_LONGEST_BACKLOG = 100  # payloads


class Rechecks:
    """Follows one table's syncs from `collect` to `finish`, and stores its progress through the feed."""

    def __init__(self, pending: PendingChanges, ledger: Ledger) -> None:
        self.wanted: set[str] = set()
        """The records that this sync must read."""
        self._pending = pending
        self._ledger = ledger
        self._progress = ledger.entry.feed
        self._changed = ChangedRecords()
        self._position = pending.position
        self._now = 0.0
        self._digests_before: dict[str, str | None] = {}

    @property
    def has_gap(self) -> bool:
        """Whether the feed may have missed a change."""
        return self._changed.has_gap

    @property
    def recomputed(self) -> set[str]:
        """The records whose lookups the feed has just named, so that no link need be followed to them."""
        return self._changed.recomputed

    @property
    def is_idle(self) -> bool:
        """Whether the feed leaves the table nothing to read."""
        return self._pending.is_empty and not (self._progress.recheck_ids or self.owes_look_back)

    @property
    def feed_time(self) -> float:
        """Airtable's time up to which the collected changes are complete."""
        return self._position.at if self._position else 0

    @property
    def owes_look_back(self) -> bool:
        """Whether the edits from just before the last gap's scan are still to be polled."""
        return self._progress.owes_look_back

    async def collect(self, projection: Projection, clock_fields: frozenset[str]) -> ChangedRecords:
        """Takes the changes that are pending. The caller removes those that need no fetch, before `begin`."""
        relevant = {field.id for field in projection.columns.values()}
        if projection.resource.filtered:  # Any field can move a record into the filter, or out of it.
            relevant |= projection.field_ids
        self._changed = self._pending.changed_records(relevant, projection.through_links, clock_fields)
        self._position = self._pending.position
        if self._changed.times:
            await self._ledger.read_back()
        return self._changed

    def begin(self, now: float) -> None:
        """Works out the wanted records, at this time by Airtable's clock."""
        changed = self._changed
        self._now = now
        self._digests_before = {record_id: self._ledger.digests.get(record_id) for record_id in changed.times}
        named = (id for id in changed.times if id not in changed.destroyed or self._can_delete(id))
        due = (id for id, time in self._progress.recheck_later.items() if time <= now)
        self.wanted = {*named, *due, *self._progress.recheck_next}

    def note_scan(self) -> None:
        """Notes that a scan begins, which covers every payload so far."""
        self._progress.owes_look_back |= self._changed.has_gap
        self._progress.position = self._position
        self._progress.recheck_next = sorted(self.wanted)
        self._changed.has_gap = False

    def note_look_back(self) -> None:
        """Notes that the edits from just before the last scan have been read again."""
        self._progress.owes_look_back = False

    def pass_over(self) -> None:
        """Notes that the payloads so far have said nothing of the table."""
        self._progress.position = self._pending.position

    def abandon_backlog(self) -> None:
        """Drops the position of a failing table that is far behind, so that no restart reads its backlog."""
        stored = self._progress.position
        current = self._pending.position
        if stored and current and current.next - stored.next > _LONGEST_BACKLOG:
            self._progress.position = None

    def confirmed_gone(self, missing: set[str]) -> set[str]:
        """Those of the records that a fetch did not find which count as deleted.

        One that was not destroyed gets its second fetch first. On a filtered binding it has left the filter.
        """
        if self._ledger.binding.resource.filtered:
            return missing
        awaited = {id for id, time in self._progress.recheck_later.items() if time > self._now}
        awaited |= self._changed.times.keys()
        return {id for id in missing if id in self._changed.destroyed or id not in awaited}

    def finish(self) -> None:
        """Notes that the wanted records have been read, and which of them to fetch again."""
        progress = self._progress
        progress.recheck_next = sorted(filter(self._did_not_show_change, self._digests_before))
        named = self._changed.times
        # At most one call's worth, so that a bulk edit is not read twice.
        newest = nlargest(PAGE_SIZE, named.keys() - self._changed.destroyed, key=lambda id: (named[id], id))
        times = {id: time for id, time in progress.recheck_later.items() if id not in named}
        times |= {id: named[id] + READ_LAG for id in newest}
        progress.recheck_later = {id: time for id, time in times.items() if time > self._now}
        progress.position = self._position
        self._pending.clear()

    def _did_not_show_change(self, record_id: str) -> bool:
        if record_id in self._changed.destroyed:
            return self._can_delete(record_id)
        return self._ledger.digests.get(record_id) == self._digests_before[record_id]

    def _can_delete(self, record_id: str) -> bool:
        return record_id in self._ledger.digests and self._ledger.binding.resource.capture_deletes
