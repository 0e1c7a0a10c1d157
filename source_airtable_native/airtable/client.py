"""Sends one request to Airtable: paced, authenticated, retried, and its failure classified."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import TypeVar

from .auth import Auth
from .errors import BadToken, MonthlyCap, NoAccess, Rejected, Unavailable, kind_and_message
from .http import CallFailed, HttpPool, Response, TooLarge
from .meter import Meter, Purpose
from .pacing import Departure, Pacer
from .responses import Json, Malformed, decode

log = logging.getLogger(__name__)

Clock = Callable[[], float]
T = TypeVar("T")

_AIRTABLE_RATE = 5  # calls a second to one base
_MOST_PENALTIES = 6
_MOST_RENEWALS = 2
_LONGEST_RETRY_AFTER = 300.0
_LONGEST_DELAY_AFTER_TURN = 0.05


@dataclass(frozen=True)
class Request:
    """One call to the Web API."""

    method: str
    path: str
    purpose: Purpose
    base_id: str = ""
    """The base whose rate limit the call counts against."""
    params: dict[str, str] | None = None
    body: Json | None = None
    attempts: int = 5
    bulk: bool = False
    """Whether it gives way to reads of fresh changes."""
    largest: int | None = None
    """The most bytes of a response, if the caller can ask for less. A larger one then raises TooLarge."""


@dataclass
class _BaseTraffic:
    """What the calls to one base share."""

    pacer: Pacer
    capped_until: float = -math.inf
    latency: float = 0.0


class Client:
    """The only way to Airtable's Web API."""

    def __init__(
        self, http: HttpPool, auth: Auth, *, rate: float, clock: Clock, jitter: Callable[[], float]
    ) -> None:
        self.meter = Meter()
        self._http = http
        self._auth = auth
        self._jitter = jitter
        pacer = partial(Pacer, has_margin=rate > _AIRTABLE_RATE - 1)
        token_pacer = pacer(10 * rate)
        self._traffic = defaultdict[str, _BaseTraffic](lambda: _BaseTraffic(pacer(rate, token_pacer)))
        self._monotonic = asyncio.get_running_loop().time
        self.knows_time = False
        """Whether a response has told Airtable's time."""
        self._airtable_offset = clock() - self._monotonic()

    def airtable_time(self) -> float:
        """The time at Airtable, from the `Date` of its responses. The host's clock may be wrong."""
        return self._monotonic() + self._airtable_offset

    def calls_per_response(self, base_id: str) -> float:
        """How many calls the base allows in the time that one response takes."""
        traffic = self._traffic[base_id]
        return traffic.latency * traffic.pacer.rate

    async def send(self, request: Request, read: Callable[[Json, int], T]) -> T:
        """What `read` makes of the response's body and size. If it raises Malformed, the call has failed."""
        failures = 0
        while True:
            delay = 2.0**failures
            try:
                response = await self._send_until_admitted(request)
                body = decode(response.content)
                if response.status == 200:
                    return read(body, len(response.content))
                problem = _describe_or_raise(response.status, body)
                delay = max(delay, _retry_after(response))
            except CallFailed as error:
                if request.largest and isinstance(error, TooLarge):
                    raise
                problem = str(error)
            except Malformed as error:
                problem = f"HTTP 200 with a body in which {error}"
            failures += 1
            if failures >= request.attempts:
                raise Unavailable(
                    f"Can't reach Airtable at {self._http.url} ({problem}). Check the network and "
                    "status.airtable.com, or try again later."
                )
            log.debug(
                "%s %s failed (%s). Trying again in %.0f s.", request.method, request.path, problem, delay
            )
            await asyncio.sleep(delay)

    async def _send_until_admitted(self, request: Request) -> Response:
        """Sends the request again after an expired token or a pause for the rate limit."""
        traffic = self._traffic[request.base_id]
        penalties = 0
        renewals = 0
        while True:
            token, departure = await self._take_turn(request, traffic)
            response = await self._send_once(request, traffic, token, departure)
            if response.status == 401:
                await self._auth.rejected(token)
                renewals += 1
                if renewals > _MOST_RENEWALS:
                    raise BadToken("Airtable rejects even a renewed token (HTTP 401). Sign in again.")
            elif response.status == 429:
                penalties += 1
                self._note_limit(request, traffic, response, penalties)
            else:
                return response

    async def _take_turn(self, request: Request, traffic: _BaseTraffic) -> tuple[str, Departure]:
        """Waits until the call may leave, and returns its token."""
        while True:
            is_spared_by_cap = request.path.startswith("/v0/meta/")
            if self._monotonic() < traffic.capped_until and not is_spared_by_cap:
                raise MonthlyCap
            departure = await traffic.pacer.wait(request.bulk)
            turn = self._monotonic()
            token = await self._auth.token()
            await self._http.wait_for_connection()
            await self.meter.wait_for_room(request.base_id)
            # Calls that waited for any of these would all leave at once.
            if self._monotonic() - turn <= _LONGEST_DELAY_AFTER_TURN:
                return token, departure

    async def _send_once(
        self, request: Request, traffic: _BaseTraffic, token: str, departure: Departure
    ) -> Response:
        async def note_departure(event: str, _: object) -> None:
            if event.endswith("send_request_body.complete"):
                departure.time = self._monotonic()
                departure.is_under_way = False
            elif event.endswith(("connect_tcp.started", "send_request_headers.started")):
                departure.is_under_way = True
            elif event.endswith(".failed"):
                departure.is_under_way = False

        sent = self._monotonic()
        self.meter.count(request.base_id, request.purpose)
        response = await self._http.request(
            request.method,
            request.path,
            largest=request.largest,
            params=request.params,
            json=request.body,
            headers={"Authorization": f"Bearer {token}"},
            extensions={"trace": note_departure},
        )
        received = self._monotonic()
        latency = received - sent
        traffic.latency = (latency + (traffic.latency or latency)) / 2
        date = parsedate_tz(response.headers.get("date", ""))
        if response.status == 200 and date:
            # The Date was stamped between sending and receiving, and cut to whole seconds.
            stamp = mktime_tz(date)
            self.knows_time = True
            self._airtable_offset = min(max(self._airtable_offset, stamp - received), stamp + 1 - sent)
        return response

    def _note_limit(
        self, request: Request, traffic: _BaseTraffic, response: Response, penalties: int
    ) -> None:
        """Pauses the base after a 429. Raises if waiting a little will not help."""
        kind, _ = kind_and_message(decode(response.content))
        if kind == "PUBLIC_API_BILLING_LIMIT_EXCEEDED":
            traffic.capped_until = self._monotonic() + MonthlyCap.retry_after - 60
            raise MonthlyCap
        traffic.pacer.penalize(self._jitter())
        log.warning("Airtable's rate limit was hit (%s). Pausing for 30 s.", request.base_id or request.path)
        if penalties >= _MOST_PENALTIES:
            raise Unavailable(
                "Airtable keeps answering that the rate limit is reached. Look for other integrations that "
                "use this base."
            )


def _describe_or_raise(status: int, body: Json) -> str:
    """Raises Airtable's refusal, or describes a failure that is worth another try."""
    kind, message = kind_and_message(body)
    if kind and 400 <= status < 500:
        refusal = NoAccess if status in (403, 404) else Rejected
        raise refusal(f"Airtable refused the request: {message or kind}", kind)
    return f"HTTP {status} {kind or 'with a body that is not from Airtable'}"


def _retry_after(response: Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return min(float(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0.0
