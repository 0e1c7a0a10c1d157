"""A call and its reply, and the switches that change how the sandbox answers."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]

ALL_SCOPES = (
    "data.records:read",
    "data.records:write",
    "schema.bases:read",
    "schema.bases:write",
    "webhook:manage",
    "data.recordComments:read",
)


@dataclass
class Switches:
    """Limits, latency, and a switch for each fact about Airtable that nobody has confirmed."""

    latency: float = 0.0
    """Seconds for a call, `queue_time` included."""
    queue_time: float = 0.0
    """The part of a call that a base works through one at a time."""
    rate_limits: bool = True
    other_client_rate: int = 0
    """Requests a second that someone else spends in each base."""
    monthly_cap_reached: bool = False
    """Every workspace has used up its cap."""
    names_workspaces: bool = True
    """Off, asking for one base is refused, as it once was below the Enterprise plan."""
    offset_lifetime: float = 300.0
    shuffled: bool = False
    """Unsorted pages come in random order, not by id."""
    page_cap: int = 100
    """Pages are cut short at this many records."""
    skip_rate: float = 0.0
    """The share of records that a walk leaves out, unless it asks for them by id."""
    blank_modified_times: bool = False
    """A record that was never edited has no modified time."""
    visibility_delay: float = 0.0
    """Seconds until reads show an edit or a new record. Its payload is there at once."""
    computed_in_payloads: bool = True
    computed_by_system: bool = False
    """What an edit recomputes in other tables comes in a payload of its own, whose source is `system`."""
    ignores_time_filter: bool = False
    """A filter on the modified time matches every record."""
    silent_option_changes: bool = False
    """Editing a formula or a choice yields no payload."""
    other_tables_in_payloads: bool = True
    """Off, what an edit recomputes in other tables yields no payload."""
    split_payloads: bool = False
    """One action comes in several payloads, with a record's computed cells apart from its others."""
    stale_unchanged: bool = False
    """The `unchanged` of such a piece is from before the action."""
    ignores_includes: bool = False
    """No payload has `unchanged`, whatever its webhook asks for."""
    left_out_of_unchanged: tuple[str, ...] = ()
    """The field types that `unchanged` never holds."""
    empty_cells_are_null: bool = False
    """A created record and `unchanged` hold their empty cells too."""
    unchecked_is_false: bool = False
    rich_text_loses_newline: bool = False
    text_rollups_are_lists: bool = False
    lookup_entries_are_lists: bool = False
    """Each linked record's entry in a lookup is a list, and never a scalar or null."""
    terse_collaborators: bool = False
    """A payload gives a collaborator without a name and an email address."""
    error_form: Literal["object", "text", "null"] = "object"
    """How a payload shows a formula's error."""
    stale_cursor_fails: bool = False
    """A cursor that points at deleted payloads gets a 422, rather than skipping them."""
    lost_hook_is_404: bool = False
    ping_delay: float = 0.5
    """Seconds from a payload to its ping. Airtable does not say how long that is."""
    ping_drop_rate: float = 0.0
    """The share of pings that are lost, although Airtable takes them for delivered."""
    ping_repeats: int = 0
    """How many more times each ping is sent."""
    link_lifetime: float = 7200.0
    """Seconds until an attachment's URL expires."""
    size_delay: float = 0.0
    """Seconds after its upload for which an attachment has no size and no type."""
    file_latency: float = 0.0
    file_faults: dict[str, list[str]] = field(default_factory=dict)
    """By attachment id, its next answers: `expired`, `error page`, `short`, `stall` or a new URL."""


@dataclass
class Workspace:
    """A group of bases that share a plan."""

    id: str
    monthly_cap: int | None = None
    """The calls that it gets in a calendar month."""
    calls: Counter[str] = field(default_factory=Counter)
    """The calls to its bases, by month."""


@dataclass
class Token:
    scopes: set[str] = field(default_factory=lambda: set(ALL_SCOPES))
    withdrawn: set[str] = field(default_factory=set)
    """Ids of the bases it was not given."""
    expires: float = float("inf")


@dataclass
class Call:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    content: bytes
    time: float = 0.0
    base_id: str = ""
    status: int = 0


@dataclass
class Reply(Exception):
    """An answer. Raising it ends the call with it."""

    status: int
    body: Json | bytes
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, kind: str, message: str = "") -> Reply:
    if status == 429:
        return Reply(status, {"errors": [{"error": kind, "message": message}]})
    return Reply(status, {"error": {"type": kind, **({"message": message} if message else {})}})


def not_found() -> Reply:
    return refusal(
        403, "INVALID_PERMISSIONS_OR_MODEL_NOT_FOUND", "No permission, or the model does not exist."
    )
