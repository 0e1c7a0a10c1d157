"""The engine's way to Airtable, with the reads that several bindings share."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import httpx

from ..airtable.api import Api
from ..airtable.auth import Auth, PersonalToken
from ..airtable.client import Client, Clock
from ..airtable.errors import NoAccess, ReadError
from ..airtable.http import HttpPool
from ..airtable.oauth import OAuth, TokenStore
from ..airtable.schema import Table
from ..config import Endpoint, OAuthCredentials

T = TypeVar("T")


@dataclass(frozen=True)
class Seams:
    """What the engine takes from the world around it."""

    transport: httpx.AsyncBaseTransport | None = None
    clock: Clock = time.time
    token_store: TokenStore | None = None
    """Without one, OAuth tokens are never refreshed."""
    jitter: Callable[[], float] = random.random


class Shared(Generic[T]):
    """A read whose outcome, a failure too, serves everyone who wants it at about the same time."""

    def __init__(self, read: Callable[[], Awaitable[T]], clock: Clock) -> None:
        self._read = read
        self._clock = clock
        self._lock = asyncio.Lock()
        self._began = -math.inf
        self._expiries = 0
        self._outcome: T | ReadError = ReadError()

    def expire(self) -> None:
        """Makes the next `get` read again, even if a read is under way now."""
        self._expiries += 1
        self._began = -math.inf

    async def get(self, since: float = 0, keep: float = 0) -> T:
        """The outcome of a read that began at `since` or later. A success may be `keep` seconds older."""
        async with self._lock:
            now, expiries = self._clock(), self._expiries
            oldest = min(since, now) - (0 if isinstance(self._outcome, ReadError) else keep)
            if not oldest <= self._began <= now:
                try:
                    self._outcome = await self._read()
                except ReadError as error:
                    self._outcome = error
                self._began = now if expiries == self._expiries else -math.inf
        if isinstance(self._outcome, ReadError):
            raise self._outcome.with_traceback(None)
        return self._outcome


class Connection:
    def __init__(self, endpoint: Endpoint, auth: Auth, api: Api, clock: Clock) -> None:
        self.endpoint = endpoint
        self.auth = auth
        self.api = api
        self.clock = clock
        self.bases = Shared(api.bases, clock)
        self._schemas: dict[str, Shared[dict[str, Table]]] = {}

    def schema(self, base_id: str) -> Shared[dict[str, Table]]:
        if base_id not in self._schemas:
            self._schemas[base_id] = Shared(partial(self.api.schema, base_id), self.clock)
        return self._schemas[base_id]

    async def table(
        self, resource_id: str, since: float = 0, keep: float = 0
    ) -> tuple[Table, dict[str, Table]]:
        """A resource's table, and the schema of its whole base."""
        base_id, table_id = resource_id.split("/")[:2]
        tables = await self.schema(base_id).get(since, keep)
        if table_id not in tables:
            raise NoAccess(
                f"Base {base_id} has no table {table_id} now. What was captured is kept. Restore the "
                "table in Airtable, or remove the binding."
            )
        return tables[table_id], tables


@asynccontextmanager
async def connect(endpoint: Endpoint, seams: Seams) -> AsyncIterator[Connection]:
    url, credentials = endpoint.advanced.api_base_url, endpoint.credentials
    auth: Auth = PersonalToken(credentials.access_token)
    if isinstance(credentials, OAuthCredentials):
        auth = OAuth(url, credentials, seams.token_store, seams.clock, seams.transport)
    http = HttpPool(url, seams.transport)
    rate = endpoint.advanced.max_requests_per_second
    client = Client(http, auth, rate=rate, clock=seams.clock, jitter=seams.jitter)
    try:
        yield Connection(endpoint, auth, Api(client), seams.clock)
    finally:
        await auth.close()
        await http.close()
