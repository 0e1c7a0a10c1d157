"""The folder or bucket that files are copied to, through obstore. Every method blocks."""

import glob
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from ...errors import DestinationError, SettingsError, missing_extra
from ...settings.models import Attachments

PART_BYTES = 8 * 2**20
"""A larger file is stored in parts of this size, which become the file only when all have come."""

PARTS_AT_ONCE = 2


class StoreFailed(DestinationError):
    """The folder or bucket cannot be used now."""


class FileStore:
    """Stores each file whole or not at all."""

    def __init__(self, url: str, settings: Attachments) -> None:
        """Raises SettingsError if the place cannot be used. It makes no request."""
        try:
            from obstore.exceptions import BaseError
            from obstore.store import LocalStore, from_url
        except ImportError:
            raise missing_extra("Copying attachments", "files") from None
        self._url = url
        self._errors = (BaseError, OSError)
        self._folder = None if "://" in url else Path(url)
        try:
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
            self._store = (
                LocalStore(self._folder) if self._folder else from_url(url, **_options(url, settings))
            )
        except (*self._errors, ValueError) as error:
            raise SettingsError(f"Attachments can't go to {url}: {_cause(error)}. Correct that.") from None

    def put(self, location: str, content: bytearray | Iterator[bytes]) -> None:
        """Stores a file. If the iterator raises, nothing is stored."""
        with self._plain_errors():
            try:
                self._store.put(location, content, chunk_size=PART_BYTES, max_concurrency=PARTS_AT_ONCE)
            except BaseException:
                self._remove_parts(location)
                raise

    def look_for(self, location: str, size: int | None) -> tuple[int, str] | None:
        """The size and SHA-256 of a file that is already there, unless it should have another size."""
        with self._plain_errors():
            self._remove_parts(location)
            try:
                stored_size = self._store.head(location)["size"]
            except FileNotFoundError:
                return None
            if size not in (None, stored_size):
                return None
            digest = hashlib.sha256()
            for chunk in self._store.get(location).stream(PART_BYTES // 8):
                digest.update(chunk)
            return stored_size, digest.hexdigest()

    def check(self) -> None:
        """Raises StoreFailed unless the place can be listed."""
        with self._plain_errors():
            if self._folder:
                os.scandir(self._folder).close()
            else:
                self._store.list_with_delimiter()

    def sizes(self) -> dict[str, int]:
        """The size of every file, by location."""
        with self._plain_errors():
            return {file["path"]: file["size"] for files in self._store.list() for file in files}

    def _remove_parts(self, location: str) -> None:
        """In a folder, a kill leaves the unfinished file behind as `<name>#<number>`."""
        if self._folder:
            path = self._folder / location
            for part in path.parent.glob(f"{glob.escape(path.name)}#*"):
                part.unlink(missing_ok=True)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            raise StoreFailed(
                f"Can't store attachments in {self._url}: {_cause(error)}. Check that it exists, has room, "
                "and may be written and listed."
            ) from None


def _options(url: str, settings: Attachments) -> dict[str, Any]:
    """What the settings leave out, obstore takes from the environment."""
    key_id = settings.access_key_id
    secret = settings.secret_access_key
    by_scheme = {
        "s3": {"endpoint": settings.endpoint, "region": settings.region},
        "az": {"endpoint": settings.endpoint, "account_name": key_id, "account_key": secret},
        "gs": {"service_account_key": secret},
    }
    by_scheme["s3"] |= {"access_key_id": key_id, "secret_access_key": secret}
    return {
        "config": {key: value for key, value in by_scheme[url.partition(":")[0]].items() if value},
        # Plain http is used only if an endpoint asks for it.
        "client_options": {"timeout": timedelta(minutes=5), "allow_http": True},
        "retry_config": {"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
    }


def _cause(error: Exception) -> str:
    """The error's first line. The later ones hold the library's own structures."""
    return " ".join(str(error).partition("\n\n")[0].split())[:300].rstrip(".")
