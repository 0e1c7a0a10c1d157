"""Checks that each file is in the folder or bucket, with the right size."""

import asyncio

from ..state.file_ledger import FileLedger
from .session import Files


class FileAudit:
    """It begins before the records are read, so that their fresh links can bring back what is missing."""

    def __init__(self, ledger: FileLedger, sizes: dict[str, int]) -> None:
        self._ledger = ledger
        self._sizes = sizes
        self._were_stored = {key for key, entry in ledger.entries.items() if not entry.unfinished}

    @classmethod
    async def begin(cls, files: Files) -> "FileAudit | None":
        """Lists the store, and notes in the ledger what it lacks. None if files are not copied."""
        if not files.store:
            return None
        files.ledger.begin(is_ours=lambda _: True)
        audit = cls(files.ledger, await asyncio.to_thread(files.store.sizes))
        for key, entry in list(files.ledger.entries.items()):
            is_gone = not entry.unfinished and not audit._is_in_place(key)
            is_back = entry.unfinished and entry.unfinished.is_lost and audit._is_in_place(key)
            if is_gone or is_back:
                files.ledger.note_unchecked(key)
        return audit

    def findings(self) -> tuple[int, list[str], list[str]]:
        """The number of files, and the locations of those that are missing and of those not yet copied."""
        ledger = self._ledger
        pending = {key for keys in ledger.unfinished.values() for key in keys}
        missing = {key for key in self._were_stored if ledger.entries[key].unfinished}
        behind = {key for key in pending - missing if not self._is_in_place(key)}
        count = len(self._were_stored | pending)
        return count, sorted(map(ledger.location, missing)), sorted(map(ledger.location, behind))

    def not_restored(self) -> list[str]:
        """After a repair, the locations of the files that were stored once, and still are not."""
        ledger = self._ledger
        return sorted(ledger.location(key) for key in self._were_stored if ledger.entries[key].unfinished)

    def _is_in_place(self, key: str) -> bool:
        size = self._sizes.get(self._ledger.location(key))
        return size is not None and self._ledger.entries[key].size in (None, size)
