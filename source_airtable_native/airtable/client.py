"""Sends one request to Airtable: paced, authenticated, retried, and its failure classified."""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import orjson

from .auth import Auth
from .errors import BadToken, MonthlyCap, NoAccess, Rejected, Unavailable, kind_and_message
from .http import CallFailed, Http, Response
from .pacing import Pacer

log = logging.getLogger(__name__)

Json = dict[str, Any]
Clock = Callable[[], float]

_ATTEMPTS = 5
_PENALTIES = 6
_LONGEST_RETRY_AFTER = 300.0


@dataclass
class _Line:
    """What the calls to one base share. httpx's pool slows as it grows, so each base has its own."""

    http: Http
    pacer: Pacer
    capped_until: float = -math.inf
    latency: float = 0.0


class Client:
    def __init__(
        self, url: str, auth: Auth, *, rate: float, clock: Clock, transport: httpx.AsyncBaseTransport | None
    ) -> None:
        self.calls = self._taken = 0
        self._url = url
        self._auth = auth
        self._rate = rate
        self._transport = transport
        self._large_response_turn = asyncio.Lock()
        self._token_pacer = Pacer(10 * rate)
        self._lines: dict[str, _Line] = {}
        self._time = asyncio.get_running_loop().time
        self._offset = clock() - self._time()

    def airtable_time(self) -> float:
        """The time at Airtable, from the `Date` of its responses. The host's clock may be wrong."""
        return self._time() + self._offset

    def take_new_calls(self) -> int:
        """The number of calls since this was last asked."""
        new, self._taken = self.calls - self._taken, self.calls
        return new

    def calls_per_answer(self, base_id: str) -> float:
        """How many calls the base allows in the time that one answer takes."""
        line = self._line(base_id)
        return line.latency * line.pacer.rate

    async def close(self) -> None:
        for line in self._lines.values():
            await line.http.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        base_id: str = "",
        expect: str = "",
        params: dict[str, str] | None = None,
        body: Json | None = None,
        attempts: int = _ATTEMPTS,
        bulk: bool = False,
    ) -> Json:
        """The response's body, which holds the key `expect`."""
        line = self._line(base_id)
        failures = penalties = renewals = 0
        while True:
            if self._time() < line.capped_until and not path.startswith("/v0/meta/"):  # The cap spares those.
                raise MonthlyCap
            await line.pacer.wait(bulk)
            turn, token = self._time(), await self._auth.token()
            if self._time() - turn > 0.05:
                continue  # Calls that waited for a new token would all leave at once.
            delay = 2.0**failures
            try:
                response = await self._send(line, method, path, token, params, body)
            except CallFailed as error:
                problem = str(error)
            else:
                status, answer = response.status, _decode(response.content)
                if status == 200 and answer is not None and (not expect or expect in answer):
                    return answer
                kind, message = kind_and_message(answer or {})
                problem = f"HTTP {status} {kind or 'with a body that is not from Airtable'}"
                if status == 401:
                    await self._auth.rejected(token)
                    if (renewals := renewals + 1) > 2:
                        raise BadToken("Airtable rejects even a renewed token (HTTP 401). Sign in again.")
                    continue
                if kind == "PUBLIC_API_BILLING_LIMIT_EXCEEDED":
                    line.capped_until = self._time() + MonthlyCap.retry_after - 60
                    raise MonthlyCap
                if status == 429:
                    line.pacer.penalize()
                    log.warning("Airtable's rate limit was hit (%s). Pausing for 30 s.", base_id or path)
                    if (penalties := penalties + 1) < _PENALTIES:
                        continue
                    raise Unavailable(
                        "Airtable keeps answering that the rate limit is reached. Look for other "
                        "integrations that use this base."
                    )
                if kind and 400 <= status < 500:
                    refusal = NoAccess if status in (403, 404) else Rejected
                    raise refusal(f"Airtable refused the request: {message or kind}", kind)
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    delay = max(delay, min(float(asked), _LONGEST_RETRY_AFTER))
            if (failures := failures + 1) >= attempts:
                raise Unavailable(
                    f"Can't reach Airtable at {self._url} ({problem}). Check the network and "
                    "status.airtable.com, or try again later."
                )
            log.debug("%s %s failed (%s). Trying again in %.0f s.", method, path, problem, delay)
            await asyncio.sleep(delay)

    async def _send(
        self,
        line: _Line,
        method: str,
        path: str,
        token: str,
        params: dict[str, str] | None,
        body: Json | None,
    ) -> Response:
        sent = self._time()
        self.calls += 1
        response = await line.http.request(
            method, self._url + path, params=params, json=body, headers={"Authorization": f"Bearer {token}"}
        )
        took = self._time() - sent
        line.latency = (took + (line.latency or took)) / 2
        if response.status == 200 and (date := parsedate_tz(response.headers.get("date", ""))):
            # The Date was stamped between sending and now, and cut to whole seconds.
            stamp = mktime_tz(date)
            self._offset = min(max(self._offset, stamp - self._time()), stamp + 1 - sent)
        return response

    def _line(self, base_id: str) -> _Line:
        if base_id not in self._lines:
            http = Http(self._url, self._transport, self._large_response_turn)
            self._lines[base_id] = _Line(http, Pacer(self._rate, self._token_pacer))
        return self._lines[base_id]


def _decode(content: bytes) -> Json | None:
    try:
        body = orjson.loads(content)
    except orjson.JSONDecodeError:
        # JavaScript can emit half of a surrogate pair, which orjson refuses. It becomes U+FFFD.
        try:
            text = json.dumps(json.loads(content), ensure_ascii=False)
            body = orjson.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        except (ValueError, RecursionError):
            return None
    return body if isinstance(body, dict) else None
