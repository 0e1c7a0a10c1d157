"""Captures what is small enough to list whole each time: metadata, and the comments of a record."""

from collections.abc import Awaitable, Callable, Collection

import orjson

from ...airtable.responses import Json
from ..read_mode import ReadMode
from ..state.ledger import Ledger
from ..table.documents import compare_whole, tombstone
from ..turn import Turn


class Listing:
    """The `Reader` of a binding whose items replace their earlier versions, one group at a time.

    A ledger key is `<group>/<item id>`. A group is a record for comments, and a base for `tables`.
    """

    def __init__(self, ledger: Ledger, read: Callable[["Listing", Turn], Awaitable[None]]) -> None:
        """`read` lists the items, and gives them to `replace`."""
        self.ledger = ledger
        self._read = read
        self._reading = ledger.entry.reading
        self._reading.mode = ReadMode.LISTING
        self._keys_by_group: dict[str, set[str]] = {}

    async def start(self) -> None:
        """There is no schema to announce."""

    def stop(self) -> None:
        """It holds nothing that others share."""

    def note_linked(self, record_ids: Collection[str]) -> None:
        """Nothing in it is computed from other records."""

    async def follow_links(self) -> None:
        """There are no links to follow."""

    async def sync(self, turn: Turn) -> None:
        await self.ledger.read_back()
        self._keys_by_group = {}
        for key in self.ledger.digests:
            self._keys_by_group.setdefault(key.partition("/")[0], set()).add(key)
        await self._read(self, turn)
        self._reading.scan_request = None

    def groups(self) -> set[str]:
        """The groups of which the destination holds items."""
        return set(self._keys_by_group)

    def size_of(self, group: str) -> int:
        """How many items of a group the destination holds."""
        return len(self._keys_by_group.get(group, ()))

    async def replace(self, group: str, items: list[Json], shared: Json) -> None:
        """Makes the group hold just these items. `shared` goes into each document, tombstones too."""
        ledger = self.ledger
        current = {f"{group}/{item['id']}": shared | item for item in items}
        updates = {}
        for key, item in current.items():
            if update := compare_whole(item, ledger.entry.sent.salt, ledger.digests.get(key)):
                updates[key] = update
        ledger.tally.read += len(items)
        await ledger.send(updates, size=len(orjson.dumps(updates)))
        gone = self._keys_by_group.pop(group, set()) - current.keys()
        if current:
            self._keys_by_group[group] = set(current)
        await ledger.delete(gone, lambda key: tombstone(shared | {"id": key.partition("/")[2]}))
