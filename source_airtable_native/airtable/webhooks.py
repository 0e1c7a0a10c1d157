"""The calls that manage a base's webhooks and read their payloads."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from .client import Client, Request
from .meter import Purpose
from .payloads import Payload, read_payload
from .responses import Json, items_of, require

MOST_WEBHOOKS_PER_BASE = 10
PAYLOADS_PER_CALL = 50

_DATA_TYPES = ["tableData", "tableFields", "tableMetadata"]
_ALL_CELLS = {"includeCellValuesInFieldIds": "all"}

_LARGEST_PAGE = 16 * 2**20
"""In bytes. Parsed, a page of payloads takes several times as much memory."""


@dataclass(frozen=True)
class Webhook:
    """One webhook of a base."""

    id: str
    next_payload: int
    usable: bool
    """Whether it is live, and has one of our two specifications."""
    has_cells: bool
    """Whether its payloads hold all cells of a changed record."""
    url: str = ""
    """Where its pings go, if it sends any."""
    pings_are_enabled: bool = True
    secret: str = field(default="", repr=False)
    """The key of its pings' signatures, in base 64. Airtable tells it only when the webhook is created."""

    @property
    def can_be_shared(self) -> bool:
        """Whether any capture may read it. One that sends pings belongs to the capture that gets them."""
        return self.usable and not self.url


@dataclass(frozen=True)
class PayloadPage:
    """Some payloads from a cursor on."""

    payloads: list[Payload]
    cursor: int
    """The number of the next payload."""
    has_more: bool
    size: int
    """The response's length in bytes."""


@dataclass(frozen=True)
class WebhookApi:
    """The webhook calls of one base."""

    client: Client
    base_id: str

    async def webhooks(self) -> list[Webhook]:
        """All that the token sees, those of other integrations included."""
        return await self.client.send(self._request("GET"), self._read_webhooks)

    async def create(self, has_cells: bool, url: str = "") -> Webhook:
        """Creates one. The call is not retried: it may have worked, which the next listing would show."""

        def read(body: Json, _: int) -> Webhook:
            require([body], id=str)
            if not url:
                return Webhook(body["id"], 1, True, has_cells)
            require([body], macSecretBase64=str)
            return Webhook(body["id"], 1, True, has_cells, url=url, secret=body["macSecretBase64"])

        body: Json = {"specification": {"options": {"filters": {"dataTypes": _DATA_TYPES}}}}
        if has_cells:
            body["specification"]["options"]["includes"] = _ALL_CELLS
        if url:
            body["notificationUrl"] = url
        return await self.client.send(replace(self._request("POST"), body=body, attempts=1), read)

    async def enable_pings(self, webhook_id: str) -> None:
        """Has a webhook send pings again, after Airtable has given up on them."""
        request = replace(self._request("POST", webhook_id, "enableNotifications"), body={"enable": True})
        await self.client.send(request, lambda body, size: None)

    async def delete(self, webhook_id: str) -> None:
        """Deletes one."""
        await self.client.send(self._request("DELETE", webhook_id), lambda body, size: None)

    async def payloads(self, webhook_id: str, cursor: int, limit: int) -> PayloadPage:
        """Reads so many payloads at most, which also extends the webhook's life. It may raise TooLarge."""
        params = {"cursor": str(cursor)} | ({"limit": str(limit)} if limit < PAYLOADS_PER_CALL else {})
        request = replace(self._request("GET", webhook_id, "payloads"), params=params, largest=_LARGEST_PAGE)
        return await self.client.send(request, _read_payload_page)

    def _request(self, method: str, *path: str) -> Request:
        return Request(
            method, "/".join((f"/v0/bases/{self.base_id}/webhooks", *path)), Purpose.FEED, self.base_id
        )

    def _read_webhooks(self, body: Json, _: int) -> list[Webhook]:
        listed = items_of(body, "webhooks", id=str, cursorForNextPayload=int)
        return [
            Webhook(
                each["id"],
                each["cursorForNextPayload"],
                self._is_usable(each),
                has_cells=bool(_includes(each)),
                url=str(each.get("notificationUrl") or ""),
                pings_are_enabled=each.get("areNotificationsEnabled") is not False,
            )
            for each in listed
        ]

    def _is_usable(self, webhook: Json) -> bool:
        try:
            filters = webhook["specification"]["options"]["filters"]
            is_ours = list(filters) == ["dataTypes"] and sorted(filters["dataTypes"]) == _DATA_TYPES
            expiry = webhook.get("expirationTime")
            has_expired = expiry and datetime.fromisoformat(expiry).timestamp() <= self.client.airtable_time()
        except (KeyError, TypeError, ValueError):
            return False  # It belongs to an integration that we do not understand.
        return bool(
            webhook.get("isHookEnabled")
            and is_ours
            and not has_expired
            and _includes(webhook) in ({}, _ALL_CELLS)
        )


def _includes(webhook: Json) -> Json:
    """What the webhook adds to its payloads, without the options that are off."""
    match webhook:
        case {"specification": {"options": {"includes": dict(includes)}}}:
            return {key: value for key, value in includes.items() if value}
    return {}


def _read_payload_page(body: Json, size: int) -> PayloadPage:
    require([body], payloads=list, cursor=int)
    payloads = [read_payload(payload) for payload in body["payloads"]]
    return PayloadPage(payloads, body["cursor"], bool(body.get("mightHaveMore") and payloads), size)
