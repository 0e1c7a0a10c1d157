"""A webhook whose payloads hold every cell, and what they say of one record."""

from dataclasses import dataclass, field

import pytest

OPTIONS = {
    "filters": {"dataTypes": ["tableData", "tableFields", "tableMetadata"]},
    "includes": {"includeCellValuesInFieldIds": "all"},
}

_WAITS = (0, 1, 3, 8)
"""The seconds before each look for a payload. Nobody has measured how late one can be."""


@dataclass
class Entry:
    """What one transaction says of a record. Its cells are keyed by field name."""

    payload: dict
    """The first piece that names the record."""
    is_created: bool = False
    created_time: str | None = None
    cells: dict = field(default_factory=dict)
    """Those of a created record, or `current`."""
    unchanged: dict = field(default_factory=dict)


class Feed:
    """Reads a new webhook. It takes payloads as plain JSON, since pyairtable's models drop unknown keys."""

    def __init__(self, scratch):
        self._scratch = scratch
        self._api = scratch.api
        self.id = self._api.post(scratch.base.urls.webhooks, json={"specification": {"options": OPTIONS}})[
            "id"
        ]
        self._url = f"{scratch.base.urls.webhooks}/{self.id}"
        self._payloads = []
        self._cursor = 1

    def close(self):
        self._api.delete(self._url)

    def page(self, **parameters):
        return self._api.get(f"{self._url}/payloads", params=parameters)

    def created(self, table, record_id):
        """Waits for the entry that creates a record."""

        def find():
            return [entry for entry in self._entries(table, record_id) if entry.is_created]

        return self._wait_for("the new record", find)

    def changed(self, table, record_id, name, number=1):
        """Waits for the first entry, or a later one, whose `current` holds a field of a record."""

        def find():
            entries = [entry for entry in self._entries(table, record_id) if not entry.is_created]
            return [entry for entry in entries if name in entry.cells][number - 1 :]

        return self._wait_for(f"the change to {name}", find)

    def destroyed(self, table, record_id):
        """Waits for the payload that deletes a record."""

        def find():
            return [
                payload
                for payload in self._payloads
                if record_id in _table_change(payload, table).get("destroyedRecordIds", ())
            ]

        return self._wait_for("the deleted record", find)

    def _entries(self, table, record_id):
        """One entry for each transaction. Its pieces are merged, and `current` wins over `unchanged`."""
        entries = {}
        for payload in self._payloads:
            change = _table_change(payload, table)
            for key in ("createdRecordsById", "changedRecordsById"):
                if piece := change.get(key, {}).get(record_id):
                    entry = entries.setdefault(payload["baseTransactionNumber"], Entry(payload))
                    entry.is_created |= key == "createdRecordsById"
                    entry.created_time = piece.get("createdTime", entry.created_time)
                    entry.cells |= table.by_name(piece.get("current", piece))
                    others = entry.unchanged | table.by_name(piece.get("unchanged", {}))
                    entry.unchanged = {name: others[name] for name in others.keys() - entry.cells.keys()}
        return list(entries.values())

    def _wait_for(self, subject, find):
        for seconds in _WAITS:
            if find():
                break
            self._scratch.wait(seconds)
            self._read_new()
        if not find():
            pytest.fail(f"No payload reported {subject} within {sum(_WAITS)} seconds.", pytrace=False)
        return find()[0]

    def _read_new(self):
        has_more = True
        while has_more:
            page = self.page(cursor=self._cursor)
            self._payloads += page["payloads"]
            self._cursor = page["cursor"]
            has_more = page["mightHaveMore"] and page["payloads"]


def _table_change(payload, table):
    return payload.get("changedTablesById", {}).get(table.id, {})
