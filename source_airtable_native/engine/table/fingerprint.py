"""Detects changes to a table's fields or settings that alter its documents although nobody edits a record."""

import hmac
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import orjson

from ...airtable.api import Query
from ...airtable.schema import Field
from ...settings.models import Resource
from ..state.model import ReadProgress

# Field options that change no cell. Choices are compared apart, because a new one changes none.
_OPTIONS_WITHOUT_EFFECT = {"color", "icon", "choices", "viewIdForRecordSelection", "prefersSingleRecordLink"}

# Field options that change only a cell that is read as text.
_DISPLAY_OPTIONS = {"precision", "symbol", "dateFormat", "timeFormat", "durationFormat"}

# Settings that decide when a table is read, but not what comes back. Copying files has a hash of its own.
_TIMING_SETTINGS = {"name", "id", "interval", "schedule", "sync_mode", "page_size", "copy_attachments"}


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of the fields and settings that affect the output. A change forces a scan."""

    fields: str
    choices: str
    """A short hash of each select choice, separated by spaces."""

    def outdates(self, reading: ReadProgress) -> bool:
        """Whether the records of the last scan may read differently now."""
        if reading.fingerprint != self.fields:
            return True
        return reading.choices != self.choices and not set(reading.choices.split()) <= set(
            self.choices.split()
        )


def fingerprint_of(
    resource: Resource,
    query: Query,
    columns: dict[str, Field],
    relevant: list[Field],
    epoch: int,
    hash_key: bytes,
) -> Fingerprint:
    """The fingerprint of a binding. `relevant` holds the fields on which its documents or its filter rest."""
    ignored = (
        _OPTIONS_WITHOUT_EFFECT
        if resource.cell_format == "string"
        else _OPTIONS_WITHOUT_EFFECT | _DISPLAY_OPTIONS
    )
    # Stored fingerprints are made of this list, so a change to it makes every table scan once.
    facts = [
        epoch,
        {name: field.id for name, field in columns.items()},
        {field.id: (field.type, _without(field.options, ignored)) for field in relevant},
        resource.model_dump(exclude=_TIMING_SETTINGS, exclude_defaults=True),
        query.options.get("view"),
        query.conditions,
        bool(resource.schedule),
    ]
    if hashed_ids := [field.id for field in columns.values() if field.hashed]:
        facts.append([hmac.digest(hash_key, b"fingerprint", "sha256").hex(), *hashed_ids])
    choices = [
        _hash([field.id, choice.get("id"), choice.get("name")], 4)
        for field in relevant
        for choice in field.choices
    ]
    return Fingerprint(_hash(facts, 8), " ".join(choices))


def hash_settings(resource: Resource) -> str:
    """A hash of the settings that affect the output, which can be compared without a call to Airtable."""
    return _hash(
        [resource.model_dump(exclude=_TIMING_SETTINGS, exclude_defaults=True), bool(resource.schedule)], 4
    )


def hash_files_url(url: str) -> str:
    """A hash of the place that a table's files are copied to, or empty text if there is none."""
    return _hash(url, 4) if url else ""


def _without(options: Any, keys: set[str]) -> Any:
    if isinstance(options, dict):
        return {key: _without(value, keys) for key, value in options.items() if key not in keys}
    return options


def _hash(facts: Any, size: int) -> str:
    return blake2b(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS), digest_size=size).hexdigest()
