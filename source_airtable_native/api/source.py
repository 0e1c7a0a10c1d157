"""The source of a capture: its settings, and the way to Airtable."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.connection import Connection, Seams, connect
from ..errors import SettingsError
from ..settings.capture import CaptureSettings
from ..settings.models import Advanced
from ..settings.parsing import parse_settings

if TYPE_CHECKING:
    from ..catalog.reading import Catalog


@dataclass(frozen=True)
class Source:
    """What to read from Airtable, and how to reach it."""

    settings: CaptureSettings
    seams: Seams = field(default_factory=Seams)
    catalog: "Catalog | None" = None
    """Where the settings come from, unless they come from Flow."""

    @classmethod
    def of(cls, catalog: "Catalog") -> "Source":
        """The source that a catalog describes."""
        return cls(catalog.settings, Seams(token_store=catalog.token_store), catalog)

    def connect(self) -> AbstractAsyncContextManager[Connection]:
        """Opens a connection to Airtable."""
        return connect(self.settings.endpoint, self.seams)


def load_source(
    file: Path | None,
    capture: str | None,
    token: str | None = None,
    *,
    budget: int | None = None,
    allow_problems: bool = False,
) -> Source:
    """The source in a catalog file, or in the default one. Without either, all that the token can read."""
    from ..catalog.reading import read_catalog  # Flow's requests do not need the YAML library.

    catalog = read_catalog(file, capture, token)
    if catalog.problems and not allow_problems:
        raise SettingsError(*catalog.problems)
    if budget is not None:
        catalog = replace(catalog, settings=_with_budget(catalog.settings, budget))
    return Source.of(catalog)


def _with_budget(settings: CaptureSettings, budget: int) -> CaptureSettings:
    given = settings.endpoint.advanced.model_dump(exclude_unset=True) | {"monthly_call_budget": budget}
    endpoint = settings.endpoint.model_copy(update={"advanced": parse_settings(Advanced, given, "--budget")})
    return replace(settings, endpoint=endpoint)
