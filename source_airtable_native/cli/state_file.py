"""The file behind `--state`: one line with the whole state, then a line for each later patch.

Appending keeps a commit's cost independent of the state's size. The patches are folded in when they
outgrow the first line, and when the capture ends.
"""

from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from ..engine.changes import apply_merge_patch
from ..engine.commits import Commit
from ..engine.documents import IN_DOUBT
from ..engine.state import State
from ..errors import DestinationError, SettingsError
from ..flow.responses import line
from .files import replace_file


def read_state(path: Path) -> State:
    if not path.is_file():
        raise SettingsError(f"There is no file {path}. Give the path that `capture --state` was given.")
    try:
        with path.open("rb") as file:
            first = file.readline().removeprefix(BOM_UTF8)
            if not first.startswith(b'{"airtable"'):
                first += file.read()  # Someone has reformatted it, so it has no patches.
            stored = orjson.loads(b"{}" if first.isspace() else first or b"{}")
            del first
            for patch in file:
                if patch.endswith(b"\n") and patch.strip():  # A kill can cut the last one short.
                    apply_merge_patch(stored, orjson.loads(patch))
        if isinstance(stored, dict):
            return State(stored)
    except (ValueError, AttributeError, RecursionError):
        pass
    raise SettingsError(
        f"{path} is not a state file, or it is damaged. Check the path; a database goes after --from. If "
        "it is the right file, restore it from a backup, or give a new path to capture everything again."
    )


class StateFile:
    def __init__(self, path: Path) -> None:
        self.state = read_state(path) if path.exists() else State(None)
        self._path = path
        self._whole = self._patches = 0  # bytes
        self.fold()

    async def store(self, send: Callable[[list[Commit]], Awaitable[None]], commits: list[Commit]) -> None:
        # Only now is the state in memory exactly that after these commits: the engine runs ahead.
        folded = line(self.state.whole()) if self._patches > 4 * self._whole + 2**20 else None
        for commit in commits:
            # Output and file cannot change together, so the file first says which records are on their way.
            if commit.documents:
                self._append(
                    line(
                        replace(
                            commit.change, digests=dict.fromkeys(commit.change.digests, IN_DOUBT)
                        ).as_merge_patch()
                    )
                )
            await send([commit])
            self._append(line(commit.change.as_merge_patch()))
        if folded:
            self.fold(folded)

    def fold(self, content: bytes | None = None) -> None:
        content = content or line(self.state.whole())
        replace_file(self._path, content)
        self._whole, self._patches = len(content), 0

    def _append(self, patch: bytes) -> None:
        with self._path.open("ab") as file:
            self._patches += file.write(patch)


@contextmanager
def locked_state(path: Path) -> Iterator[StateFile]:
    if path.exists() and not path.is_file():
        raise SettingsError(f"--state: {path} is not a plain file. Give one, or leave --state out.")
    try:
        lock = FileLock(f"{path}.lock").acquire(blocking=False)
    except Timeout:
        raise DestinationError(
            f"Another capture is using {path}. Stop it, or give this one its own --state."
        ) from None
    with lock:
        file = StateFile(path)
        yield file
        file.fold()
