"""Knows which files are stored and which are wanted. Every change to that leaves as a commit."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from ...airtable.attachments import AttachmentRef, safe_name
from ...settings.resource_id import ResourceId
from .changes import StateChange
from .commits import Commit, Outbox
from .files import RECORDS_PER_FILE, FileChange, FileEntry, FileSummary, Unfinished
from .state import State

NO_RESOURCE = ""
"""The resource id of a file that no record is known to have."""

_COMMIT_DELAY = 1.0
_FILES_PER_COMMIT = 1000


def key_of(resource_id: ResourceId, reference: AttachmentRef) -> str:
    """A copied base repeats the ids of its attachments, so a key holds the base's too."""
    return f"{resource_id.base_id}/{reference.attachment['id']}"


class FileLedger:
    """The files of one capture. Without a `url`, none is copied."""

    def __init__(self, state: State, outbox: Outbox, url: str) -> None:
        self.url = url
        self.entries = state.files
        self.on_link: Callable[[str, str], None] = lambda key, link: None
        """Is given the key and a fresh link of each unfinished file that a record shows."""
        self.unfinished = defaultdict[str, set[str]](set)
        """The keys of the files that are neither stored nor lost, by resource id."""
        self._state = state
        self._outbox = outbox
        self._planned_names: dict[str, str] = {}
        self._changes: dict[str, FileChange] = {}
        self._timer: asyncio.TimerHandle | None = None
        before = state.common.files
        self.summary = FileSummary(url=before.url if self.entries else url, is_on=bool(url))
        state.common.files = self.summary
        for key, entry in self.entries.items():
            self._count(key, entry, 1)
        self.summary.problem = before.problem if self.summary.pending else ""
        self._has_moved = bool(url) and url != self.summary.url

    def begin(self, is_ours: Callable[[str], bool]) -> None:
        """Drops the files of other shards' bases. After a move, every file is looked for in the new place."""
        for key, entry in list(self.entries.items()):
            if not is_ours(key.partition("/")[0]):
                self._set(key, FileChange(None))
            elif self._has_moved and (not entry.unfinished or entry.unfinished.is_lost):
                self.note_unchecked(key)
        self.commit()

    async def settle(self) -> None:
        """Notes the new place, once a kill can no longer leave the entries describing the old one."""
        if self._has_moved:
            await self._outbox.wait_until_stored()
            self.summary.url = self.url

    def location(self, key: str) -> str:
        """Where a known file is, from the top of the folder or bucket."""
        return f"{key}/{self.entries[key].name}"

    def locate(self, resource_id: ResourceId, references: Iterable[AttachmentRef]) -> bool:
        """Gives each attachment its `location`. Returns whether any is not known to be stored."""
        has_news = False
        for reference in references:
            key = key_of(resource_id, reference)
            entry = self.entries.get(key)
            name = entry.name if entry else self._planned_names.setdefault(key, safe_name(reference.filename))
            reference.attachment["location"] = f"{key}/{name}"
            has_news = has_news or _is_news(entry, reference)
        return has_news

    def want(self, resource_id: ResourceId, references: Iterable[AttachmentRef]) -> None:
        """Notes located files as pending, unless they are stored. It comes before their records are sent."""
        for reference in references:
            key = key_of(resource_id, reference)
            entry = self.entries.get(key)
            if _is_news(entry, reference):
                name = entry.name if entry else self._planned_names.pop(key)
                unfinished = Unfinished(reference.filename, str(resource_id), reference.record_id)
                self._set(key, FileChange(FileEntry(name, reference.size, unfinished), reference.filename))
            elif entry and entry.unfinished and not reference.is_looked_up:
                # The record that holds a file is a surer way to a new link than one that looks it up.
                moved = replace(entry.unfinished, resource=str(resource_id), record=reference.record_id)
                if moved != entry.unfinished:
                    self._set_unfinished(key, moved)
            if self.entries[key].unfinished:
                self.on_link(key, reference.attachment["url"])
        self.commit()

    def note_stored(self, key: str, size: int, sha256: str) -> None:
        """Notes that a file is in its place."""
        entry = self.entries[key]
        filename = entry.unfinished.filename if entry.unfinished else ""
        self._set(key, FileChange(FileEntry(entry.name, size), filename, sha256))

    def note_failure(self, key: str, problem: str, retry_at: float) -> None:
        """Notes that a file could not be copied this time."""
        entry = self.entries[key]
        assert entry.unfinished is not None
        failures = entry.unfinished.failures + 1
        self._set_unfinished(
            key, replace(entry.unfinished, problem=problem, failures=failures, retry_at=retry_at)
        )
        self.summary.problem = f"{self.location(key)}: {problem}"

    def note_unchecked(self, key: str) -> None:
        """Notes that a file may or may not be in its place. It is pending, with no record to get it from."""
        self._set_unfinished(key, Unfinished("", NO_RESOURCE, ""))

    def note_lost(self, key: str, problem: str) -> None:
        """Notes that a file is not stored, and that no record is known to have it."""
        entry = self.entries[key]
        filename = entry.unfinished.filename if entry.unfinished else ""
        self._set_unfinished(key, Unfinished(filename, NO_RESOURCE, "", problem, is_lost=True))

    def _set(self, key: str, change: FileChange) -> None:
        """Changes a file's entry. That is committed within a second."""
        if before := self.entries.pop(key, None):
            self._count(key, before, -1)
        if change.entry:
            self.entries[key] = change.entry
            self._count(key, change.entry, 1)
        self._state.size += RECORDS_PER_FILE * (bool(change.entry) - bool(before))
        if not self.summary.pending:
            self.summary.problem = ""
        self._changes[key] = change
        if len(self._changes) >= _FILES_PER_COMMIT:
            self.commit()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_COMMIT_DELAY, self.commit)

    def commit(self) -> None:
        """Queues the changes so far."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._outbox.put(Commit(StateChange(files=self._changes)))
        self._changes = {}

    def _set_unfinished(self, key: str, unfinished: Unfinished) -> None:
        self._set(key, FileChange(replace(self.entries[key], unfinished=unfinished), unfinished.filename))

    def _count(self, key: str, entry: FileEntry, sign: int) -> None:
        summary = self.summary
        unfinished = entry.unfinished
        if not unfinished:
            summary.stored += sign
            summary.stored_bytes += sign * (entry.size or 0)
        elif unfinished.is_lost:
            summary.lost += sign
        else:
            summary.pending += sign
            summary.pending_bytes += sign * (entry.size or 0)
            summary.failing += sign * bool(unfinished.problem)
            keys = self.unfinished[unfinished.resource]
            if sign > 0:
                keys.add(key)
            else:
                keys.discard(key)


def _is_news(entry: FileEntry | None, reference: AttachmentRef) -> bool:
    """Whether the file is new, is back, or turns out to have another size than was thought."""
    if not entry or (entry.unfinished and entry.unfinished.resource == NO_RESOURCE):
        return True
    return reference.size not in (None, entry.size)
