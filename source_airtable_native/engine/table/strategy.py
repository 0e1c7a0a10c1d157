"""Decides how a table is read, and what each sync does next. Nothing here does any I/O."""

from dataclasses import dataclass
from enum import Enum

from ...airtable.schema import Field
from ...settings.models import Resource
from ..read_mode import ReadMode, ScanReason


class Action(Enum):
    """One thing that a sync can do."""

    SCAN = "scan"
    RESUME = "resume"
    """Finishes the slices that an interrupted scan has left."""
    FETCH = "fetch"
    """Reads the records that the feed has named."""
    POLL = "poll"
    """Reads the records that were modified since the cursor."""
    DONE = "done"


@dataclass(frozen=True)
class Step:
    """An action, with its reason if it is a scan."""

    action: Action
    reason: ScanReason | None = None

    @property
    def is_scan(self) -> bool:
        """Whether it reads a whole table, or the rest of one."""
        return self.action in (Action.SCAN, Action.RESUME)

    def __str__(self) -> str:
        return f"{self.action.value}, because {self.reason.value}" if self.reason else self.action.value


@dataclass(frozen=True)
class Facts:
    """All that the next step depends on."""

    mode: ReadMode
    taken: frozenset[Action] = frozenset()
    """What this sync has done so far."""
    scan_request: ScanReason | None = None
    """Set when nothing but a new scan can bring the destination in line."""
    has_unfinished_scan: bool = False
    has_finished_slices: bool = False
    schedule_is_due: bool = False
    affords_scan: bool = True
    """Whether the budget has room for a scan. Without one, the sync reads only changes."""
    has_feed_gap: bool = False
    feed_is_current: bool = False
    """Whether this sync has read the feed's payloads. It is false during an outage of the feed."""
    scan_beats_fetch: bool = False
    """Whether a scan costs no more calls than fetching the records that the feed has named."""
    owes_look_back: bool = False
    """Whether edits from just before the last scan, which have no payload, are now due to be polled."""


def next_step(facts: Facts) -> Step:
    """What a sync does next. It is asked again after each step, until it says DONE."""
    if Action.SCAN in facts.taken:
        return Step(Action.DONE)
    request = facts.scan_request or (ScanReason.FEED_GAP if facts.has_feed_gap else None)
    if request and (facts.affords_scan or not request.can_wait):
        return Step(Action.SCAN, request)
    if facts.has_finished_slices and facts.affords_scan:
        return Step(Action.RESUME)
    reason = _routine_scan_reason(facts)
    if reason and (facts.affords_scan or not reason.can_wait):
        return Step(Action.SCAN, request or reason)
    if facts.feed_is_current and Action.FETCH not in facts.taken:
        return Step(Action.FETCH)
    # A poll also catches up with what changed in the slices that a resumed scan had finished earlier.
    needs_poll = facts.owes_look_back or facts.has_feed_gap or not facts.feed_is_current
    if needs_poll and Action.POLL not in facts.taken:
        return Step(Action.POLL)
    return Step(Action.DONE)


def _routine_scan_reason(facts: Facts) -> ScanReason | None:
    if facts.taken - {Action.RESUME}:
        return None  # The sync has already chosen to read only changes.
    if facts.mode is ReadMode.FULL_REFRESH:
        return None if facts.taken else ScanReason.FULL_REFRESH
    if facts.scan_beats_fetch:
        return ScanReason.MANY_CHANGES
    if facts.has_unfinished_scan:
        return ScanReason.UNFINISHED
    return ScanReason.SCHEDULE if facts.schedule_is_due else None


@dataclass(frozen=True)
class ModeChoice:
    """A table's read mode, and the reason for it."""

    mode: ReadMode
    why: str


@dataclass(frozen=True)
class CursorField:
    """The table's Last modified time field, if it has one that moves with every edit."""

    id: str | None
    why: str
    """Why it is usable, or why there is none."""


def choose_mode(resource: Resource, cursor_field: CursorField, has_feed: bool) -> ModeChoice:
    """How a table is normally read. `has_feed` says whether its base has a webhook, working now or not."""
    if resource.always_scanned:
        return ModeChoice(ReadMode.FULL_REFRESH, "its sync_mode, sort or max_records asks for that")
    if has_feed:
        return ModeChoice(ReadMode.FEED, "the base's webhook names what changed")
    if cursor_field.id:
        return ModeChoice(ReadMode.POLL, cursor_field.why)
    if resource.sync_mode == "incremental":
        return ModeChoice(ReadMode.POLL, "its sync_mode is incremental")
    return ModeChoice(ReadMode.FULL_REFRESH, cursor_field.why)


def find_cursor_field(fields: list[Field]) -> CursorField:
    """The first field that a poll can rely on."""
    why = "it has no Last modified time field"
    label = "its Last modified time field"
    for candidate in (field for field in fields if field.type == "lastModifiedTime"):
        if candidate.options.get("referencedFieldIds"):
            why = f"{label} watches only some fields"
        elif candidate.result_type == "date":
            why = f"{label} holds the date but not the time"
        elif candidate.result_type != "dateTime" or candidate.broken:
            why = f"{label} is not valid"
        else:
            return CursorField(candidate.id, f"{label} shows what changed")
    return CursorField(None, why)
