"""Holds one table's payloads against its real reads, and gives or withdraws the trust in kinds of cell."""

import logging

from ...airtable.responses import Json
from ..feed.pending import ChangedRecords
from ..feed.trust import Kind, Trust
from ..state.ledger import IN_DOUBT, Ledger, Update
from .documents import was_edited
from .payload_records import OTHER_TABLES, Cell, judge, type_label
from .projection import Projection

log = logging.getLogger(__name__)

_CHECKS = 3
_MOST_SUSPECTS = 100


class PayloadChecks:
    """Counts an agreement at once. A difference waits for the next payloads, which may explain it."""

    def __init__(self, ledger: Ledger, trust: Trust) -> None:
        self._ledger = ledger
        self._trust = trust
        self._progress = ledger.entry.cells
        self._named: set[str] = set()
        self._expected: dict[str, list[Cell]] = {}
        self._clock_fields: frozenset[str] = frozenset()

    def begin_round(
        self, changed: ChangedRecords, projection: Projection, clock_fields: frozenset[str], feed_time: float
    ) -> None:
        """Drops the differences that this round's payloads explain, and acts on the others."""
        progress = self._progress
        self._named = set(changed.times)
        self._expected = {}
        self._clock_fields = clock_fields
        for suspects in (progress.disputed, progress.unexplained):
            for record_id in [id for id in suspects if changed.has_gap or id in self._named]:
                del suspects[record_id]
        if feed_time <= progress.read_until:
            return  # A payload that explains them may be still to come.
        for record_id in sorted(progress.disputed.keys() - self._ledger.entry.feed.recheck_ids):
            kinds = [Kind(*each) for each in progress.disputed.pop(record_id)]
            log.debug("%s: a payload has differed from a fetch in %s.", self._ledger.binding.name, kinds)
            self._trust.note_disagreement(kinds)
        if any(progress.unexplained.values()):
            self._trust.start_over({type_label(field) for field in projection.read_fields})
            progress.why_fetched = "a read has found an edit that no payload had shown"
        elif progress.unexplained:
            progress.checks_owed = _CHECKS
            self._trust.start_over({OTHER_TABLES.field_type} if projection.through_links else ())
        progress.unexplained = {}

    def expect(self, record_id: str, cells: list[Cell]) -> None:
        """Notes what a payload says of a record that is going to be fetched."""
        self._expected[record_id] = cells

    def note_read(self, records: list[Json], updates: dict[str, Update]) -> None:
        """Notes records that have come from the REST API, and their updates, which are not yet sent."""
        progress = self._progress
        for record_id in progress.disputed.keys() & updates.keys():
            del progress.disputed[record_id]  # The earlier read has lagged behind the payload.
        if progress.took_cells:
            for record_id in sorted(updates.keys() - self._named - self._ledger.entry.feed.recheck_ids):
                self._note_unexplained(record_id, updates[record_id][1])
        for record in records if self._expected else ():
            if cells := self._expected.pop(record["id"], None):
                self._compare(cells, record)

    def _compare(self, cells: list[Cell], record: Json) -> None:
        progress = self._progress
        verdict = judge(cells, record["fields"], self._clock_fields)
        self._trust.note_agreement(verdict.agreed)
        progress.checks_owed = max(0, progress.checks_owed - 1)
        if verdict.disagreed and len(progress.disputed) < _MOST_SUSPECTS:
            progress.disputed[record["id"]] = [
                (kind.field_type, kind.shape) for kind in sorted(verdict.disagreed)
            ]

    def _note_unexplained(self, record_id: str, value: str) -> None:
        unexplained = self._progress.unexplained
        sent = self._ledger.digests.get(record_id, IN_DOUBT)
        is_edited = was_edited(sent, value)
        # A formula with the clock changes in every record, and must not crowd out the edited ones.
        if not sent.startswith(IN_DOUBT) and len(unexplained) < _MOST_SUSPECTS * (2 if is_edited else 1):
            unexplained[record_id] = is_edited
