"""Keeps one webhook in a base, and says why where there can be none."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from ...airtable.errors import NoAccess, Refused
from ...airtable.schema import Base
from ...airtable.webhooks import MOST_WEBHOOKS_PER_BASE, Webhook, WebhookApi
from ...settings.durations import DAY, HOUR
from ...settings.models import TOKENS_PAGE, Endpoint
from ..connection import Connection
from ..state.model import WebhookState
from ..state.state import State
from .pings import Pings

log = logging.getLogger(__name__)

_GAIN = "With it, edits, deletes and recomputed values arrive within one interval, for far fewer calls."
_OFF = "advanced.change_feed is off. Set it to auto."
_NO_SCOPE = f"the token lacks the scope webhook:manage. Add it at {TOKENS_PAGE}."
_NO_ROLE = "the token's owner is not a Creator of the base. Ask for that role."
_NO_SLOT = "the base has no free webhook slot. Delete a webhook that is not in use."


class _NoWebhook(Exception):
    """The base can have no webhook. The message says why."""


class WebhookKeeper:
    """Adopts, creates and replaces one base's webhook. It is the only writer of that webhook's state."""

    def __init__(self, connection: Connection, base_id: str, state: State, pings: Pings | None) -> None:
        self.pings = pings
        self.api = WebhookApi(connection.api.client, base_id)
        self._connection = connection
        self._base_id = base_id
        self._state = state
        self._check_requested = pings is not None  # Airtable may have given up on them meanwhile.

    @property
    def webhook_id(self) -> str:
        """The id of the base's webhook, or empty text if it has none."""
        return self._state.webhook(self._base_id).hook

    @property
    def check_is_due(self) -> bool:
        """Whether the base's webhooks should be listed again: daily, or hourly to revive pings."""
        checked_at = self._state.webhook(self._base_id).checked_at
        period = HOUR if self.pings and self.pings.have_stopped(self._base_id) else DAY
        is_recent = checked_at is not None and abs(self._connection.airtable_time() - checked_at) < period
        return self._check_requested or not is_recent

    def retry_if_refused(self) -> None:
        """Makes a base without a webhook try for one at once."""
        self._check_requested |= not self.webhook_id

    async def check(self, is_broken: bool) -> tuple[Webhook | None, bool]:
        """Keeps, adopts or creates a webhook. Returns it, and whether it was created."""
        began = self._connection.clock()
        try:
            webhook, is_new = await self._obtain(is_broken)
        except _NoWebhook as refusal:
            if self.webhook_id and str(refusal) in (_NO_SCOPE, _NO_ROLE):
                # A base that was withdrawn answers alike. Then this raises, and the webhook is kept.
                await self._connection.schema(self._base_id).get(began)
            self.give_up(str(refusal))
            return None, False
        known = self._state.webhook(self._base_id)
        if webhook.id != known.hook:
            known = WebhookState(
                hook=webhook.id, is_adopted=not is_new, url=webhook.url, secret=webhook.secret
            )
        self._store(known)
        return webhook, is_new

    def give_up(self, refusal: str) -> None:
        """Goes on without a webhook until the next check."""
        if refusal != self._state.webhook(self._base_id).refusal:
            log.info("Base %s is read without the change feed: %s %s", self._base_id, refusal, _GAIN)
        self._store(WebhookState(refusal=refusal))

    async def _obtain(self, is_broken: bool) -> tuple[Webhook, bool]:
        listed = {webhook.id: webhook for webhook in await _list(self.api)}
        ours = listed.pop(self.webhook_id, None)
        if ours and (is_broken or not ours.usable):
            await self._delete(ours)
            ours = None
        if self.pings:
            try:
                return await self._obtain_with_pings(self.pings.url, ours, listed.values())
            except Refused as error:
                log.warning(
                    "Base %s sends no pings, so it is polled at the usual interval: %s",
                    self._base_id,
                    _explain(error, no_access=_NO_ROLE),
                )
        # Reading payloads consumes nothing, so captures can share a webhook.
        if usable := ours or next((each for each in listed.values() if each.can_be_shared), None):
            return usable, False
        try:
            return await self.api.create(), True
        except Refused as error:
            raise _explain(error, no_access=_NO_ROLE) from None

    async def _obtain_with_pings(
        self, url: str, ours: Webhook | None, others: Iterable[Webhook]
    ) -> tuple[Webhook, bool]:
        known = self._state.webhook(self._base_id)
        for other in others:
            if other.url == url:  # A run was killed, or lost its state, before it had stored the secret.
                log.warning(
                    "Deleting an earlier webhook of base %s for this --public-url. If another capture has "
                    "the same URL, give each its own.",
                    self._base_id,
                )
                await self._delete(other)
        if ours and known.url == url:
            if not ours.pings_are_enabled:
                await self.api.enable_pings(ours.id)
            return ours, False
        # A webhook's URL cannot be changed. Where there is room for both, the new one comes first.
        replaced = None if known.is_adopted else ours
        try:
            created = await self.api.create(url)
        except Refused as error:
            if not (replaced and error.kind.startswith("TOO_MANY_WEBHOOKS")):
                raise
            await self.api.delete(replaced.id)
            return await self.api.create(url), True
        if replaced:
            await self._delete(replaced)
        return created, True

    async def _delete(self, webhook: Webhook) -> None:
        with suppress(Refused):
            await self.api.delete(webhook.id)

    def _store(self, webhook: WebhookState) -> None:
        self._check_requested = False
        checked = webhook.model_copy(update={"checked_at": self._connection.airtable_time()})
        self._state.set_webhook(self._base_id, checked)


def feed_is_off(endpoint: Endpoint) -> bool:
    """Whether the settings forbid webhooks."""
    return endpoint.advanced.change_feed == "off"


async def predict_refusal(connection: Connection, base: Base, own_id: str) -> str:
    """Why the base would have no feed, or empty text if it would have one. It changes nothing."""
    if feed_is_off(connection.endpoint):
        return _OFF
    try:
        webhooks = await _list(WebhookApi(connection.api.client, base.id))
    except _NoWebhook as refusal:
        return str(refusal)
    if any(webhook.can_be_shared or webhook.id == own_id for webhook in webhooks):
        return ""
    if base.permission != "create":
        return _NO_ROLE
    return _NO_SLOT if len(webhooks) >= MOST_WEBHOOKS_PER_BASE else ""


def feed_advice(refusal: str) -> str:
    """Says why there is no feed, and what one would bring."""
    return f"No change feed: {refusal} {_GAIN}"


async def _list(api: WebhookApi) -> list[Webhook]:
    try:
        return await api.webhooks()
    except Refused as error:
        raise _explain(error, no_access=_NO_SCOPE) from None


def _explain(error: Refused, no_access: str) -> _NoWebhook:
    if error.kind.startswith("TOO_MANY_WEBHOOKS"):
        return _NoWebhook(_NO_SLOT)
    return _NoWebhook(
        no_access if isinstance(error, NoAccess) else f"Airtable refuses a webhook ({error.kind})."
    )
