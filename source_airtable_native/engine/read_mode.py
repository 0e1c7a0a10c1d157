"""The ways in which a binding is kept up to date."""

from enum import Enum


class ReadMode(Enum):
    """How a binding is normally read. The values are those of the stored state."""

    FEED = "feed"
    POLL = "poll"
    FULL_REFRESH = "scan"
    LISTING = "list"

    @property
    def label(self) -> str:
        """Its name for users."""
        return self.name.lower().replace("_", " ")

    @property
    def is_incremental(self) -> bool:
        """Whether it reads only changes, and so needs the schedule to find all the rest."""
        return self in (ReadMode.FEED, ReadMode.POLL)
