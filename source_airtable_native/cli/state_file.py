"""The file behind `--state`: one line with the whole state, then a line for each later patch.

Appending keeps a commit's cost independent of the state's size. The patches are folded in when they
outgrow the first line, and when the capture ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from ..airtable.client import Json
from ..config import SettingsError
from ..engine.state import merge
from ..flow.responses import line
from .files import replace_file


def read_state(path: Path) -> Json:
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        # Only our own one-line first state can have patches after it. A kill can cut the last one short.
        first, *patches = text.split("\n") if text.startswith('{"airtable"') else [text]
        state = orjson.loads(first.strip() or "{}")
        for patch in filter(str.strip, patches[:-1]):
            merge(state, orjson.loads(patch))
        if isinstance(state, dict):
            return state
    except (ValueError, AttributeError):
        pass
    raise SettingsError(
        f"{path} is not a state file, or it is damaged. Check the path, restore the file from a backup, "
        "or remove it to capture everything again."
    )


class StateFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._whole = self._patches = 0  # bytes

    def append(self, patch: Json) -> None:
        if not self._whole or self._patches > 4 * self._whole + 2**20:
            self.fold()
        with self._path.open("ab") as file:
            self._patches += file.write(line(patch))

    def fold(self) -> None:
        content = line({"airtable": {}} | read_state(self._path))
        replace_file(self._path, content)
        self._whole, self._patches = len(content), 0


@contextmanager
def locked_state(path: Path) -> Iterator[StateFile]:
    try:
        lock = FileLock(f"{path}.lock").acquire(blocking=False)
    except Timeout:
        raise SettingsError(
            f"Another capture is using {path}. Stop it, or give this one its own --state."
        ) from None
    with lock:
        file = StateFile(path)
        yield file
        file.fold()
