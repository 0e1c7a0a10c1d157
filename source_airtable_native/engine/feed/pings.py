"""Takes the pings of a capture's webhooks. A ping is only a hint that a base has new payloads."""

import asyncio
import hmac
import logging
import math
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import orjson

from ...airtable.api import READ_LAG
from ...settings.durations import HOUR, MINUTE
from ..connection import Connection
from ..state.state import State

log = logging.getLogger(__name__)

_LEAST_GAP = 1.0  # seconds between two reads of one base, so that a burst of pings is merged
_LONGEST_DELIVERY = MINUTE
_CLOCK_ERROR = 5
_TRIAL = HOUR


@dataclass
class _Base:
    """The pings of one base. Times are Airtable's, unless noted."""

    pinged_at: float = -math.inf
    last_timestamp: float = -math.inf
    """The time that its newest ping says it was sent."""
    unannounced_at: float | None = None
    """The time of the first payload since then that no ping has announced."""
    was_reported: bool = False
    has_news: bool = False
    """Whether a ping has come since the tables were last woken."""
    since: float = 0
    """The host's time when they were last woken for a ping."""
    waiting: asyncio.Task[None] | None = None
    second_look: asyncio.TimerHandle | None = None


class Pings:
    """Wakes a base's tables after a ping, and knows whether pings work."""

    def __init__(
        self,
        url: str,
        connection: Connection,
        state: State,
        wake: Callable[[str, float], None],
    ) -> None:
        """`wake` is given a base's id, and the time since which a read of its payloads is fresh enough."""
        self.url = url
        self.received = 0
        self._connection = connection
        self._state = state
        self._wake = wake
        self._bases = defaultdict[str, _Base](_Base)
        self._began = connection.airtable_time()

    def receive(self, body: bytes, mac: str) -> bool:
        """Takes a request's body and its signature. False unless one of our webhooks has signed it."""
        try:
            ping = orjson.loads(body)
            base_id = ping["base"]["id"]
            timestamp = datetime.fromisoformat(ping["timestamp"]).timestamp()
            secret = b64decode(self._state.webhook(base_id).secret)
        except (ValueError, KeyError, TypeError):
            return False
        expected = f"hmac-sha256={hmac.digest(secret, body, 'sha256').hex()}"
        if not (secret and mac.isascii() and hmac.compare_digest(expected, mac)):
            return False
        base = self._bases[base_id]
        if timestamp > base.last_timestamp:  # Airtable, or anyone who has seen a ping, may send it again.
            self.received += 1
            base.last_timestamp = timestamp
            base.pinged_at = self._connection.airtable_time()
            base.unannounced_at = None
            base.has_news = True
            self._wake_soon(base_id)
        if base.was_reported:
            base.was_reported = False
            log.info("Pings from base %s arrive again.", base_id)
        return True

    def work(self, base_id: str) -> bool:
        """Whether the base can be left to its pings. At first it is also polled, to show a wrong URL soon."""
        base = self._bases[base_id]
        is_on_trial = base.pinged_at == -math.inf and self._connection.airtable_time() - self._began < _TRIAL
        is_in_doubt = is_on_trial or base.unannounced_at is not None
        return self._state.webhook(base_id).url == self.url and not is_in_doubt

    def last_wake(self, base_id: str) -> float | None:
        """When the base's tables were last woken for a ping, which a table that starts later has missed."""
        return self._bases[base_id].since or None

    def have_stopped(self, base_id: str) -> bool:
        """Whether a payload has waited too long for its ping. The first time, it says so in the log."""
        base = self._bases[base_id]
        now = self._connection.airtable_time()
        if base.unannounced_at is None or now - base.unannounced_at < _LONGEST_DELIVERY:
            return False
        if not base.was_reported:
            base.was_reported = True
            log.warning(
                "Base %s has changed without a ping, so it is polled at the usual interval until one "
                "arrives. Check that Airtable can reach --public-url, and that it leads to --listen.",
                base_id,
            )
        return True

    def note_payloads(self, base_id: str, times: list[float]) -> None:
        """Notes the times of the payloads that a read has found."""
        base = self._bases[base_id]
        unannounced = [time for time in times if time > max(base.pinged_at + _CLOCK_ERROR, self._began)]
        if unannounced and base.unannounced_at is None and self._state.webhook(base_id).url == self.url:
            base.unannounced_at = min(unannounced)

    def look_again(self, base_id: str) -> None:
        """Wakes the tables once more in a minute, for the records that were read just after their change."""
        base = self._bases[base_id]

        def look() -> None:
            base.second_look = None
            self._wake_soon(base_id)

        if not base.second_look:
            base.second_look = asyncio.get_running_loop().call_later(READ_LAG + 2, look)

    def close(self) -> None:
        """Wakes no more tables."""
        for base in self._bases.values():
            if base.waiting:
                base.waiting.cancel()
            if base.second_look:
                base.second_look.cancel()

    def _wake_soon(self, base_id: str) -> None:
        base = self._bases[base_id]
        if not base.waiting:
            base.waiting = asyncio.create_task(self._wait_and_wake(base_id, base))

    async def _wait_and_wake(self, base_id: str, base: _Base) -> None:
        clock = self._connection.clock
        await asyncio.sleep(min(_LEAST_GAP, base.since + _LEAST_GAP - clock()))
        if base.has_news:
            base.since = clock()
        base.has_news = False
        base.waiting = None
        self._wake(base_id, base.since)
