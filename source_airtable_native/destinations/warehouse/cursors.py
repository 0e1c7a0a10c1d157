"""The capture's state without its ledgers, as it is kept in dlt's state."""

import zlib
from copy import deepcopy
from dataclasses import replace

import orjson

from ...airtable.responses import Json
from ...engine.state.changes import STATE_ROOT, StateChange, apply_merge_patch
from .catalog import Catalog
from .dataset import Dataset

_LISTS_OF_RECORDS = ("again", "recent", "linked")
_CHOICES = ("tables", "exclusions", "catalog")
_USABLE_SHARE = 0.7  # dlt writes the compressed state in base 64, with a little of its own.


class Cursors:
    """dlt stores them only when a load is complete, so they are never ahead of the rows."""

    def __init__(self, stored: Json) -> None:
        stored = deepcopy(stored)
        self.run: str = stored.get("run", "")
        """Identifies the run that stored them."""
        self.loads: dict[str, int] = stored.get("loads", {})
        """How many complete loads have written to each table, by its name."""
        self.rows: dict[str, int] = stored.get("rows", {})
        """How many records each table held after the last of those."""
        self._state: Json = stored.get("state", {})

    @property
    def entries(self) -> dict[str, Json]:
        """The bindings' stored entries, by resource id."""
        return dict(self._state.get(STATE_ROOT, {}).get("bindings", {}))

    @property
    def choices(self) -> Json:
        """What chooses the tables and the fields."""
        common = self._state.get(STATE_ROOT, {}).get("common", {})
        return {key: common[key] for key in _CHOICES if key in common}

    def state(self) -> Json:
        """A copy of the stored form of the capture's state."""
        return deepcopy(self._state)

    def copy(self) -> "Cursors":
        """A copy that can be changed and then thrown away."""
        return Cursors(self._as_json())

    def apply(self, change: StateChange) -> None:
        """Makes a change, apart from what goes into rows."""
        if change.entry or change.common or change.webhooks:
            apply_merge_patch(self._state, replace(change, digests={}, files={}).as_merge_patch())

    def set_choices(self, choices: Json) -> None:
        """Replaces what chooses the tables and the fields."""
        apply_merge_patch(self._state, {STATE_ROOT: {"common": dict.fromkeys(_CHOICES) | choices}})

    def written_under(self, resource_id: str) -> str:
        """A text that changes with the fields and settings that a binding's records are read with."""
        entry = self.entries.get(resource_id, {})
        return " ".join(str(entry.get(key, "")) for key in ("fingerprint", "choices", "settings", "epoch"))

    def request_scan(self, resource_id: str) -> None:
        """Has a binding scan its table at its next sync."""
        self.entries.get(resource_id, {}).pop("fingerprint", None)

    def dump(self, most_bytes: int) -> Json:
        """The stored form. Where it would not fit, a scan stands in for the longest lists of ids to fetch."""
        cursors = self.copy()
        entries = cursors.entries
        listed = {
            id: sum(len(entry.get(key, ())) for key in _LISTS_OF_RECORDS) for id, entry in entries.items()
        }
        for resource_id in sorted(filter(listed.get, listed), key=listed.__getitem__, reverse=True):
            if len(zlib.compress(orjson.dumps(cursors._state))) < _USABLE_SHARE * most_bytes:
                break
            cursors.request_scan(resource_id)
            for key in _LISTS_OF_RECORDS:
                entries[resource_id].pop(key, None)
        return cursors._as_json()

    def _as_json(self) -> Json:
        return {"run": self.run, "loads": self.loads, "rows": self.rows, "state": self._state}


def read_cursors(dataset: Dataset, catalog: Catalog) -> tuple[str, Cursors]:
    """The last pipeline that has completed a load, and its cursors."""
    states = ((name, dataset.read_state(name)) for name in catalog.pipelines)
    holder, stored = next(((name, state) for name, state in states if state), ("", {}))
    cursors = Cursors(stored)
    cursors.set_choices(catalog.choices)
    return holder, cursors
