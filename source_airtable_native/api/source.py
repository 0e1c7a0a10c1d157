"""The source of a capture: its settings, and the way to Airtable."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.connection import Connection, Seams, connect
from ..errors import SettingsError
from ..settings.capture import CaptureSettings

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
    file: Path | None, capture: str | None, token: str | None = None, *, allow_problems: bool = False
) -> Source:
    """The source in a catalog file, or in the default one. Without either, all that the token can read."""
    from ..catalog.reading import read_catalog  # Flow's requests do not need the YAML library.

    catalog = read_catalog(file, capture, token)
    if catalog.problems and not allow_problems:
        raise SettingsError(*catalog.problems)
    return Source.of(catalog)
