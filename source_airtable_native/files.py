"""Writes a file so that a crash leaves either the old one or the new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path, *, public: bool = False) -> Iterator[IO[bytes]]:
    """Gives a file that takes the path's place once it is written whole.

    An existing file keeps its permissions. A new one is for its owner alone, unless it is `public`.
    """
    path = path.resolve()
    temporary = path.with_name(f"{path.name}.new")
    new_mode = 0o666 if public else 0o600
    with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, new_mode)) as file:
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        yield file
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
