"""Writes a file so that a crash leaves either the old one or the new one."""

import os
from pathlib import Path


def replace_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """Without a mode, an existing file keeps its own, and a new one is for its owner alone."""
    path = path.resolve()
    temporary = path.with_name(f"{path.name}.new")
    with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        temporary.chmod(mode or (path.stat().st_mode if path.exists() else 0o600))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
