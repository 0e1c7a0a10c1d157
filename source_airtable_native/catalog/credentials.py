"""The file in which `login` keeps OAuth tokens, and the commands renew them."""

import asyncio
import os
import re
from pathlib import Path

from filelock import FileLock

from ..airtable.oauth import SIGN_IN_AGAIN, Refresh
from ..errors import SettingsError
from ..files import replacing
from ..settings.models import AIRTABLE_URL, OAuthCredentials


class CredentialsFile:
    """The `TokenStore` of the commands.

    Each API address has its own, so the sandbox leaves a real grant alone.
    """

    def __init__(self, api_url: str) -> None:
        address = api_url.strip().lower().rstrip("/").removesuffix("/v0")
        suffix = "" if address == AIRTABLE_URL else re.sub(r"\W+", "-", f"-{address.partition('//')[2]}")
        config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        default = Path(config_home, "source-airtable-native", "credentials.json")
        path = Path(os.environ.get("AIRTABLE_CREDENTIALS") or default)
        self.path = path.with_stem(path.stem + suffix)
        self.lock = FileLock(f"{self.path}.lock", thread_local=False)

    def read(self) -> OAuthCredentials:
        """The tokens that were saved last."""
        try:
            return OAuthCredentials.model_validate_json(self.path.read_text("utf-8-sig"))
        except ValueError:
            raise SettingsError(f"{self.path} is damaged. {SIGN_IN_AGAIN}") from None

    def write(self, credentials: OAuthCredentials) -> None:
        """Saves tokens, for their owner's eyes alone."""
        with replacing(self.path) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(credentials.model_dump_json(indent=2).encode())

    async def renew(self, current: OAuthCredentials, refresh: Refresh) -> OAuthCredentials:
        with await asyncio.to_thread(self.lock.acquire):
            stored = self.read()
            if stored.access_token != current.access_token:
                return stored  # Another process has renewed them.
            self.write(stored)  # Fails now, while the old tokens are alive, if it is going to.
            renewed = await refresh(stored)
            self.write(renewed)
            return renewed
