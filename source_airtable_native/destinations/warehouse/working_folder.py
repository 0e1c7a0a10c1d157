"""A temporary folder for dlt's working files. They hold records, so what a killed run has left is removed."""

import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "airtable-dlt-"


class WorkingFolder:
    """A folder that is in use for as long as the lock beside it is held."""

    def __init__(self) -> None:
        parent = Path(tempfile.gettempdir())
        for left_over in parent.glob(f"{_PREFIX}*.lock"):
            with suppress(OSError), FileLock(left_over, blocking=False):  # It may be in use, or not ours.
                _remove(left_over.with_suffix(""))
        self.path = parent / f"{_PREFIX}{secrets.token_hex(8)}"
        self._lock = FileLock(f"{self.path}.lock", mode=0o600, thread_local=False)
        self._lock.acquire()
        self.path.mkdir(mode=0o700)

    def close(self) -> None:
        """Removes the folder."""
        _remove(self.path)
        self._lock.release()


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
