"""What a capture remembers apart from its bindings. Times are the host's, in seconds, unless noted."""

import pydantic
from pydantic import BaseModel, ConfigDict

from ...airtable.responses import Json
from ..pins import Pins
from .files import FileSummary
from .model import Health
from .spending import ANY_BASE, Spending


class WebhookState(BaseModel):
    """What is known of one base's webhook."""

    model_config = ConfigDict(frozen=True)

    hook: str = ""
    """The webhook's id."""
    has_cells: bool | None = None
    """Whether its payloads hold all cells of a changed record. Release 0.2 did not store that."""
    previous: str = ""
    """The id of the webhook that it has replaced, which tables may still have to read to its end."""
    first_payload: int = 1
    taken_at: float = 0
    """Where those tables then go on, and Airtable's time when that payload did not yet exist."""
    is_adopted: bool = False
    """Whether another capture created it, and may still read it."""
    url: str = ""
    """Where its pings go, if it sends any."""
    secret: str = ""
    """The key of their signatures, in base 64. It gives no access to Airtable."""
    refusal: str = ""
    """Why there is none."""
    checked_at: float | None = None
    """Airtable's time when the base's webhooks were last listed."""


class DiscoveryProgress(BaseModel):
    """The searches for new tables. `AutoDiscovery` and its job write it."""

    settings: str = ""
    """A hash of the settings that they went by."""
    health: Health = Health()


class Exclusion(BaseModel):
    """A field that `--exclude-field` has left out."""

    resource_id: str
    table: str
    field: str
    """These two are as the user typed them."""

    @property
    def text(self) -> str:
        """The option's value."""
        return f"{self.table}/{self.field}"


class Common(BaseModel):
    """What belongs to the capture as a whole, besides its webhooks."""

    anchor: float | None = None
    """Intervals count from here, so that the tables of a base come due together and share reads."""
    pins: Pins = {}
    """The ids that the names in `bases` and `tables` have meant."""
    tables: list[str] = []
    """The patterns of `--table`, which narrow discovery."""
    exclusions: list[Exclusion] = []
    catalog: str = ""
    """The path of the file that chose what the commands capture, if one did."""
    disabled: dict[str, str] = {}
    """The resource id that each disabled binding's name meant. Its table must stay out after a rename."""
    other_pins: dict[str, Pins] = {}
    """The pins of bindings that have no entry, because they are disabled or belong to another shard."""
    stated_budget: int | None = None
    stated_rate: float | None = None
    """What `--budget` and `--rate` last said."""
    forecast: int = 0
    """The calls of an idle month, as last logged."""
    spending: Spending = Spending()
    agreements_owed: dict[str, dict[str, int]] = {}
    """How often each kind of cell must still agree with a fetch to be trusted, by field type and shape."""
    files: FileSummary = FileSummary()
    discovery: DiscoveryProgress = DiscoveryProgress()
    runs_once: bool = False
    """Whether the last run was a single one, so that a scheduler and no interval decides when the next is."""
    stopped: str = ""
    """Why the last run failed as a whole."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_earlier_count(cls, stored: Json) -> Json:
        """Takes over the count of releases 0.1 and 0.2, which did not say to which bases the calls went."""
        if not stored.get("calls"):
            return stored
        spending = stored.get("spending", {})
        months = {
            month: {
                "calls": {ANY_BASE: calls},
                "honoured": {ANY_BASE: spending.get("exempt_calls", {}).get(month, 0)},
                "purposes": spending.get("by_purpose", {}) if spending.get("month") == month else {},
            }
            for month, calls in stored["calls"].items()
        }
        return stored | {"spending": spending | {"months": months}}
