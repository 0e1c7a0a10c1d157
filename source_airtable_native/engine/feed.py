"""A base's change feed: keeps one webhook alive, and hands its payloads to the tables' inboxes."""

import logging
from collections.abc import Callable
from contextlib import suppress

from ..airtable.errors import NoAccess, ReadError, Refused
from ..airtable.schema import Base
from ..airtable.webhooks import MOST_WEBHOOKS_PER_BASE, PAYLOADS_PER_CALL, Webhook, WebhookApi
from ..config import TOKENS_PAGE
from ..settings.durations import DAY
from .connection import Connection, SharedRead
from .inbox import Inbox
from .state import FeedState, Position

log = logging.getLogger(__name__)

_GAIN = "With it, edits, deletes and recomputed values arrive within one interval, for far fewer calls."
OFF = "advanced.change_feed is off. Set it to auto."
NO_SCOPE = f"the token lacks the scope webhook:manage. Add it at {TOKENS_PAGE}."
NO_ROLE = "the token's owner is not a Creator of the base. Ask for that role."
NO_SLOT = "the base has no free webhook slot. Delete a webhook that is not in use."

_OLDEST_POSITION = 6.5 * DAY  # Airtable deletes payloads after a week.
_LONG_BACKLOG = 10  # calls


class _Broken(Exception):
    """The webhook sent an error payload, and never recovers."""


class Feed:
    def __init__(self, connection: Connection, base_id: str, state: FeedState) -> None:
        self._connection = connection
        self._base_id = base_id
        self._state = state
        self._now = connection.api.client.airtable_time
        self._webhooks = WebhookApi(connection.api.client, base_id)
        self._polls = SharedRead(self._poll, connection.clock)
        self._inboxes: dict[Inbox, Callable[[], int]] = {}

    def join(self, inbox: Inbox, pages: Callable[[], int]) -> None:
        """`pages` tells what a scan of the inbox's table costs."""
        self._inboxes[inbox] = pages
        self._polls.expire()

    @property
    def has_webhook(self) -> bool:
        return bool(self._state.hook)

    def leave(self, inbox: Inbox) -> None:
        del self._inboxes[inbox]

    async def refresh(self, since: float) -> bool:
        """Brings the inboxes up to date. False if the tables must be read without the feed for now."""
        try:
            return await self._polls.get(since)
        except ReadError as error:
            log.debug("The change feed of base %s failed. %s", self._base_id, error)
            return False

    async def _poll(self) -> bool:
        state, inboxes, broken = self._state, list(self._inboxes), False
        # After a failure it looks at the webhook and tries again. After another it also skips ahead.
        for failures in range(3):
            checked = state.checked_at is not None and abs(self._now() - state.checked_at) < DAY
            if failures or not checked or (state.hook and not all(map(self._follows, inboxes))):
                hook, new = await self._attach(broken)
                if hook:
                    self._skip_to(
                        hook, [each for each in inboxes if failures == 2 or not self._follows(each)]
                    )
                if new and not failures:
                    return True
            if not state.hook:
                break
            try:
                await self._read(inboxes)
                return True
            except (Refused, _Broken) as error:
                broken = isinstance(error, _Broken)
        else:
            self._settle_on(None, "Airtable refuses to hand over the webhook's payloads.")
        for inbox in inboxes:
            inbox.skip_to(None)
        return False

    def _follows(self, inbox: Inbox) -> bool:
        """Whether the payloads from its position on are all still there."""
        position = inbox.position
        return bool(
            position and position.hook == self._state.hook and self._now() - position.at < _OLDEST_POSITION
        )

    def _skip_to(self, hook: Webhook, inboxes: list[Inbox]) -> None:
        for inbox in inboxes:
            inbox.skip_to(Position(hook=hook.id, next=hook.next_payload, at=self._now()))
            self._connection.schema(self._base_id).expire()  # A gap can hide a change to it, too.

    async def _attach(self, broken: bool) -> tuple[Webhook | None, bool]:
        """Keeps, adopts or creates a webhook, and says whether it was created."""
        state, began, hook, new, refusal = self._state, self._connection.clock(), None, False, NO_SCOPE
        try:
            listed = {hook.id: hook for hook in await self._webhooks.webhooks()}
            refusal = NO_ROLE
            usable = {
                id: hook for id, hook in listed.items() if hook.usable and not (broken and id == state.hook)
            }
            if state.hook in listed and state.hook not in usable:
                with suppress(Refused):
                    await self._webhooks.delete(state.hook)
            # Reading payloads consumes nothing, so captures can share a webhook.
            hook = usable.get(state.hook) or next(iter(usable.values()), None)
            if not hook:
                hook, new = await self._webhooks.create(), True
        except Refused as error:
            if error.kind.startswith("TOO_MANY_WEBHOOKS"):
                refusal = NO_SLOT
            elif not isinstance(error, NoAccess):
                refusal = f"Airtable refuses a webhook ({error.kind})."
            elif state.hook:
                # A base that was withdrawn answers alike, and then the webhook is worth keeping.
                await self._connection.schema(self._base_id).get(began)
        self._settle_on(hook, refusal)
        return hook, new

    def _settle_on(self, hook: Webhook | None, refusal: str) -> None:
        state = self._state
        if not hook and refusal != state.refusal:
            log.info("Base %s is read without the change feed: %s %s", self._base_id, refusal, _GAIN)
        state.hook, state.refusal = (hook.id, "") if hook else ("", refusal)
        state.checked_at = self._now()

    async def _read(self, inboxes: list[Inbox]) -> None:
        """Reads up to the newest payload."""
        hook_id, more, calls = self._state.hook, True, 0
        while more:
            began, first = self._now(), min(inbox.position.next for inbox in inboxes if inbox.position)
            page = await self._webhooks.payloads(hook_id, first)
            payloads, cursor, more = page.payloads, page.cursor, page.has_more
            if any(payload.error for payload in payloads):
                raise _Broken
            if cursor != first + len(payloads):
                raise Refused("Airtable has skipped some payloads.")
            if any(payload.schema_changed for payload in payloads):
                self._connection.schema(self._base_id).expire()
            behind = [
                (inbox, position)
                for inbox in inboxes
                if (position := inbox.position) and position.next <= cursor
            ]
            for inbox, position in behind:
                for payload in payloads[position.next - first :]:
                    inbox.note(payload)
                inbox.position = Position(hook=hook_id, next=cursor, at=position.at if more else began)
            if more and (calls := calls + 1) == _LONG_BACKLOG:
                await self._skip_backlog(cursor, [inbox for inbox, _ in behind])

    async def _skip_backlog(self, cursor: int, behind: list[Inbox]) -> None:
        """Jumps to the newest payload, if scanning the tables that are behind is cheaper than reading on."""
        scans = sum(pages() for inbox, pages in self._inboxes.items() if inbox in behind)
        for hook in await self._webhooks.webhooks():
            backlog = (hook.next_payload - cursor) / PAYLOADS_PER_CALL
            if hook.id == self._state.hook and hook.usable and backlog > scans:
                self._skip_to(hook, behind)


def feed_advice(refusal: str) -> str:
    return f"No change feed: {refusal} {_GAIN}"


async def feed_refusal(connection: Connection, base: Base) -> str:
    """Why the base would have no feed, or nothing if it would. Changes nothing."""
    if connection.endpoint.advanced.change_feed == "off":
        return OFF
    try:
        hooks = await WebhookApi(connection.api.client, base.id).webhooks()
    except Refused:
        return NO_SCOPE
    if any(hook.usable for hook in hooks):
        return ""
    return NO_ROLE if base.permission != "create" else NO_SLOT if len(hooks) >= MOST_WEBHOOKS_PER_BASE else ""
