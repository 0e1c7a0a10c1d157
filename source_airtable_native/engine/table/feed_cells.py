"""Takes a table's changed records from their payloads where that is safe."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial

from ...airtable.api import READ_LAG
from ...airtable.attachments import in_records
from ...airtable.responses import Json
from ...settings.durations import HOUR
from ...settings.models import Resource
from ..feed.pending import ChangedRecords
from ..feed.trust import Trust
from ..feed.versions import Version
from ..state.created_time import created_time_of
from ..state.ledger import Ledger, Update
from .documents import had_errors, is_error
from .intake import Intake
from .payload_checks import PayloadChecks
from .payload_records import OTHER_TABLES, Cell, cells_of, kinds_of
from .projection import Projection

Announce = Callable[[dict[str, frozenset[str]], list[Json], dict[str, Update]], None]
"""Tells other tables of changes. It gets the changed fields by record id, the records and their updates."""

_CLOCK_ERROR = 1  # seconds. Airtable tells its time only to the second.


def why_always_fetched(resource: Resource, is_guarded: bool) -> str:
    """Why a binding can never take cells from payloads, or empty text if it can."""
    if is_guarded:
        return "its base has private fields, which a payload with cells would reveal"
    if resource.filtered or resource.cell_format == "string" or resource.record_metadata:
        return "only Airtable can work out its view, filter, cell_format or record_metadata"
    return ""


@dataclass
class _Taken:
    """What one round's payloads have settled without a call."""

    records: list[Json] = field(default_factory=list)
    """In the REST form."""
    size: int = 0
    deleted: set[str] = field(default_factory=set)
    changed_fields: dict[str, frozenset[str]] = field(default_factory=dict)
    """By record id, where the payloads are known to name everything that has changed."""


class FeedCells:
    """Sorts each round's records into those to take and those to fetch."""

    def __init__(self, ledger: Ledger, trust: Trust) -> None:
        self._ledger = ledger
        self._trust = trust
        self._progress = ledger.entry.cells
        self._rechecks = ledger.entry.feed
        self._fetched: set[str] | None = None
        """The records that were read up to `read_until`, or None if any may have been."""
        self._checks = PayloadChecks(ledger, trust)

    async def take(
        self,
        intake: Intake,
        changed: ChangedRecords,
        announce: Announce,
        *,
        clock_fields: frozenset[str],
        may_take: bool,
        feed_time: float,
    ) -> None:
        """Sends those of a round's changes that need no fetch, and then removes them from `changed`.

        `feed_time` is when the feed was read.
        """
        projection = intake.projection
        self._checks.begin_round(changed, projection, clock_fields, feed_time)
        self._learn_from_transactions(changed.transactions, projection, clock_fields)
        taken = self._choose(changed, projection, feed_time) if may_take else _Taken()
        changed.versions = {}
        self._progress.took_cells |= bool(taken.records)
        if feed_time > self._progress.read_until:
            self._fetched = set()
        intake = replace(intake, on_records=partial(announce, taken.changed_fields))
        await intake.take(taken.records, taken.size)
        await intake.delete(taken.deleted)
        self._settle(taken.deleted.union(record["id"] for record in taken.records), changed, feed_time)

    def note_obstacle(self, obstacle: str) -> None:
        """Notes why no payload can be taken, or with empty text that they can."""
        self._progress.obstacle = obstacle
        if obstacle:
            self._progress.empty_fields = []

    def note_fetch(self, record_ids: Collection[str] | None) -> None:
        """Notes that these records are about to be read, or with None that any may be."""
        if record_ids is None:
            self._fetched = None
        elif self._fetched is not None:
            self._fetched.update(record_ids)

    def note_scan(self, projection: Projection, *, is_routine: bool) -> None:
        """Notes that a scan begins. Only a routine one should find nothing that no payload has named."""
        self._progress.empty_fields = sorted(each.id for each in projection.read_fields)
        self._progress.took_cells &= is_routine

    def note_scan_end(self) -> None:
        """Notes that every row is now as a read has found it."""
        self._progress.took_cells = False

    def note_read(self, records: list[Json], updates: dict[str, Update], now: float) -> None:
        """Notes records that have come from the REST API, and their updates, which are not yet sent."""
        self._progress.read_until = now + _CLOCK_ERROR
        self._note_filled(records)
        self.note_overwritten(updates)
        self._checks.note_read(records, updates)

    def note_overwritten(self, record_ids: Collection[str]) -> None:
        """Has a record fetched again if its payload is so recent that this read may lag behind it."""
        for record_id in self._progress.recently_taken.keys() & record_ids:
            self._rechecks.recheck_later[record_id] = self._progress.recently_taken[record_id]

    def _settle(self, settled: set[str], changed: ChangedRecords, now: float) -> None:
        """Notes that these records are as their payloads show them, so that no fetch is owed for them."""
        times = self._progress.recently_taken | {
            id: changed.times.pop(id) + READ_LAG for id in sorted(settled)
        }
        self._progress.recently_taken = {id: time for id, time in times.items() if time > now}
        rechecks = self._rechecks
        rechecks.recheck_later = {
            id: time for id, time in rechecks.recheck_later.items() if id not in settled
        }
        rechecks.recheck_next = [id for id in rechecks.recheck_next if id not in settled]
        changed.destroyed -= settled
        if not self._trust.trusts(OTHER_TABLES):
            changed.recomputed -= settled

    def _choose(self, changed: ChangedRecords, projection: Projection, now: float) -> _Taken:
        progress = self._progress
        taken = _Taken(deleted={id for id in changed.destroyed if self._is_newest(id, changed.times[id])})
        known_empty = self._known_empty(projection, set().union(*changed.transactions))
        reasons = []
        for record_id, version in changed.versions.items():
            if record_id not in changed.times or record_id in changed.destroyed or not version.is_whole:
                continue
            cells = cells_of(version, projection.read_fields, known_empty)
            record = {
                "id": record_id,
                "createdTime": version.created_time or created_time_of(self._ledger.digests.get(record_id)),
                "fields": {cell.field.id: cell.value for cell in cells if cell.value is not None},
            }
            reasons.append(self._why_untrusted(cells))
            if reasons[-1] or not self._is_complete(record, version, projection, now):
                self._checks.expect(record_id, cells)
                continue
            taken.records.append(record)
            taken.size += version.size
            if self._trust.trusts(OTHER_TABLES) and not version.created_time:
                taken.changed_fields[record_id] = version.changed_ids
        if reasons:
            progress.why_fetched = next(filter(None, reasons), "")
        self._note_filled(taken.records)
        return taken

    def _why_untrusted(self, cells: list[Cell]) -> str:
        for cell in cells:
            alike = f"cells like those of {cell.field.name!r}"
            for kind in kinds_of(cell):
                if self._trust.has_failed(kind):
                    return f"{alike} have differed between a payload and a fetch"
                if not self._trust.trusts(kind):
                    return f"{alike} have not yet agreed with three fetches"
        return "a read has found a cell that no payload had named" if self._progress.checks_owed else ""

    def _is_complete(self, record: Json, version: Version, projection: Projection, now: float) -> bool:
        """Whether a record whose kinds are trusted holds all that a fetch would bring."""
        attachments = [each.attachment for each in in_records([record], projection.file_fields)]
        # Their links expire after two hours, and their sizes come some time after the upload.
        if attachments and (now - version.time > HOUR or any("size" not in each for each in attachments)):
            return False
        # A payload may show an error as an empty cell.
        has_errors = any(map(is_error, record["fields"].values()))
        if had_errors(self._ledger.digests.get(record["id"])) and not has_errors:
            return False
        return (
            bool(record["createdTime"])
            and self._is_newest(record["id"], version.time)
            and projection.field_ids.issuperset({*version.current, *version.unchanged})
            and not projection.has_unknown_choice([record])
        )

    def _is_newest(self, record_id: str, time: float) -> bool:
        """Whether a payload of this time is newer than every read of its record."""
        return time > self._progress.read_until or (
            self._fetched is not None and record_id not in self._fetched
        )

    def _known_empty(self, projection: Projection, changed_ids: set[str]) -> set[str]:
        """The fields that no record fills. A computed one may be filled silently if its inputs change."""
        empty = set(self._progress.empty_fields)
        unsteady = changed_ids | projection.field_ids.difference(each.id for each in projection.read_fields)
        return {
            each.id
            for each in projection.read_fields
            if each.id in empty and (not each.computed or (each.inputs and unsteady.isdisjoint(each.inputs)))
        }

    def _note_filled(self, records: list[Json]) -> None:
        if empty := self._progress.empty_fields:
            filled = set().union(*(record["fields"] for record in records))
            self._progress.empty_fields = [field_id for field_id in empty if field_id not in filled]

    def _learn_from_transactions(
        self, transactions: list[set[str]], projection: Projection, clock_fields: frozenset[str]
    ) -> None:
        changed_ids = set().union(*transactions)
        self._progress.empty_fields = [id for id in self._progress.empty_fields if id not in changed_ids]
        computed = {each.id for each in projection.read_fields if each.computed} if transactions else set()
        through_links = projection.through_links - clock_fields
        for field_ids in transactions:
            if field_ids <= computed and field_ids & through_links:
                self._trust.note_agreement([OTHER_TABLES])
