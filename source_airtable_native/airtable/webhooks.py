"""The calls that manage a base's webhooks and read their payloads."""

from dataclasses import dataclass, replace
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
    """Whether it is live, has our specification, and notifies nobody."""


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

    async def create(self) -> Webhook:
        """Creates one. The call is not retried: it may have worked, which the next listing would show."""

        def read(body: Json, _: int) -> Webhook:
            require([body], id=str)
            return Webhook(body["id"], 1, usable=True)

        body = {"specification": {"options": {"filters": {"dataTypes": _DATA_TYPES}}}}
        return await self.client.send(replace(self._request("POST"), body=body, attempts=1), read)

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
        return [Webhook(each["id"], each["cursorForNextPayload"], self._is_usable(each)) for each in listed]

    def _is_usable(self, webhook: Json) -> bool:
        try:
            options = webhook["specification"]["options"]
            filters = options["filters"]
            is_ours = list(filters) == ["dataTypes"] and sorted(filters["dataTypes"]) == _DATA_TYPES
            expiry = webhook.get("expirationTime")
            has_expired = expiry and datetime.fromisoformat(expiry).timestamp() <= self.client.airtable_time()
        except (KeyError, TypeError, ValueError):
            return False  # It belongs to an integration that we do not understand.
        has_extras = webhook.get("notificationUrl") or options.get("includes")
        return bool(webhook.get("isHookEnabled") and is_ours and not has_expired and not has_extras)


def _read_payload_page(body: Json, _: int) -> PayloadPage:
    require([body], payloads=list, cursor=int)
    payloads = [read_payload(payload) for payload in body["payloads"]]
    return PayloadPage(payloads, body["cursor"], bool(body.get("mightHaveMore") and payloads))
