"""The signed notifications that tell a webhook's owner of new payloads."""

import asyncio
import hashlib
import hmac
from urllib.parse import urlsplit

import httpx
import orjson

from .world import World, iso

_RETRIES = 13
_FIRST_PAUSE = 10  # Doubling from here, the retries take about a day.
_PATIENCE = 25


async def post_on_loopback(url: str, headers: dict[str, str], body: bytes) -> bool:
    """Whether a ping was answered with success. The sandbox contacts no other machine."""
    if urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        return False
    try:
        async with httpx.AsyncClient(trust_env=False, timeout=_PATIENCE) as client:
            return (await client.post(url, headers=headers, content=body)).status_code in (200, 204)
    except httpx.HTTPError:
        return False


class Pinger:
    """Sends one webhook's pings."""

    def __init__(
        self,
        world: World,
        loop: asyncio.AbstractEventLoop,
        base_id: str,
        hook_id: str,
        url: str,
        secret: bytes,
    ) -> None:
        self.is_enabled = True
        self.sent = 0
        self._world = world
        self._about = {"base": {"id": base_id}, "webhook": {"id": hook_id}}
        self._url = url
        self._secret = secret
        self._loop = loop
        self._has_news = False
        self._task: asyncio.Task[None] | None = None

    def notify(self) -> None:
        """Notes a new payload. Tests edit the sandbox from other threads."""
        self._loop.call_soon_threadsafe(self._begin)

    def _begin(self) -> None:
        self._has_news = True
        if self.is_enabled and (not self._task or self._task.done()):
            self._task = self._loop.create_task(self._deliver())

    async def _deliver(self) -> None:
        """Payloads that come while a ping is on its way are merged into one more."""
        failures = 0
        while self._has_news and self.is_enabled:
            await asyncio.sleep(
                _FIRST_PAUSE * 2 ** (failures - 1) if failures else self._world.switches.ping_delay
            )
            self._has_news = False
            if await self._send():
                failures = 0
                continue
            self._has_news = True
            failures += 1
            self.is_enabled &= failures <= _RETRIES

    async def _send(self) -> bool:
        world = self._world
        if world.dice.random() < world.switches.ping_drop_rate:
            return True
        body = orjson.dumps(self._about | {"timestamp": iso(world.clock())})
        mac = hmac.new(self._secret, body, hashlib.sha256).hexdigest()
        headers = {"Content-Type": "application/json", "X-Airtable-Content-MAC": f"hmac-sha256={mac}"}
        post = world.post_ping or post_on_loopback
        self.sent += 1
        answers = [await post(self._url, headers, body) for _ in range(1 + world.switches.ping_repeats)]
        return any(answers)
