"""One binding's account of what its destination holds. Every change to it leaves as a commit."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ..airtable.errors import ReadError
from ..airtable.responses import Json
from ..settings.durations import DAY
from .commits import Binding, Commit, Outbox
from .documents import Change, tombstone
from .shape import Shape
from .state import Entry, State

log = logging.getLogger(__name__)

_KEYS_PER_COMMIT = 1000
_SPLIT = "Split the capture's shard, which divides the bases, or give further tables a second capture."


@dataclass
class Tally:
    """What the current or last sync has done."""

    read: int = 0
    sent: int = 0
    busy: bool = False
    met_new_choice: bool = False


class Ledger:
    def __init__(self, binding: Binding, state: State, outbox: Outbox, limit: int | None) -> None:
        """`limit` is the most records that all ledgers of the state may hold together."""
        self.binding = binding
        self.tally = Tally()
        self._state = state
        self._outbox = outbox
        self._limit = limit
        self._full_at: int | None = None
        self.digests = state.ledgers.setdefault(binding.id, {})

        entry = state.entries.setdefault(
            binding.id,
            Entry(destination=binding.destination, pins=state.common.other_pins.get(str(binding.id), {})),
        )
        if entry.destination != binding.destination:
            self._empty()
            entry = state.entries[binding.id] = Entry(destination=binding.destination, pins=entry.pins)
        self.entry = entry
        if entry.backfill != binding.backfill and self.digests:
            self.resend()
        entry.name, entry.number, entry.discovered = binding.name, binding.number, binding.discovered
        entry.target, entry.backfill = binding.target, binding.backfill
        outbox.put(Commit(state.patch(binding.id)))

    def _empty(self) -> None:
        """Forgets every record. It goes key by key, because Flow cannot fold a ledger that becomes null."""
        keys = list(self.digests)
        self._state.size -= len(keys)
        self.digests.clear()
        for start in range(0, len(keys), _KEYS_PER_COMMIT):
            removed: dict[str, str | None] = dict.fromkeys(keys[start : start + _KEYS_PER_COMMIT])
            self._outbox.put(Commit(self._state.patch(self.binding.id, ledger=removed)))

    @property
    def pages(self) -> float:
        """Of a scan, as far as the ledger knows the table."""
        return max(0, len(self.digests) - self.entry.departed) / self.binding.resource.page_size

    def check_room(self) -> None:
        """Fails if records were left out since the last check."""
        full_at, self._full_at = self._full_at, None
        if full_at is not None:
            error = ReadError(
                f"It would take this shard past {self._limit:,} records, the most that Flow's state can "
                f"hold. {_SPLIT}"
            )
            error.retry_after = None if self._state.size < full_at else DAY
            raise error

    def resend(self) -> None:
        """Makes every record differ from its digests. The ids stay, so that deletes are still found."""
        self.entry.epoch += 1
        self.entry.synced_at = None

    def save(self, shape: Shape | None = None) -> None:
        """Commits what changed in the entry."""
        self._outbox.put(Commit(self._state.patch(self.binding.id), self.binding, shape=shape))

    async def room(self) -> None:
        """Waits while the destination is behind."""
        await self._outbox.room()

    async def send(self, changes: dict[str, Change]) -> None:
        if not self._grow(sum(key not in self.digests for key in changes)):
            # The read goes on without the new records, because its deletes may make room.
            changes = {key: change for key, change in changes.items() if key in self.digests}
            self._full_at, self.entry.fingerprint = self._state.size, ""
        if not changes:
            return
        digests = {key: digest for key, (_, digest) in changes.items()}
        documents = [document for document, _ in changes.values()]
        self.digests.update(digests)
        await self._commit(documents, {**digests})

    async def delete(self, keys: list[str], document_key: Callable[[str], Json]) -> None:
        """Without `capture_deletes` the destination keeps them, and so does the ledger."""
        if not self.binding.resource.capture_deletes:
            return
        for start in range(0, len(keys), _KEYS_PER_COMMIT):
            batch = keys[start : start + _KEYS_PER_COMMIT]
            gone = [key for key in batch if self.digests.pop(key, None) is not None]
            if gone:
                self._state.size -= len(gone)
                await self._commit([tombstone(document_key(key)) for key in gone], dict.fromkeys(gone))

    async def _commit(self, documents: list[Json], ledger: dict[str, str | None]) -> None:
        self.tally.sent += len(documents)
        self._outbox.put(Commit(self._state.patch(self.binding.id, ledger=ledger), self.binding, documents))
        await self.room()

    def _grow(self, added: int) -> bool:
        before, after = self._state.size, self._state.size + added
        if self._limit and added:
            if after > self._limit:
                return False
            warn_of_size(before, after, self._limit)
        self._state.size = after
        return True


def warn_of_size(before: int, after: int, limit: int) -> None:
    """Only as the size passes 80% of the limit."""
    if before <= 0.8 * limit < after:
        log.warning("This shard holds %s of at most %s records. %s", f"{after:,}", f"{limit:,}", _SPLIT)
