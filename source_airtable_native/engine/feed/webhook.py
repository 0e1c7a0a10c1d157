"""Keeps one webhook in a base, and says why where there can be none."""

import logging
import math
from contextlib import suppress

from ...airtable.errors import NoAccess, Refused
from ...airtable.schema import Base
from ...airtable.webhooks import MOST_WEBHOOKS_PER_BASE, Webhook, WebhookApi
from ...settings.durations import DAY, HOUR
from ...settings.models import TOKENS_PAGE, Endpoint
from ..connection import Connection
from ..state.common import WebhookState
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

    def __init__(
        self, connection: Connection, base_id: str, state: State, pings: Pings | None, *, wants_cells: bool
    ) -> None:
        """Without `wants_cells` the base has private fields, and a webhook with cells is never read."""
        self.pings = pings
        self.api = WebhookApi(connection.api.client, base_id)
        self._connection = connection
        self._base_id = base_id
        self._state = state
        self._wants_cells = wants_cells
        self._check_requested = pings is not None  # Airtable may have given up on them meanwhile.

    @property
    def known(self) -> WebhookState:
        """What is known of the base's webhook."""
        return self._state.webhook(self._base_id)

    @property
    def check_is_due(self) -> bool:
        """Whether the base's webhooks should be listed again: daily, or hourly to revive pings."""
        known = self.known
        period = HOUR if self.pings and self.pings.have_stopped(self._base_id) else DAY
        age = (
            math.inf if known.checked_at is None else abs(self._connection.airtable_time() - known.checked_at)
        )
        must_be_replaced = known.has_cells and not self._wants_cells
        is_from_earlier_release = known.hook and known.has_cells is None
        return self._check_requested or age >= period or bool(must_be_replaced or is_from_earlier_release)

    def retry_if_refused(self) -> None:
        """Makes a base without a webhook try for one at once."""
        self._check_requested |= not self.known.hook

    async def check(self, is_broken: bool) -> tuple[Webhook | None, bool]:
        """Keeps, adopts or creates a webhook. Returns it, and whether it was created."""
        began = self._connection.clock()
        taken_at = self._connection.airtable_time()
        known = self.known
        try:
            listed = {webhook.id: webhook for webhook in await _list(self.api)}
            known = await self._without_needless_previous(listed.pop(known.previous, None))
            ours = listed.pop(known.hook, None)
            if ours and (is_broken or not ours.usable):
                await self._delete(ours)
                ours = None
            webhook = await self._obtain(ours, list(listed.values()))
        except _NoWebhook as refusal:
            if known.hook and str(refusal) in (_NO_SCOPE, _NO_ROLE):
                # A base that was withdrawn answers alike. Then this raises, and the webhook is kept.
                await self._connection.schema(self._base_id).get(began)
            self.give_up(str(refusal))
            return None, False
        is_new = webhook is not ours and webhook.id not in listed
        if webhook is not ours:
            known = WebhookState(
                hook=webhook.id,
                previous=ours.id if ours and self._may_read(ours) else "",
                first_payload=webhook.next_payload,
                taken_at=taken_at,
                is_adopted=not is_new,
                url=webhook.url,
                secret=webhook.secret,
            )
        self._store(known.model_copy(update={"has_cells": webhook.has_cells}))
        return webhook, is_new

    def give_up(self, refusal: str) -> None:
        """Goes on without a webhook until the next check."""
        if refusal != self.known.refusal:
            log.info("Base %s is read without the change feed: %s %s", self._base_id, refusal, _GAIN)
        self._store(WebhookState(refusal=refusal))

    def _may_read(self, webhook: Webhook) -> bool:
        return self._wants_cells or not webhook.has_cells

    async def _without_needless_previous(self, previous: Webhook | None) -> WebhookState:
        """Forgets the replaced webhook once no table needs it. One without pings is left to expire."""
        known = self.known
        positions = (entry.feed.position for entry in self._state.captured().values())
        if (
            previous
            and self._may_read(previous)
            and any(each and each.hook == previous.id for each in positions)
        ):
            return known
        if previous and previous.url:
            await self._delete(previous)
        return known.model_copy(update={"previous": ""})

    async def _obtain(self, ours: Webhook | None, others: list[Webhook]) -> Webhook:
        if self.pings:
            try:
                return await self._obtain_with_pings(self.pings.url, ours, others)
            except Refused as error:
                log.warning(
                    "Base %s sends no pings, so it is polled at the usual interval: %s",
                    self._base_id,
                    _explain(error, no_access=_NO_ROLE),
                )
        # Reading payloads consumes nothing, so captures can share a webhook.
        for webhook in filter(None, (ours, *(each for each in others if each.can_be_shared))):
            if webhook.has_cells == self._wants_cells:
                return webhook
        try:
            return await self._replace(ours, "", can_keep=bool(ours and self._may_read(ours)))
        except Refused as error:
            raise _explain(error, no_access=_NO_ROLE) from None

    async def _obtain_with_pings(self, url: str, ours: Webhook | None, others: list[Webhook]) -> Webhook:
        for other in others:
            if other.url == url:  # A run was killed, or lost its state, before it had stored the secret.
                log.warning(
                    "Deleting an earlier webhook of base %s for this --public-url. If another capture has "
                    "the same URL, give each its own.",
                    self._base_id,
                )
                await self._delete(other)
        can_keep = bool(ours and self.known.url == url and self._may_read(ours))
        webhook = ours
        if not (webhook and can_keep and webhook.has_cells == self._wants_cells):
            webhook = await self._replace(ours, url, can_keep=can_keep)
        if not webhook.pings_are_enabled:
            await self.api.enable_pings(webhook.id)
        return webhook

    async def _replace(self, ours: Webhook | None, url: str, *, can_keep: bool) -> Webhook:
        """Creates a webhook, since the options of one cannot be changed.

        If that is refused, the present one is kept if it can be, and otherwise makes room.
        """
        try:
            created = await self.api.create(self._wants_cells, url)
        except Refused as error:
            if ours and can_keep:
                return ours
            if not ours or self.known.is_adopted or not error.kind.startswith("TOO_MANY_WEBHOOKS"):
                raise
            await self.api.delete(ours.id)
            return await self.api.create(self._wants_cells, url)
        if ours and ours.url and not self._may_read(ours):
            await self._delete(ours)
        return created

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


async def predict_refusal(connection: Connection, base: Base, own_id: str, wants_cells: bool) -> str:
    """Why the base would have no feed, or empty text if it would have one. It changes nothing."""
    if feed_is_off(connection.endpoint):
        return _OFF
    try:
        webhooks = await _list(WebhookApi(connection.api.client, base.id))
    except _NoWebhook as refusal:
        return str(refusal)
    if any((each.can_be_shared and each.has_cells == wants_cells) or each.id == own_id for each in webhooks):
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
