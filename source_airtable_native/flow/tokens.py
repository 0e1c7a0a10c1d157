"""Saves renewed OAuth tokens under Flow: as an encrypted `configUpdate` event in the log."""

import asyncio
import logging
import os

import httpx
import orjson

from ..airtable.errors import Unavailable
from ..airtable.http import CallFailed, Http
from ..airtable.oauth import Refresh
from ..airtable.responses import Json
from ..errors import SettingsError
from ..settings.models import OAuthCredentials
from ..settings.urls import check_url
from .spec import spec

log = logging.getLogger(__name__)

_ENCRYPTION_URL = "https://config-encryption.estuary.dev/v1/encrypt-config"


class ConfigUpdates:
    """The `TokenStore` of a capture that Flow runs."""

    def __init__(self, config: Json, transport: httpx.AsyncBaseTransport | None) -> None:
        self._config = config
        self._transport = transport

    async def renew(self, current: OAuthCredentials, refresh: Refresh) -> OAuthCredentials:
        await self._encrypt(current)  # While the service is down, the old tokens are better left alive.
        renewed = await refresh(current)
        while True:
            try:
                sealed = await self._encrypt(renewed)
                break
            except Unavailable as error:
                log.warning("%s The new tokens exist only in this process, so do not stop it.", error)
                await asyncio.sleep(10)
        log.info(
            "Storing renewed OAuth tokens.", extra={"fields": {"eventType": "configUpdate", "config": sealed}}
        )
        return renewed

    async def _encrypt(self, credentials: OAuthCredentials) -> Json:
        url = _encryption_url()
        config = self._config | {"credentials": credentials.model_dump(mode="json", exclude_none=True)}
        # Flow stores keys sorted, and the encryption's MAC depends on their order.
        body = orjson.dumps(
            {"config": config, "schema": spec()["spec"]["configSchema"]}, option=orjson.OPT_SORT_KEYS
        )
        try:
            async with Http(url, self._transport) as http:
                headers = {"content-type": "application/json"}
                response = await http.request("POST", url, content=body, headers=headers)
            if response.status != 200:
                raise CallFailed(f"HTTP {response.status}")
            sealed: Json = orjson.loads(response.content)
            if "sops" in sealed and credentials.refresh_token.encode() not in response.content:
                return sealed
            problem = "an answer that is not encrypted"
        except CallFailed as error:
            problem = str(error)
        except (ValueError, TypeError):
            problem = "an answer that is not a config"
        raise Unavailable(
            f"Can't save OAuth tokens: Flow's encryption service failed ({problem}). It is tried again."
        )


def _encryption_url() -> str:
    """The config is sent there unencrypted, so the address must be as safe as Airtable's."""
    try:
        return check_url(os.environ.get("ENCRYPTION_URL") or _ENCRYPTION_URL)
    except ValueError as error:
        raise SettingsError(f"ENCRYPTION_URL: {error}.") from None
