"""What a capture remembers of its calls. Times are Airtable's, and a month is one such as `2026-01`."""

from pydantic import BaseModel

from ...airtable.meter import Lane

NO_BASE = "none"
"""Stands for a base's id where calls belong to no base."""

ANY_BASE = "any"
"""Stands for it where nobody knows to which base calls went, so that they count towards every budget."""


class Buckets(BaseModel):
    """The calls that one budget has saved up."""

    limit: int = 0
    """The budget when they were last filled."""
    filled_at: float = 0
    levels: dict[Lane, float] = {}
    claimed: dict[Lane, float] = {}
    """What the work costs that is due or under way."""


class Month(BaseModel):
    """The calls of one month."""

    calls: dict[str, int] = {}
    """By base id."""
    honoured: dict[str, int] = {}
    """Those of them that a stated interval or schedule has asked for."""
    purposes: dict[str, int] = {}


class Spending(BaseModel):
    """All that the budgets are chosen by, and how they are being spent."""

    stated: int | None = None
    """The stated budget of the last run, or None if it had the automatic one."""
    share: float = 1
    """The part of the capture that this shard was when it made the calls."""
    months: dict[str, Month] = {}
    reserved: int = 0
    """The calls that may have been made since this was stored. The next run counts them."""
    buckets: dict[str, Buckets] = {}
    """By the key of their account."""
    workspaces: dict[str, str] = {}
    """The id of each base's workspace, where Airtable has named it."""
    ask_again_at: dict[str, float] = {}
    """When each base's workspace is next asked for."""
    sizes: dict[str, int] = {}
    """How many records each base is known to have held at one moment of `sized_in`."""
    sized_in: str = ""
    crossed_at: dict[str, float] = {}
    """The host's time when a base first seemed too large for its budget, while that is not yet certain."""
    capped_at: dict[str, float] = {}
    """When a base last answered with Airtable's monthly cap, unless that has been lifted."""
    last_start: str = ""
    """A hash of the settings that the last run started with."""
    start_failed: bool = False
    logged_limit: str = ""
    """What the log last said of the budget, so that single runs say it only when it changes."""
    clock_offset: float = 0
    """How far Airtable's clock was last ahead of the host's, to the nearest minute."""
