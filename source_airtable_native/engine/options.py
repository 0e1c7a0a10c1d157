"""How one run of a capture differs from another with the same settings."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b

from ..settings.resource_id import ResourceId

WHOLE_RANGE = (0, 2**32 - 1)


@dataclass(frozen=True)
class RunOptions:
    """The options of one run."""

    once: bool = False
    """Whether it reads every binding whatever its interval, and then ends."""
    resync: Collection[ResourceId] = ()
    """The resources to send again."""
    needs_schemas: bool = False
    """Whether the destination must get every table's schema at the start, even if the budget defers it."""
    uses_feed: bool = True
    """False where no later run would come back to read a webhook."""
    key_range: tuple[int, int] = WHOLE_RANGE
    """The part of all bases that this shard of a Flow capture reads."""
    record_limit: int | None = None
    """The most records that the state can hold."""
    files_url: str = ""
    """Where the files of attachments are copied to, or empty text."""
    settings_hash: str = ""
    """In a single run, a hash of all that decides what is captured."""
    ping_url: str = ""
    """Where Airtable sends its pings, or empty text."""

    @property
    def share(self) -> float:
        """The shard's part of the whole capture."""
        first, last = self.key_range
        return (last - first + 1) / 2**32

    def includes(self, resource_id: ResourceId) -> bool:
        """Whether the shard reads a resource. It takes whole bases, since they share a rate limit."""
        if resource_id.kind.is_metadata:
            return self.key_range[0] == 0
        return self.includes_base(resource_id.base_id)

    def includes_base(self, base_id: str) -> bool:
        """Whether the shard reads a base."""
        first, last = self.key_range
        return first <= int.from_bytes(blake2b(base_id.encode(), digest_size=4).digest()) <= last
