"""What all parts of a sandbox share: its clock, its dice and its switches."""

import asyncio
import random
import string
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import lru_cache

from .calls import Json, Switches

_ALPHABET = string.digits + string.ascii_letters

USER = {"id": "usrSandbox0000000", "email": "user@example.com", "permissionLevel": "create", "name": "User"}
SYSTEM = {"source": "system"}


class World:
    def __init__(self, clock: Callable[[], float], seed: int) -> None:
        self.clock = clock
        self.switches = Switches()
        self.origin = "http://127.0.0.1"
        """Where the sandbox is served, which its attachments' URLs begin with."""
        self.uploads: dict[str, tuple[float, bytes]] = {}
        """When each attachment was uploaded, and its content, by id."""
        self.loop: asyncio.AbstractEventLoop | None = None
        """The event loop that answers calls, on which pings are sent."""
        self.post_ping: Callable[[str, dict[str, str], bytes], Awaitable[bool]] | None = None
        """Takes a ping's URL, headers and body in process, in place of HTTP."""
        self.actor: Json = {"source": "client", "sourceMetadata": {"user": USER}}
        """Who makes the edits, as a payload's `actionMetadata` says it."""
        self.dice = random.Random(seed)
        self._ids = random.Random(seed)  # Its own, so that reads do not change which ids records get.

    def new_id(self, prefix: str) -> str:
        return prefix + "".join(
            (self.dice if prefix in ("itr", "ach", "oaa", "oar", "oac") else self._ids).choices(
                _ALPHABET, k=14
            )
        )

    def stamp(self) -> int:
        """Record times are rounded to the nearest second, so they can lie in the future."""
        return round(self.clock())


@lru_cache(maxsize=1024)
def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
