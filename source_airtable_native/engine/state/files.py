"""What is remembered of the files of attachments. A file's key is `<base id>/<attachment id>`."""

from dataclasses import astuple, dataclass
from typing import Any

from pydantic import BaseModel

RECORDS_PER_FILE = 3
"""A file takes about as much of the state as this many records do."""


@dataclass(frozen=True, slots=True)
class Unfinished:
    """What it takes to go on with a file that is not stored."""

    filename: str
    resource: str
    record: str
    """The binding's resource id and the record, from which a new link can be had."""
    problem: str = ""
    failures: int = 0
    retry_at: float = 0
    is_lost: bool = False
    """Whether nothing more is tried, until a record shows the file again."""


@dataclass(frozen=True, slots=True)
class FileEntry:
    """One file."""

    name: str
    """The last part of its location. It is chosen once."""
    size: int | None
    unfinished: Unfinished | None = None
    """None once the file is stored."""

    def dump(self) -> list[Any]:
        """The stored form. It is a list, which a merge patch replaces whole."""
        return [self.name, self.size, *(astuple(self.unfinished) if self.unfinished else ())]

    @classmethod
    def load(cls, stored: list[Any]) -> "FileEntry":
        """Reads what `dump` gave."""
        name, size, *rest = stored
        return cls(name, size, Unfinished(*rest) if rest else None)


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file's new entry, with what a destination may list besides."""

    entry: FileEntry | None
    """None if the file now belongs to another shard."""
    filename: str = ""
    sha256: str | None = None


class FileSummary(BaseModel):
    """Where the files go, and how many there are. `FileLedger` writes it."""

    url: str = ""
    """The place that the entries describe."""
    is_on: bool = False
    stored: int = 0
    stored_bytes: int = 0
    pending: int = 0
    """The files that are still to be copied, the failing ones included."""
    pending_bytes: int = 0
    failing: int = 0
    lost: int = 0
    problem: str = ""
    """The latest reason why files are not stored."""
