"""OAuth: trades a code or a refresh token for new tokens, and renews them where they can be saved."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

import httpx
import orjson

from .. import shutdown
from ..settings.models import AIRTABLE_URL, OAuthCredentials
from .client import Clock
from .errors import BadToken, ReadError, Unavailable
from .http import CallFailed, Http

SIGN_IN_AGAIN = "Sign in again: run `login --client-id ID`, or under Flow edit the capture."

_MARGIN = 300  # seconds before the expiry
_FAILURE_MEMORY = 30  # seconds

Refresh = Callable[[OAuthCredentials], Awaitable[OAuthCredentials]]


class TokenStore(Protocol):
    """A place where renewed OAuth tokens are saved."""

    async def renew(self, current: OAuthCredentials, refresh: Refresh) -> OAuthCredentials:
        """Newer credentials, already saved. It must not refresh unless it knows that it can save."""


def oauth_url(api_url: str, endpoint: str) -> str:
    """The address of an OAuth endpoint. Airtable's own are not on its API's host."""
    return f"{'https://airtable.com' if api_url == AIRTABLE_URL else api_url}/oauth2/v1/{endpoint}"


async def request_tokens(
    api_url: str,
    client_id: str,
    client_secret: str | None,
    form: dict[str, str],
    clock: Clock,
    transport: httpx.AsyncBaseTransport | None = None,
) -> OAuthCredentials:
    """Trades the code or the refresh token in `form` for new tokens."""
    url = oauth_url(api_url, "token")
    # With a secret, Airtable requires Basic authentication. Without one it forbids it.
    auth = httpx.BasicAuth(client_id, client_secret) if client_secret else None
    data = form if client_secret else {**form, "client_id": client_id}
    try:
        async with Http(url, transport) as http:
            response = await http.request("POST", url, data=data, auth=auth)
        if response.status == 401:
            raise BadToken("Airtable rejected the OAuth client. Check client_id and client_secret.")
        if response.status in (400, 409):
            raise BadToken(
                f"The OAuth grant was revoked, has expired or was renewed elsewhere. {SIGN_IN_AGAIN}"
            )
        if response.status != 200:
            raise CallFailed(f"HTTP {response.status}")
        answer = orjson.loads(response.content)
        return OAuthCredentials(
            client_id=client_id,
            client_secret=client_secret,
            access_token=answer["access_token"],
            refresh_token=answer["refresh_token"],
            access_token_expires_at=datetime.fromtimestamp(int(clock() + answer["expires_in"]), UTC),
        )
    except CallFailed as error:
        problem = str(error)
    except (ValueError, KeyError, TypeError):
        problem = "a response without tokens"
    raise Unavailable(f"Can't get OAuth tokens from Airtable ({problem}). Try again later.")


class OAuth:
    """The `Auth` of an OAuth grant. It renews the tokens only if it has a store for the new ones."""

    def __init__(
        self,
        api_url: str,
        credentials: OAuthCredentials,
        store: TokenStore | None,
        clock: Clock,
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        self._api_url = api_url
        self._credentials = credentials
        self._store = store
        self._clock = clock
        self._transport = transport
        self._renewal: asyncio.Task[None] | None = None
        self._failed_at = -math.inf

    async def token(self) -> str:
        expiry = self._credentials.access_token_expires_at
        is_renewing = self._renewal and not self._renewal.done()
        expires_soon = expiry and expiry.timestamp() - self._clock() < _MARGIN
        if self._store and (is_renewing or expires_soon):
            await self._renew(self._store)
        return self._credentials.access_token

    async def rejected(self, token: str) -> None:
        if not self._store:
            raise BadToken(
                "Airtable rejected the OAuth token (HTTP 401). It is renewed only where the new one can "
                f"be saved: after `login`, or in a running, unsplit Flow capture. {SIGN_IN_AGAIN}"
            )
        if token == self._credentials.access_token:
            await self._renew(self._store)

    async def keep_fresh(self) -> None:
        while self._store:
            await asyncio.sleep(_MARGIN / 2)
            with suppress(ReadError):  # The next call to Airtable reports it.
                await self.token()

    async def close(self) -> None:
        """Ending in the middle of a renewal would lose the grant."""
        if self._renewal:
            await asyncio.wait([self._renewal], timeout=shutdown.LONGEST_DELAY)

    async def _renew(self, store: TokenStore) -> None:
        """All callers share one renewal, and for a while its failure: too many refreshes revoke the grant."""
        failed_just_now = abs(self._clock() - self._failed_at) <= _FAILURE_MEMORY
        if not self._renewal or (self._renewal.done() and not failed_just_now):
            self._renewal = asyncio.create_task(self._replace_credentials(store))
        await asyncio.shield(self._renewal)

    async def _replace_credentials(self, store: TokenStore) -> None:
        try:
            with shutdown.delayed():
                self._credentials = await store.renew(self._credentials, self._refresh)
        except (ReadError, BadToken):
            self._failed_at = self._clock()
            raise

    async def _refresh(self, old: OAuthCredentials) -> OAuthCredentials:
        form = {"grant_type": "refresh_token", "refresh_token": old.refresh_token}
        return await request_tokens(
            self._api_url, old.client_id, old.client_secret, form, self._clock, self._transport
        )
