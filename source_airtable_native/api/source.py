"""The source of a capture: its settings, and the way to Airtable."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.connection import Connection, Seams, connect
from ..engine.state.state import State
from ..errors import SettingsError
from ..settings.capture import CaptureSettings, TableOptions
from ..settings.models import Endpoint
from ..settings.parsing import parse_settings
from ..settings.urls import OFF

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

    def files_url(self, state: State) -> str:
        """Where files are copied to, or empty text. A command goes on with what the state remembers."""
        url = self.settings.endpoint.attachments.url
        if url is None and self.catalog:
            return state.common.files.url if state.common.files.is_on else ""
        return url if url and url != OFF else ""

    def connect(self) -> AbstractAsyncContextManager[Connection]:
        """Opens a connection to Airtable."""
        return connect(self.settings.endpoint, self.seams)


def load_source(
    file: Path | None,
    capture: str | None,
    token: str | None = None,
    *,
    budget: int | None = None,
    attachments: str | None = None,
    table_options: TableOptions | None = None,
    allow_problems: bool = False,
) -> Source:
    """The source in a catalog file, or in the default one. Without either, all that the token can read."""
    from ..catalog.reading import read_catalog  # Flow's requests do not need the YAML library.

    catalog = read_catalog(file, capture, token)
    if catalog.problems and not allow_problems:
        raise SettingsError(*catalog.problems)
    endpoint = catalog.settings.endpoint
    if budget is not None:
        endpoint = _overridden(endpoint, "advanced", {"monthly_call_budget": budget}, "--budget")
    if attachments is not None:
        endpoint = _overridden(endpoint, "attachments", {"url": attachments}, "--attachments")
    settings = replace(catalog.settings, endpoint=endpoint, table_options=table_options or TableOptions())
    return Source.of(replace(catalog, settings=settings))


def _overridden(endpoint: Endpoint, group: str, changes: dict[str, object], option: str) -> Endpoint:
    """The endpoint, with what an option changes in one group of its settings."""
    before = getattr(endpoint, group)
    after = parse_settings(type(before), before.model_dump(exclude_unset=True) | changes, option)
    return endpoint.model_copy(update={group: after})
