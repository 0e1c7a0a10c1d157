"""What a capture remembers between runs, and the merge patches that store it."""

from typing import Any

from pydantic import BaseModel

from ..airtable.responses import Json
from ..errors import SettingsError
from ..settings.resource_id import ResourceId
from .read_mode import ReadMode

ROOT = "airtable"
"""Everything is kept under this key. What stands beside it was written by another connector."""

VERSION = 1

_UNSET: Json = {"scan": {"finished": True}, "position": {"hook": "", "next": 0, "at": 0}}
"""How an entry's optional objects are stored while they are None.

Flow cannot fold two checkpoints in which a key is null and then an object, and each such pair costs it a
copy of the ledger in memory. So an object, once stored, always stays an object.
"""


class Scan(BaseModel):
    """A scan that has begun and must be finished."""

    patches: bool = True
    """Whether a change to computed cells alone is sent."""
    slices: int = 0
    """Into how many equal ranges of ids it is cut, once that is decided."""
    done: list[int] = []
    """The slices that are read, and whose absences are settled."""
    departed: int = 0


class Position(BaseModel):
    """A place in a base's change feed."""

    hook: str
    next: int
    """The number of the first payload that is not accounted for."""
    at: float
    """Airtable's time when that payload did not yet exist."""


class Entry(BaseModel):
    """One binding's state, apart from its ledger. Times are the host's, in seconds, unless noted."""

    name: str = ""
    """The binding's name, which is hereby pinned to the resource id that the entry is stored under."""
    number: int | None = None
    """The `binding` of its documents. None while it is not part of the capture."""
    discovered: bool = False
    """Whether discovery added it, rather than a listed binding."""
    target: str = ""
    """The collection it was last captured into."""
    destination: str = ""
    """The identity of the destination that the ledger describes."""
    backfill: str = ""
    """Flow's state key. A new one asks for everything again."""
    epoch: int = 0
    """Salts the digests, so that raising it sends every record again."""
    sent_names: list[str] = []
    """Every field name that a document has held. Those that no field has now are sent as null."""
    sent_comment_count: bool = False
    pins: dict[str, list[str]] = {}
    """The ids that the names in its settings have meant."""
    excluded: list[str] = []
    """The ids of the table's excluded fields."""
    withheld: list[str] = []
    """The ids of the fields that are withheld because they are derived from a private one."""
    kept: list[str] = []
    """The ids of the derived fields that `keep_derived_fields` lets through."""
    purged: list[str] = []
    """The ids of the fields that a purge has erased, until the table's fields are next worked out."""
    hashed: dict[str, float] = {}
    """When hashing began, by field id. What was stored earlier is in clear."""
    pages: int = 0
    """What a listing last cost."""
    deleted_at: float | None = None
    """Airtable's time at the last tombstone. An older record that is not in the ledger may be returning."""
    fingerprint: str = ""
    """Of the fields and settings that the last scan began with."""
    choices: str = ""
    """Digests of the select choices that records may have been sent with."""
    departed: int = 0
    """Records in the ledger that the last scan found gone, and whose deletes are not captured."""
    cursor: float | None = None
    """Airtable's time at the start of the last scan or poll."""
    scan: Scan | None = None
    scanned_at: float | None = None
    """When the last scan began."""
    synced_at: float | None = None
    """When the last successful sync ended."""
    mode: ReadMode | None = None
    why: str = ""
    interval: float = 0
    position: Position | None = None
    poll_owed: bool = False
    """An edit from just before the position has no payload, and may have been hidden from the scan."""
    again: list[str] = []
    """Records that the feed named and that are to be fetched once more."""
    recent: dict[str, float] = {}
    """Records that were read just after the feed named them, and Airtable's time for a second look."""
    waiting: str = ""
    """Why the last sync failed."""

    @property
    def salt(self) -> bytes:
        return b"%d" % self.epoch


class FeedState(BaseModel):
    hook: str = ""
    """The id of the base's webhook."""
    refusal: str = ""
    """Why there is none."""
    checked_at: float | None = None
    """Airtable's time when the base's webhooks were last listed."""


class Common(BaseModel):
    """What belongs to the capture as a whole."""

    anchor: float | None = None
    """Intervals count from here, so that the tables of a base come due together and share reads."""
    feeds: dict[str, FeedState] = {}
    """By base id."""
    pins: dict[str, list[str]] = {}
    """The ids that the names in `bases` have meant."""
    catalog: str = ""
    """The path of the file that chose what the commands capture, if one did."""
    disabled: dict[str, str] = {}
    """The resource id that each disabled binding's name meant. Its table must stay out after a rename."""
    other_pins: dict[str, dict[str, list[str]]] = {}
    """Those of bindings that have no entry, because they are disabled or belong to another shard."""
    stretch: float = 1
    """How many times longer the unset intervals are, to fit the budget."""
    forecast: int = 0
    """Calls a month, as last logged."""
    calls: dict[str, int] = {}
    """Those made in the current month, under its name."""
    stopped: str = ""
    """Why the last run failed as a whole."""


class State:
    def __init__(self, stored: Json | None) -> None:
        """Takes over `stored`, whose ledgers are too large to copy."""
        self._foreign = stored or {}
        ours = self._foreign.pop(ROOT, {})
        try:
            if (version := ours.get("version", VERSION)) != VERSION:
                raise SettingsError(
                    f"The state has format {version}, and this release reads format {VERSION}. "
                    "Upgrade source-airtable-native."
                )
            self._stored: Json = {"common": ours.get("common", {}), "bindings": {}}
            self.common = Common.model_validate(self._stored["common"])
            self.entries: dict[ResourceId, Entry] = {}
            self.ledgers: dict[ResourceId, dict[str, str]] = {}
            for text, entry in ours.get("bindings", {}).items():
                resource_id = ResourceId.parse(text)
                self.ledgers[resource_id] = entry.get("ledger", {})
                values = {key: value for key, value in entry.items() if value != _UNSET.get(key)}
                self.entries[resource_id] = Entry.model_validate(values)
                self._stored["bindings"][str(resource_id)] = {k: v for k, v in entry.items() if k != "ledger"}
            self.size = sum(len(ledger.keys()) for ledger in self.ledgers.values())
        except (ValueError, AttributeError):
            raise SettingsError(
                "The stored state is damaged. Restore it from a backup, or remove it to capture "
                "everything again."
            ) from None

    def whole(self) -> Json:
        """What the patches so far add up to."""
        bindings = {
            id: {**entry, "ledger": self.ledgers[ResourceId.parse(id)]}
            for id, entry in self._stored["bindings"].items()
        }
        return {
            ROOT: {"version": VERSION, "common": self._stored["common"], "bindings": bindings},
            **self._foreign,
        }

    def pins(self) -> dict[str, ResourceId]:
        """The resource id that each binding's name last meant."""
        entries = sorted(self.entries.items(), key=lambda item: item[1].number is not None)
        return {entry.name: resource_id for resource_id, entry in entries} | {
            name: ResourceId.parse(text) for name, text in self.common.disabled.items()
        }

    def pins_of(self, resource_id: ResourceId) -> dict[str, list[str]]:
        entry = self.entries.get(resource_id)
        return entry.pins if entry else self.common.other_pins.setdefault(str(resource_id), {})

    def patch(self, resource_id: ResourceId | None = None, **ledger: dict[str, str | None]) -> Json:
        """A merge patch of what changed since the last one, in the common part and in one binding."""
        ours: Json = {}
        if common := _record(
            self._stored, "common", self.common.model_dump(mode="json", exclude_defaults=True)
        ):
            ours["common"] = common
        if resource_id:
            values = _UNSET | self.entries[resource_id].model_dump(mode="json", exclude_defaults=True)
            if entry := _record(self._stored["bindings"], str(resource_id), values) | ledger:
                ours["bindings"] = {str(resource_id): entry}
        return {ROOT: {"version": VERSION, **ours}} if ours else {}

    def forget(self, resource_id: ResourceId) -> Json:
        """Drops a binding's entry and ledger, and returns the patch for that."""
        self.size -= len(self.ledgers.pop(resource_id))
        if pins := self.entries[resource_id].pins:
            self.common.other_pins[str(resource_id)] = pins
        del self.entries[resource_id], self._stored["bindings"][str(resource_id)]
        return {ROOT: {**self.patch().get(ROOT, {}), "bindings": {str(resource_id): None}}}


def merge(target: Json, patch: Json) -> None:
    """Applies a merge patch (RFC 7396) in place."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            merge(target[key], value)
        else:
            target[key] = value


def in_doubt(patch: Json) -> Json:
    """The patch to store before sending documents that may or may not arrive.

    It spoils their digests, so that the next read of these records sends them whatever they then hold.
    """
    bindings = {
        resource_id: {
            "ledger": dict.fromkeys(entry.get("ledger") or (), "?"),
            **{key: entry[key] for key in ("sent_names", "sent_comment_count", "deleted_at") if key in entry},
        }
        for resource_id, entry in patch[ROOT]["bindings"].items()
    }
    return {ROOT: {"bindings": bindings}}


def _record(stored: Json, key: str, values: Json) -> Json:
    """Notes the values as stored, and returns how they differ from those before."""
    before = stored.get(key, {})
    stored[key] = values
    return _difference(before, values)


def _difference(old: Json, new: Json) -> Json:
    """The merge patch from `old` to `new`. An object that `new` lacks is emptied, and never set to null."""
    patch: dict[str, Any] = {}
    for key in old | new:
        before = old.get(key)
        after = new.get(key)
        if before == after:
            continue
        if not isinstance(before, dict):
            patch[key] = after
        elif nested := _difference(before, after or {}):
            patch[key] = nested
    return patch
