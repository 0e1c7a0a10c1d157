"""Works out which records one sync fetches for the feed, and which deserve a second look.

A payload can run ahead of the records. So a named record that did not show its change is fetched again at
the next interval, and one that was read within a minute of its change is fetched again after that minute.
"""

from heapq import nlargest

from ..airtable.formulas import PAGE_SIZE
from .inbox import News
from .ledger import Ledger
from .reads import OVERLAP


class Errand:
    def __init__(self, news: News, ledger: Ledger, now: float) -> None:
        self._news, self._ledger, self._now = news, ledger, now
        entry, digests = ledger.entry, ledger.digests
        self._before = {record_id: digests.get(record_id) for record_id in news.named}
        self.wanted = {
            *(id for id in news.named if id not in news.destroyed or self._deletable(id)),
            *entry.again,
            *(id for id, time in entry.recent.items() if time <= now),
        }

    def gone(self, missing: set[str]) -> set[str]:
        """A record that is missing without having been destroyed gets its second look first.

        On a filtered binding it has simply left the filter.
        """
        if self._ledger.binding.resource.filtered:
            return missing
        pending = self._news.named.keys() | {
            id for id, t in self._ledger.entry.recent.items() if t > self._now
        }
        return {id for id in missing if id in self._news.destroyed or id not in pending}

    def finish(self) -> None:
        news, entry, digests = self._news, self._ledger.entry, self._ledger.digests
        entry.again = sorted(
            id
            for id, before in self._before.items()
            if (self._deletable(id) if id in news.destroyed else digests.get(id) == before)
        )
        times = entry.recent | {id: time + OVERLAP for id, time in news.named.items()}
        recent = [id for id, time in times.items() if time > self._now and id not in news.destroyed]
        # At most one call's worth, so that a bulk edit is not read twice.
        entry.recent = {id: times[id] for id in nlargest(PAGE_SIZE, recent, key=times.__getitem__)}

    def _deletable(self, record_id: str) -> bool:
        return record_id in self._ledger.digests and self._ledger.binding.resource.capture_deletes
