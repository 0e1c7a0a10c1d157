"""The file behind `--state`: one line with the whole state, then a merge patch a line for each later change.

Appending keeps a commit's cost independent of the state's size. The patches are folded into the first line
when they outgrow it, and when the capture ends.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import orjson
from filelock import FileLock, Timeout

from ..airtable.responses import Json
from ..engine.state.changes import STATE_ROOT, StateChange, apply_merge_patch
from ..engine.state.commits import Commit
from ..engine.state.ledger import IN_DOUBT, NEW_IN_DOUBT
from ..engine.state.state import State
from ..errors import DestinationError, SettingsError
from ..files import replacing
from ..output import json_line


class StateFile:
    """A state file that one run writes, under a lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(f"{path}.lock", thread_local=False)
        self._state = State(None)
        self._appending: IO[bytes] | None = None
        self._whole_bytes = 0
        self._patch_bytes = 0

    def open(self) -> State:
        """Locks the file, and returns its state, which is empty if the file is new."""
        if self._path.exists() and not self._path.is_file():
            raise SettingsError(f"--state: {self._path} is not a plain file. Give one, or leave --state out.")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise DestinationError(
                f"Another capture is using {self._path}. Stop it, or give this one its own --state."
            ) from None
        if self._path.exists():
            self._state = read_state_file(self._path)
        self._replace(json_line(self._state.whole()))
        return self._state

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Surrounds the storing of a batch of commits, and then folds the patches if they are long."""
        # Only now is the state in memory exactly that after the batch, because the readers run ahead.
        is_long = self._patch_bytes > 4 * self._whole_bytes + 2**20
        whole = json_line(self._state.whole()) if is_long else None
        yield
        if whole:
            self._replace(whole)

    def append(self, change: StateChange) -> None:
        """Stores one change."""
        if change:
            self._append_patch(change.as_merge_patch())

    def close(self, *, finished: bool, problem: str) -> None:
        """Folds the patches of a finished run, or notes why the run failed, and unlocks the file."""
        try:
            if finished:
                self._replace(json_line(self._state.whole()))
            elif problem:
                with suppress(OSError):
                    self._append_patch({STATE_ROOT: {"common": {"stopped": problem}}})
        finally:
            if self._appending:
                with suppress(OSError):  # A write that has failed fails again here.
                    self._appending.close()
            self._lock.release()

    def _append_patch(self, patch: Json) -> None:
        assert self._appending is not None
        self._patch_bytes += self._appending.write(json_line(patch))
        self._appending.flush()

    def _replace(self, whole: bytes) -> None:
        with replacing(self._path) as file:
            file.write(whole)
        if self._appending:
            self._appending.close()
        self._appending = self._path.open("ab")
        self._whole_bytes = len(whole)
        self._patch_bytes = 0


def in_doubt(commit: Commit) -> Mapping[str, str | None]:
    """The digests to store before documents leave that may or may not arrive.

    They match nothing, so the next read of these records sends them, whatever they then hold.
    """
    if not commit.documents:
        return commit.change.digests
    return {
        key: NEW_IN_DOUBT if document["_meta"]["op"] == "c" else IN_DOUBT
        for key, document in zip(commit.change.digests, commit.documents, strict=True)
    }


def read_state_file(path: Path) -> State:
    """The state in a file, which a run may be writing."""
    if not path.is_file():
        raise SettingsError(f"There is no file {path}. Give the path that `capture --state` was given.")
    try:
        stored = _read_lines(path)
    except (ValueError, AttributeError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise SettingsError(
            f"{path} is not a state file, or it is damaged. Check the path; a database goes after --from. If "
            "it is the right file, restore it from a backup, or give a new path to capture everything again."
        )
    return State(stored)


def _read_lines(path: Path) -> Any:
    with path.open("rb") as file:
        first = file.readline().removeprefix(BOM_UTF8)
        if not first.startswith(b'{"airtable"'):
            first += file.read()  # Someone has reformatted it, so it has no patches.
        stored = orjson.loads(first) if first and not first.isspace() else {}
        del first  # It can be tens of megabytes.
        for line in file:
            if line.endswith(b"\n") and not line.isspace():  # A kill can cut the last line short.
                apply_merge_patch(stored, orjson.loads(line))
    return stored
