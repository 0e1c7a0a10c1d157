"""A change to the state, and its rendering as a merge patch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...airtable.responses import Json
from ...settings.resource_id import ResourceId
from .files import FileChange

STATE_ROOT = "airtable"
"""The whole state is kept under this key. What stands beside it was written by another connector."""

STATE_VERSION = 1


@dataclass(frozen=True)
class Revision:
    """The stored form of one part of the state, before and after a change."""

    before: Json
    after: Json


@dataclass(frozen=True)
class StateChange:
    """What has changed in one binding's state, or in the capture's own."""

    resource_id: ResourceId | None = None
    entry: Revision | None = None
    digests: Mapping[str, str | None] = field(default_factory=dict)
    """The new digest of each record that changed, or None for one that has left the ledger."""
    forgotten: bool = False
    """Whether the binding's entry and ledger are dropped, because it now belongs to another shard."""
    common: Revision | None = None
    webhooks: Mapping[str, Revision] = field(default_factory=dict)
    """By base id."""
    files: Mapping[str, FileChange] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(
            self.entry or self.digests or self.forgotten or self.common or self.webhooks or self.files
        )

    def as_merge_patch(self) -> Json:
        """The patch (RFC 7396) that makes this change to the whole stored state."""
        patch: Json = {"version": STATE_VERSION}
        common = _difference(self.common.before, self.common.after) if self.common else {}
        if self.webhooks:
            common["feeds"] = {id: _difference(each.before, each.after) for id, each in self.webhooks.items()}
        if common:
            patch["common"] = common
        if self.files:
            patch["files"] = {key: each.entry and each.entry.dump() for key, each in self.files.items()}
        entry = _difference(self.entry.before, self.entry.after) if self.entry else {}
        if self.digests:
            entry["ledger"] = self.digests
        if entry or self.forgotten:
            patch["bindings"] = {str(self.resource_id): None if self.forgotten else entry}
        return {STATE_ROOT: patch}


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


def apply_merge_patch(target: Json, patch: Json) -> None:
    """Applies a merge patch (RFC 7396) in place."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            apply_merge_patch(target[key], value)
        else:
            target[key] = value
