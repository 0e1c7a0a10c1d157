"""What a comparison of rows with records has found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...engine.state.commits import Commit
from ...engine.state.created_time import digests_of
from ...engine.table.documents import without_text_urls, without_urls
from .column_sources import ColumnSource, row_id
from .values import stored_value


@dataclass
class Differences:
    """The ids of the records whose rows are not right."""

    missing: set[str] = field(default_factory=set)
    different: set[str] = field(default_factory=set)


@dataclass
class Findings:
    """The ids of one table's rows that do not equal Airtable."""

    missing: set[str] = field(default_factory=set)
    different: set[str] = field(default_factory=set)
    behind: set[str] = field(default_factory=set)
    """Those that have changed in Airtable since they were last synced."""

    def add(self, commit: Commit, found: Differences, unsynced: set[str]) -> set[str]:
        """Sorts a commit's records. Returns the ledger keys of those that need writing.

        `unsynced` holds the keys whose stored digests are not the commit's.
        """
        ids = row_ids(commit)
        wrong = found.missing | found.different
        behind = {ids[key] for key in unsynced if commit.change.digests[key] is None or ids[key] in wrong}
        for known in (self.missing, self.different, self.behind):
            known.difference_update(ids.values())  # A record that is read twice counts as it was read last.
        self.behind |= behind
        self.missing |= found.missing - behind
        self.different |= found.different - behind
        return unsynced | {key for key, each in ids.items() if each in wrong}


def row_ids(commit: Commit) -> Mapping[str, str]:
    """The row id of each of a commit's documents, by its ledger key."""
    assert commit.binding is not None
    pairs = zip(commit.change.digests, commit.documents, strict=True)
    return {key: row_id(commit.binding.id, document) for key, document in pairs}


def url_text_fields(sources: Iterable[ColumnSource]) -> set[str]:
    """The ids of the fields that show attachments as text."""
    fields = [source.field for source in sources if source.field]
    return {each.id for each in fields if each.as_text and each.holds_attachments}


def comparable(stored: Any, kind: str, in_attachment: bool, is_url_text: bool) -> Any:
    """A value without the URLs of attachments, which are new at every read."""
    if is_url_text:
        return without_text_urls(stored)
    return without_urls(stored_value(stored, kind), in_attachment)


def unsynced_keys(commit: Commit, ledger: Mapping[str, str]) -> set[str]:
    """The keys of a commit's documents that differ from what a stored ledger says was last sent."""
    values = commit.change.digests
    return {key for key in values if digests_of(ledger.get(key)) != digests_of(values[key])}
