"""The engine's way to Airtable, with the reads that several bindings share."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import httpx

from ..airtable.api import Api
from ..airtable.auth import Auth, PersonalToken
from ..airtable.client import Client, Clock
from ..airtable.downloads import Downloader
from ..airtable.errors import BudgetSpent, NoAccess, ReadError
from ..airtable.http import HttpPool
from ..airtable.oauth import OAuth, TokenStore
from ..airtable.schema import Base, Schema, Table
from ..settings.models import Endpoint, OAuthCredentials
from ..settings.resource_id import ResourceId
from .pins import find_namesake

T = TypeVar("T")


@dataclass(frozen=True)
class Seams:
    """What the engine takes from the world around it. Tests replace these, and nothing else."""

    transport: httpx.AsyncBaseTransport | None = None
    clock: Clock = time.time
    token_store: TokenStore | None = None
    """Without one, OAuth tokens are never renewed."""
    jitter: Callable[[], float] = random.random


class SharedRead(Generic[T]):
    """A read whose outcome, a failure too, serves everyone who wants it at about the same time."""

    def __init__(self, read: Callable[[], Awaitable[T]], clock: Clock) -> None:
        self._read = read
        self._clock = clock
        self._lock = asyncio.Lock()
        self._began: float | None = None
        self._expiries = 0
        self._outcome: T | ReadError = ReadError()

    def expire(self) -> None:
        """Makes the next `get` read again, even if a read is under way now."""
        self._expiries += 1
        self._began = None

    async def get(self, since: float = 0, lifetime: float = 0) -> T:
        """The outcome of a read that began at `since` or later. A success may be `lifetime` seconds older."""
        async with self._lock:
            now = self._clock()
            has_failed = isinstance(self._outcome, ReadError)
            oldest = min(since, now) - (0 if has_failed else lifetime)
            if self._began is None or not oldest <= self._began <= now:
                await self._read_again(now)
        if isinstance(self._outcome, ReadError):
            raise self._outcome.with_traceback(None)
        return self._outcome

    async def _read_again(self, now: float) -> None:
        expiries_before = self._expiries
        try:
            self._outcome = await self._read()
        except BudgetSpent:
            raise  # Another caller may have a better claim.
        except ReadError as error:
            self._outcome = error
        self._began = now if self._expiries == expiries_before else None


class Connection:
    """An open client for one endpoint, with its list of bases and their schemas."""

    def __init__(self, endpoint: Endpoint, auth: Auth, api: Api, seams: Seams) -> None:
        clock = seams.clock
        self._transport = seams.transport
        self.endpoint = endpoint
        self.auth = auth
        self.api = api
        self.clock = clock
        self.meter = api.client.meter
        self.airtable_time = api.client.airtable_time
        self.bases = SharedRead(self._read_bases, clock)
        self._schemas: dict[str, SharedRead[Schema]] = {}

    @property
    def calls(self) -> int:
        """How many calls have been made through it."""
        return self.meter.total

    def downloader(self) -> Downloader:
        """A new client for the files of attachments."""
        return Downloader(self.endpoint.advanced.api_base_url, self._transport)

    def schema(self, base_id: str) -> SharedRead[Schema]:
        """The shared read of one base's schema."""
        if base_id not in self._schemas:
            self._schemas[base_id] = SharedRead(partial(self.api.schema, base_id), self.clock)
        return self._schemas[base_id]

    async def table(
        self, resource_id: ResourceId, name: str, since: float = 0, lifetime: float = 0
    ) -> tuple[Table, Schema]:
        """The table of the binding with this id and name, and the schema of its whole base."""
        schema = await self.schema(resource_id.base_id).get(since, lifetime)
        if resource_id.table_id in schema:
            return schema[resource_id.table_id], schema
        problem = (
            f"Base {resource_id.base_id} has no table {resource_id.table_id} now. What was captured is kept."
        )
        if namesake := find_namesake(name, resource_id, schema):
            raise NoAccess(
                f"{problem} A new table has its name. To follow that one instead, and replace the old "
                f"records with its own, set the binding's id to {replace(resource_id, table_id=namesake.id)}."
            )
        raise NoAccess(f"{problem} Restore the table in Airtable, or remove the binding.")

    async def _read_bases(self) -> dict[str, Base]:
        return {base.id: base for base in await self.api.bases()}


@asynccontextmanager
async def connect(endpoint: Endpoint, seams: Seams) -> AsyncIterator[Connection]:
    """Opens a connection, and closes it once any renewal of its tokens is saved."""
    url = endpoint.advanced.api_base_url
    credentials = endpoint.credentials
    auth: Auth = PersonalToken(credentials.access_token)
    if isinstance(credentials, OAuthCredentials):
        auth = OAuth(url, credentials, seams.token_store, seams.clock, seams.transport)
    http = HttpPool(url, seams.transport)
    rate = endpoint.advanced.max_requests_per_second
    client = Client(http, auth, rate=rate, clock=seams.clock, jitter=seams.jitter)
    try:
        yield Connection(endpoint, auth, Api(client), seams)
    finally:
        await auth.close()
        await http.close()
