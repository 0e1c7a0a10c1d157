"""The source of a capture: its settings, and the way to Airtable."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..engine.connection import Connection, Seams, connect
from ..engine.state.common import Common
from ..engine.state.state import State
from ..errors import SettingsError
from ..settings.capture import CaptureSettings, Limits, TableOptions
from ..settings.models import Advanced, Attachments
from ..settings.parsing import parse_settings
from ..settings.urls import OFF
from ..settings.validators import normalize_choice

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

    def connect(self, state: State | None = None) -> AbstractAsyncContextManager[Connection]:
        """Opens a connection to Airtable, with the budget and the rate that apply to this state."""
        endpoint = self.settings.endpoint
        if state:
            advanced = endpoint.advanced.model_copy(update=self._remember_limits(state.common))
            endpoint = endpoint.model_copy(update={"advanced": advanced})
        return connect(endpoint, self.seams)

    def _remember_limits(self, common: Common) -> dict[str, object]:
        """The settings to replace. An option wins over the catalog, and that over a remembered option."""
        limits = self.settings.limits
        advanced = self.settings.endpoint.advanced
        changes: dict[str, object] = {}
        if limits.budget is not None:
            common.stated_budget = None if limits.budget == "auto" else limits.budget
            common.spending.capped_at = {}
        if limits.rate is not None:
            common.stated_rate = None if limits.rate == "auto" else limits.rate
        if limits.budget is not None or advanced.monthly_call_budget is None:
            changes["monthly_call_budget"] = common.stated_budget
        if limits.rate is not None or "max_requests_per_second" not in advanced.model_fields_set:
            changes["max_requests_per_second"] = common.stated_rate or Advanced().max_requests_per_second
        return changes


def load_source(
    file: Path | None,
    capture: str | None,
    token: str | None = None,
    *,
    budget: int | str | None = None,
    rate: float | str | None = None,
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
    limits = Limits(
        _limit("--budget", "monthly_call_budget", budget), _limit("--rate", "max_requests_per_second", rate)
    )
    if attachments is not None:
        given = endpoint.attachments.model_dump(exclude_unset=True) | {"url": attachments}
        endpoint = endpoint.model_copy(
            update={"attachments": parse_settings(Attachments, given, "--attachments")}
        )
    settings = replace(
        catalog.settings, endpoint=endpoint, table_options=table_options or TableOptions(), limits=limits
    )
    return Source.of(replace(catalog, settings=settings))


def _limit(option: str, setting: str, value: float | str | None) -> Any:
    """The value of an option that is `auto`, or else a number that its setting would accept."""
    if value is None or normalize_choice(value) == "auto":
        return normalize_choice(value)
    if isinstance(value, str) and not re.fullmatch(r"\s*-?[0-9_.]+\s*", value):
        raise SettingsError(f"{option} takes a plain number, or auto. Write one of those.")
    return getattr(parse_settings(Advanced, {setting: value}, option), setting)
