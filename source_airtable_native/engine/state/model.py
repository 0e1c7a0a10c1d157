"""What a capture remembers of each binding. Times are in seconds, by the host's clock unless noted.

A binding's entry has several parts, each with one writer. They are stored side by side, in one object.
"""

from dataclasses import dataclass, field
from typing import Any

import pydantic
from pydantic import BaseModel, ConfigDict

from ...airtable.responses import Json
from ...errors import ConnectorError
from ..pins import Pins
from ..read_mode import ReadMode, ScanReason


def _stored_as(key: str, default: Any) -> Any:
    return pydantic.Field(default=default, validation_alias=key, serialization_alias=key)


class Identity(BaseModel):
    """Which binding this is, and which destination its ledger describes. The capture writes it."""

    model_config = ConfigDict(validate_by_name=True)

    name: str = ""
    """The binding's name, which is hereby pinned to the resource id that the entry is stored under."""
    number: int | None = None
    """The `binding` of its documents. None while it is not part of the capture."""
    discovered: bool = False
    """Whether discovery added it, rather than a listed binding."""
    target: str = ""
    """The collection that it was last captured into."""
    generation: str = _stored_as("destination", "")
    """Changes when the target loses its contents."""
    backfill: str = ""
    """Changes when the same destination wants every record again."""


class FieldMemory(BaseModel):
    """What the names in the settings have meant, and which fields are private. Choosing fields writes it."""

    pins: Pins = {}
    excluded: list[str] = []
    """The ids of the table's excluded fields."""
    withheld: list[str] = []
    """The ids of the fields that are withheld because they are derived from a private one."""
    kept: list[str] = []
    """The ids of the derived fields that `keep_derived_fields` lets through."""
    purged: list[str] = []
    """The ids of the fields that a purge has erased, until the table's fields are next chosen."""
    hashed: dict[str, float] = {}
    """When hashing began, by field id. What was stored earlier is in clear."""


class Sent(BaseModel):
    """What the destination has been sent, besides the digests. The ledger writes it."""

    epoch: int = 0
    """Salts the digests, so that raising it sends every record again."""
    names: list[str] = _stored_as("sent_names", [])
    """Every field name that a document has held. Those that no field has now are sent as null."""
    comment_count: bool = _stored_as("sent_comment_count", False)
    """Whether a document has held `commentCount`."""
    deleted_at: float | None = None
    """Airtable's time at the last tombstone. An older record that is not in the ledger may be returning."""

    @property
    def salt(self) -> bytes:
        """What makes this epoch's digests differ from the others'."""
        return b"%d" % self.epoch


class Scan(BaseModel):
    """A scan that has begun and must be finished."""

    patches: bool = True
    """Whether a change to computed cells alone is sent."""
    checks: bool = False
    """Whether the destination compares the unchanged records with what it holds."""
    slices: int = 0
    """Into how many equal ranges of ids it is cut, once that is decided."""
    done: list[int] = []
    """The slices that are read, and whose absent records are dealt with."""
    departed: int = 0
    """How many records it has found gone, if deletes are not captured."""


class ReadProgress(BaseModel):
    """How the table is read, and how far that has come. The reader writes it."""

    mode: ReadMode | None = None
    why: str = ""
    """The reason for the mode."""
    fingerprint: str = ""
    """A hash of the fields and settings that the last scan began with."""
    choices: str = ""
    """A hash of each select choice that records may have been sent with."""
    cursor: float | None = None
    """Airtable's time at the start of the last scan or poll."""
    scan: Scan | None = None
    scanned_at: float | None = None
    """When the last scan began."""
    checked_at: float | None = None
    """When the last scan began that loaded or checked every row of the destination."""
    departed: int = 0
    """How many records of the ledger the last scan found gone, if deletes are not captured."""
    pages: int = 0
    """The calls that the last scan cost, or that a whole listing does."""
    least_pages: int = 0
    """The calls for a worthwhile part of a listing of comments."""
    listed_until: str = ""
    """The last record whose comments the whole listing that is under way has read."""
    listed_at: float | None = None
    """When the last whole listing of comments ended."""
    records: int | None = None
    """How many records the table had at `counted_at`."""
    counted_at: float | None = None
    """When the last sync began that brought the table's deletes too."""
    settings: str = ""
    """A hash of the settings that the last scan began with."""
    files_url: str = ""
    """A hash of the place that the last scan had its attachments copied to."""
    schema_read_at: float = 0
    schema_read_for: str = ""
    """When a single run last read its schema, and a hash of that run's settings."""
    reads_clock: bool = False
    """Whether a captured field changes as time passes."""
    whole_polls: int = 0
    """How many polls in a row have returned the whole table, and no change."""
    scan_is_deferred: bool = False
    """Whether the budget kept the last sync from a scan that was due, or from a whole listing."""
    linked: list[str] = []
    """The records to fetch at the next sync, as when one that they link to has changed."""
    scan_request: ScanReason | None = pydantic.Field(default=None, exclude=True)
    """Why a scan has been asked for in this run."""

    @property
    def waits_for_scan(self) -> bool:
        """Whether a scan is deferred that would bring changes. With the feed, most are only a safeguard."""
        is_safeguard = self.mode is ReadMode.FEED and self.fingerprint and not (self.scan or self.reads_clock)
        return self.scan_is_deferred and not is_safeguard

    def request_scan(self, reason: ScanReason) -> None:
        """Asks for a scan at the next sync. The request outlasts a restart, although its reason does not."""
        self.scan_request = reason
        self.fingerprint = ""


class Position(BaseModel):
    """A place in a base's change feed."""

    hook: str
    """The webhook's id."""
    next: int
    """The number of the first payload that is not accounted for."""
    at: float
    """Airtable's time when that payload did not yet exist."""
    transaction: int = 0
    """The number of the last payload's transaction, more parts of which may follow."""


class FeedProgress(BaseModel):
    """How much of the change feed the table has acted on. `Rechecks` writes it."""

    position: Position | None = None
    owes_look_back: bool = _stored_as("poll_owed", False)
    """Whether a scan may have missed an edit from just before the position, which has no payload."""
    recheck_next: list[str] = _stored_as("again", [])
    """The records to fetch once more, at the next sync."""
    recheck_later: dict[str, float] = _stored_as("recent", {})
    """The records that were read just after their change, each with Airtable's time for a second fetch."""

    @property
    def recheck_ids(self) -> set[str]:
        """The records that are to be fetched again, whenever that is."""
        return {*self.recheck_next, *self.recheck_later}


class CellProgress(BaseModel):
    """What decides whether the table's cells are taken from payloads. `FeedCells` writes it.

    Its times are Airtable's.
    """

    read_until: float = 0
    """When records were last scanned, polled or fetched. An earlier payload may be older than they were."""
    recently_taken: dict[str, float] = {}
    """The records that were taken from a payload, each with the time until which a read may lag behind it."""
    took_cells: bool = False
    """Whether any record has been taken from a payload since the last scan."""
    empty_fields: list[str] = []
    """The ids of the fields that were empty in the last scan, and in every record since."""
    disputed: dict[str, list[tuple[str, str]]] = {}
    """The kinds of cell in which a fetch has differed from a payload, by record id. The record may have
    changed in between, which only the next payloads will show."""
    unexplained: dict[str, bool] = {}
    """The records that a read has found changed before any payload said so, and whether by an edit."""
    checks_owed: int = 0
    """How many changed records are still to be fetched and compared, although their kinds are trusted."""
    why_fetched: str = "no change has been compared with its payload yet"
    """Why its changed records are fetched for now. It is empty while they are taken from payloads."""
    obstacle: str = ""
    """Why they are fetched whatever is trusted."""


class Health(BaseModel):
    """How the binding's syncs have gone, and when the next is. Its job writes it."""

    added_at: float | None = None
    """When it first waited for its first sync."""
    synced_at: float | None = None
    """When the last successful sync ended."""
    tried_at: float | None = None
    """When the last sync ended, successful or not."""
    sync_cost: float = 0
    """The calls of a recent sync on average, apart from scans."""
    interval: float = 0
    """The seconds between its syncs while the budget slows nothing."""
    next_read_at: float | None = None
    """When it is next read. It is None if only a scheduler of single runs decides that."""
    is_deferred: bool = False
    """Whether that is later than usual, because of the budget."""
    next_scan_at: float | None = None
    """When it gets a deferred scan, if some of its changes arrive only with that."""
    overdue: str = ""
    """Why it counts as failing although no sync has failed: it has been deferred for too long."""
    problem: str = _stored_as("waiting", "")
    """Why the last sync failed."""
    problem_is_temporary: bool = False
    failing_since: float | None = None
    """When the first of its present failures happened."""
    failure_cost: int = 0
    """The calls of the last of them, apart from scans."""

    def note_failure(self, error: ConnectorError, calls: int, now: float) -> None:
        """Notes a failed sync, and what it has cost."""
        self.tried_at = now
        self.problem = str(error)
        self.problem_is_temporary = error.temporary
        self.failing_since = min(self.failing_since or now, now)
        self.failure_cost = calls

    def clear_failure(self) -> None:
        """Notes that it works again."""
        self.problem = ""
        self.problem_is_temporary = False
        self.failing_since = None
        self.failure_cost = 0

    @property
    def last_try(self) -> float | None:
        """When the last sync ended. Earlier releases stored that only for a successful one."""
        return self.tried_at or self.synced_at

    @property
    def deferred_until(self) -> float | None:
        """When the changes arrive that the budget holds back, or None if it holds none back."""
        return self.next_read_at if self.is_deferred else self.next_scan_at

    @property
    def actual_interval(self) -> float:
        """The seconds from its last sync to the next, if that is deferred, and otherwise the usual ones."""
        if self.is_deferred and self.next_read_at and self.last_try:
            return max(self.interval, round(self.next_read_at - self.last_try))
        return self.interval


_UNSET: Json = {"scan": {"finished": True}, "position": {"hook": "", "next": 0, "at": 0}}
"""How an entry's optional objects are stored while they are None.

Flow cannot fold two checkpoints in which a key is null and then an object, and each such pair costs it a
copy of the ledger in memory. So an object, once stored, always stays an object.
"""


@dataclass
class Entry:
    """One binding's state."""

    identity: Identity = field(default_factory=Identity)
    fields: FieldMemory = field(default_factory=FieldMemory)
    sent: Sent = field(default_factory=Sent)
    reading: ReadProgress = field(default_factory=ReadProgress)
    feed: FeedProgress = field(default_factory=FeedProgress)
    cells: CellProgress = field(default_factory=CellProgress)
    health: Health = field(default_factory=Health)
    digests: dict[str, str] = field(default_factory=dict)
    """The ledger: for each record id, short hashes of what the destination holds."""
    is_whole: bool = False
    """Whether `digests` is known to be the whole ledger. A warehouse's is only read when it is needed."""

    @property
    def size(self) -> int:
        """How many records the ledger holds. Until it is read, that is what the last scan left in it."""
        if self.is_whole or self.digests:
            return len(self.digests)
        return (self.reading.records or 0) + self.reading.departed

    @classmethod
    def load(cls, stored: Json, digests: dict[str, str]) -> "Entry":
        """Reads what `dump` gave."""
        values = {key: value for key, value in stored.items() if value != _UNSET.get(key)}
        return cls(
            identity=Identity.model_validate(values),
            fields=FieldMemory.model_validate(values),
            sent=Sent.model_validate(values),
            reading=ReadProgress.model_validate(values),
            feed=FeedProgress.model_validate(values),
            cells=CellProgress.model_validate(values),
            health=Health.model_validate(values),
            digests=digests,
        )

    def dump(self) -> Json:
        """The stored form, without the digests."""
        stored = dict(_UNSET)
        for part in (self.identity, self.fields, self.sent, self.reading, self.feed, self.cells, self.health):
            stored |= dump_model(part)
        return stored


def dump_model(model: BaseModel) -> Json:
    """A model's stored form, which leaves out its defaults."""
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True)
