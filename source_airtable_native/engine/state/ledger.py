"""One binding's account of what its destination holds. Every change to it leaves as a commit."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from ...airtable.errors import ReadError
from ...airtable.responses import Json
from ...settings.durations import DAY
from ...settings.resource_id import ResourceId
from ..bindings import Binding
from ..read_mode import ScanReason
from .changes import StateChange
from .commits import Commit, Outbox, TableSchema
from .created_time import lacks_created_time, with_created_time
from .state import State

log = logging.getLogger(__name__)

Update = tuple[Json, str]
"""A document, and the ledger's value for its record once it is sent."""

IN_DOUBT = "?"
"""The ledger's value for a record whose last document may or may not have arrived. It matches nothing."""

NEW_IN_DOUBT = "?new"
"""The same for a record's first document."""

_KEYS_PER_COMMIT = 1000
_TOMBSTONE_BYTES = 500
_HOW_TO_SPLIT = "Split the capture's shard, which divides the bases, or give further tables a second capture."


@dataclass
class Tally:
    """What the current or last sync has done."""

    read: int = 0
    sent: int = 0
    expiring: int = 0
    """The attachments of a first load whose files are not copied."""
    busy: bool = False
    began: float = 0
    expected: int | None = None
    """About how many records it will read, if it is a scan."""


class Ledger:
    """Notes what is sent, and queues the commits."""

    def __init__(self, binding: Binding, state: State, outbox: Outbox, limit: int | None) -> None:
        """`limit` is the most records that all ledgers of the state may hold together."""
        self.binding = binding
        self.entry = state.entries[binding.id]
        self.digests = self.entry.digests
        self.tally = Tally()
        self._state = state
        self._outbox = outbox
        self._limit = limit
        self._size_when_full: int | None = None
        self._closed = False
        self.entry.is_whole |= state.read_ledger is None

    @property
    def pages(self) -> float:
        """The pages of a scan, as far as the ledger knows the table."""
        return max(0, self.entry.size - self.entry.reading.departed) / self.binding.resource.page_size

    async def read_back(self) -> None:
        """Gets the digests from a destination that keeps them in its rows. It comes before any comparison."""
        if self._state.read_ledger and not self.entry.is_whole:
            self.digests.update(await self._state.read_ledger(self.binding))
            self.entry.is_whole = True

    def close(self) -> None:
        """Drops every later commit, because another ledger takes over from what the destination holds."""
        self._closed = True

    def save(self, schema: TableSchema | None = None) -> None:
        """Commits what has changed in the entry, and announces the table's schema if one is given."""
        if not self._closed:
            self._outbox.put(Commit(self._state.take_change(self.binding.id), self.binding, schema=schema))

    async def wait_until_stored(self) -> None:
        """Waits until the destination has taken every commit so far."""
        await self._outbox.wait_until_stored()

    def resend(self) -> None:
        """Makes every record differ from its digests. The ids stay, so that deletes are still found."""
        self.entry.sent.epoch += 1
        self.entry.reading.request_scan(ScanReason.RESEND)

    def note_names(self, names: list[str], comment_count: bool) -> None:
        """Notes what the documents that are about to be sent hold."""
        sent = self.entry.sent
        sent.names = sorted({*sent.names, *names})
        sent.comment_count |= comment_count

    async def send(self, updates: dict[str, Update], size: int) -> None:
        """Sends documents, given by their ledger keys. `size` is roughly the bytes that they take."""
        if not self._grow(sum(key not in self.digests for key in updates)):
            # The read goes on without the new records, because its deletes may make room.
            updates = {key: update for key, update in updates.items() if key in self.digests}
            self._size_when_full = self._state.size
            self.entry.reading.request_scan(ScanReason.RECORDS_LEFT_OUT)
        if updates:
            digests = {key: digest for key, (_, digest) in updates.items()}
            self.digests.update(digests)
            await self._commit([document for document, _ in updates.values()], digests, size)

    def note_created_times(self, records: list[Json]) -> None:
        """Adds these records' created times to the values that an earlier release has stored without."""
        values = {}
        for record in records:
            if lacks_created_time(value := self.digests.get(record["id"], "")):
                values[record["id"]] = with_created_time(value, record["createdTime"])
        values = {key: value for key, value in values.items() if value != self.digests[key]}
        if values and not self._closed:
            self.digests.update(values)
            self._outbox.put(Commit(self._state.take_change(self.binding.id, values)))

    async def check(self, unchanged: list[Json], size: int) -> None:
        """Has the destination compare these records with what it holds."""
        if not self._closed:
            digests = {
                each["id"]: self.digests[each["id"]] for each in unchanged if each["id"] in self.digests
            }
            change = StateChange(self.binding.id)
            self._outbox.put(
                Commit(change, self.binding, size=size, unchanged=unchanged, unchanged_digests=digests)
            )
        await self._outbox.wait_for_room()

    def end_check(self) -> None:
        """Tells the destination that it has seen every record."""
        if not self._closed:
            self._outbox.put(Commit(self._state.take_change(self.binding.id), self.binding, ends_check=True))

    async def delete(
        self, keys: Collection[str], tombstone: Callable[[str], Json], at: float | None = None
    ) -> None:
        """Sends a tombstone for each key that the destination holds. `at` is Airtable's time, for records.

        Without `capture_deletes` the destination keeps them, and so does the ledger.
        """
        if keys:
            await self.read_back()
        held = sorted(key for key in keys if key in self.digests)
        if not held or not self.binding.resource.capture_deletes:
            return
        self.entry.sent.deleted_at = at
        for start in range(0, len(held), _KEYS_PER_COMMIT):
            batch = held[start : start + _KEYS_PER_COMMIT]
            gone = [key for key in batch if self.digests.pop(key, None) is not None]
            self._state.size -= len(gone)
            await self._commit(list(map(tombstone, gone)), dict.fromkeys(gone), len(gone) * _TOMBSTONE_BYTES)

    def check_room(self) -> None:
        """Raises ReadError if new records were left out since the last check."""
        size_when_full = self._size_when_full
        self._size_when_full = None
        if size_when_full is not None:
            error = ReadError(
                f"It would take this shard past {self._limit:,} records, the most that Flow's state can "
                f"hold. {_HOW_TO_SPLIT}"
            )
            has_made_room = self._state.size < size_when_full
            error.retry_after = None if has_made_room else DAY
            raise error

    async def _commit(self, documents: list[Json], digests: Mapping[str, str | None], size: int) -> None:
        if not self._closed:
            self.tally.sent += len(documents)
            change = self._state.take_change(self.binding.id, digests)
            self._outbox.put(Commit(change, self.binding, documents, size=size))
        await self._outbox.wait_for_room()

    def _grow(self, added: int) -> bool:
        """Counts new records towards the limit. False if they do not fit."""
        size = self._state.size + added
        if self._limit and added:
            if size > self._limit:
                return False
            warn_of_size(self._state.size, size, self._limit)
        self._state.size = size
        return True


def empty_ledger(state: State, resource_id: ResourceId) -> Iterator[StateChange]:
    """Forgets every record of a binding. It goes key by key, because Flow cannot fold a null ledger."""
    digests = state.entries[resource_id].digests
    keys = list(digests)
    state.size -= len(keys)
    digests.clear()
    for start in range(0, len(keys), _KEYS_PER_COMMIT):
        yield state.take_change(resource_id, dict.fromkeys(keys[start : start + _KEYS_PER_COMMIT]))


def warn_of_size(before: int, after: int, limit: int) -> None:
    """Warns as the state's size passes 80% of the limit."""
    if before <= 0.8 * limit < after:
        log.warning(
            "This shard holds %s of at most %s records. %s", f"{after:,}", f"{limit:,}", _HOW_TO_SPLIT
        )
