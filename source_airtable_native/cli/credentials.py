"""The file in which `login` keeps OAuth tokens, and the commands renew them."""

import asyncio
import os
import re
from pathlib import Path

from filelock import FileLock

from ..airtable.oauth import SIGN_IN_AGAIN, Refresh
from ..config import AIRTABLE_URL, OAuthCredentials
from ..errors import SettingsError
from .files import replace_file


class CredentialsFile:
    def __init__(self, api_url: str) -> None:
        """Each address has its own file, so that trying the sandbox leaves the real grant alone."""
        address = api_url.strip().lower().rstrip("/").removesuffix("/v0")
        place = "" if address == AIRTABLE_URL else re.sub(r"\W+", "-", f"-{address.partition('//')[2]}")
        folder = Path(
            os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "source-airtable-native"
        )
        path = Path(os.environ.get("AIRTABLE_CREDENTIALS") or folder / "credentials.json")
        self.path = path.with_stem(path.stem + place)
        self.lock = FileLock(f"{self.path}.lock", thread_local=False)

    def read(self) -> OAuthCredentials:
        try:
            return OAuthCredentials.model_validate_json(self.path.read_text("utf-8-sig"))
        except ValueError:
            raise SettingsError(f"{self.path} is damaged. {SIGN_IN_AGAIN}") from None

    def write(self, credentials: OAuthCredentials) -> None:
        replace_file(self.path, credentials.model_dump_json(indent=2).encode(), mode=0o600)

    async def renew(self, current: OAuthCredentials, refresh: Refresh) -> OAuthCredentials:
        with await asyncio.to_thread(self.lock.acquire):
            stored = self.read()
            if stored.access_token != current.access_token:
                return stored  # Another process has renewed them.
            self.write(stored)  # Fails now, while the old tokens are alive, if it is going to.
            renewed = await refresh(stored)
            self.write(renewed)
            return renewed
