"""The ways in which a binding is kept up to date, and the reasons to read a table whole."""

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


class ScanReason(Enum):
    """Why a table is read whole. Each value completes the sentence "It is scanned because"."""

    FIRST_LOAD = "this is its first load"
    RESEND = "all of its records are to be sent again"
    FIELDS_CHANGED = "its fields have changed"
    SETTINGS_CHANGED = "its settings have changed"
    FEED_GAP = "the change feed may have missed a change"
    FULL_REFRESH = "its full refresh is due"
    MANY_CHANGES = "that costs fewer calls than fetching its many changed records"
    SCHEDULE = "its schedule is due"
    UNFINISHED = "its last scan did not finish"
    REQUESTED_EARLIER = "an earlier run asked for a scan"
    RECORDS_LEFT_OUT = "there was no room for some of its records"

    @property
    def can_wait(self) -> bool:
        """Whether the table's changes can be read in another way, until the budget pays for such a scan."""
        return self not in (ScanReason.FIRST_LOAD, ScanReason.MANY_CHANGES)
