"""The settings of a whole capture, whether they come from a catalog file or from Flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .models import Endpoint, Resource
from .resource_id import ResourceId

DEFAULT_CAPTURE = "acmeCo/airtable"


@dataclass(frozen=True)
class CollectionSpec:
    """The Flow collection that a binding writes to, as far as it is known."""

    name: str = ""
    key: tuple[str, ...] = ()
    write_schema: Any = None
    projections: Mapping[str, bool] = field(default_factory=dict)
    """Whether the user wrote each projection, by its JSON pointer."""


@dataclass(frozen=True)
class BindingSettings:
    """One binding as the user listed it."""

    resource: Resource
    collection: CollectionSpec = field(default_factory=CollectionSpec)
    disabled: bool = False
    backfill: str = ""
    """Changes when the user wants every record sent again."""
    destination: str = ""
    """The identity of the collection's contents, which only Flow knows."""
    published_id: ResourceId | None = None
    """The resource that Flow has published it for."""


@dataclass(frozen=True)
class TableOptions:
    """What `--table`, `--exclude-field` and `--include-field` say in one run. The state remembers it."""

    tables: Sequence[str] = ()
    excluded_fields: Sequence[str] = ()
    included_fields: Sequence[str] = ()


@dataclass(frozen=True)
class Limits:
    """What `--budget` and `--rate` say in one run. The state remembers it, until `auto` is given."""

    budget: int | Literal["auto"] | None = None
    rate: float | Literal["auto"] | None = None


@dataclass(frozen=True)
class CaptureSettings:
    """What to capture, and from where."""

    endpoint: Endpoint
    bindings: Sequence[BindingSettings] = ()
    name: str = DEFAULT_CAPTURE
    discovers: bool = False
    """Whether every table that is not listed is captured too."""
    hides_disabled_bindings: bool = False
    """Whether a binding that is not listed may merely be disabled, as under Flow."""
    table_options: TableOptions = TableOptions()
    limits: Limits = Limits()

    def target_for(self, collection: str) -> str:
        """The full name of a collection beside the capture."""
        prefix = self.name.split("/")[:-1]
        return "/".join([*prefix, collection])
