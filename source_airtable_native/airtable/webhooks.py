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


@dataclass(frozen=True)
class Webhook:
    """One webhook of a base."""

    id: str
    next_payload: int
    usable: bool
    """Whether it is live, and has our specification."""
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


@dataclass(frozen=True)
class WebhookApi:
    """The webhook calls of one base."""

    client: Client
    base_id: str

    async def webhooks(self) -> list[Webhook]:
        """All that the token sees, those of other integrations included."""
        return await self.client.send(self._request("GET"), self._read_webhooks)

    async def create(self, url: str = "") -> Webhook:
        """Creates one. The call is not retried: it may have worked, which the next listing would show."""

        def read(body: Json, _: int) -> Webhook:
            require([body], id=str)
            if not url:
                return Webhook(body["id"], 1, usable=True)
            require([body], macSecretBase64=str)
            return Webhook(body["id"], 1, usable=True, url=url, secret=body["macSecretBase64"])

        body: Json = {"specification": {"options": {"filters": {"dataTypes": _DATA_TYPES}}}}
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

    async def payloads(self, webhook_id: str, cursor: int) -> PayloadPage:
        """Reads up to 50 payloads, which also extends the webhook's life."""
        request = replace(self._request("GET", webhook_id, "payloads"), params={"cursor": str(cursor)})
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
                url=str(each.get("notificationUrl") or ""),
                pings_are_enabled=each.get("areNotificationsEnabled") is not False,
            )
            for each in listed
        ]

    def _is_usable(self, webhook: Json) -> bool:
        try:
            options = webhook["specification"]["options"]
            filters = options["filters"]
            is_ours = list(filters) == ["dataTypes"] and sorted(filters["dataTypes"]) == _DATA_TYPES
            expiry = webhook.get("expirationTime")
            has_expired = expiry and datetime.fromisoformat(expiry).timestamp() <= self.client.airtable_time()
        except (KeyError, TypeError, ValueError):
            return False  # It belongs to an integration that we do not understand.
        return bool(
            webhook.get("isHookEnabled") and is_ours and not has_expired and not options.get("includes")
        )


def _read_payload_page(body: Json, _: int) -> PayloadPage:
    require([body], payloads=list, cursor=int)
    payloads = [read_payload(payload) for payload in body["payloads"]]
    return PayloadPage(payloads, body["cursor"], bool(body.get("mightHaveMore") and payloads))
