"""A base's webhooks, and the payloads that build up in them."""

from base64 import b64encode
from dataclasses import dataclass, field

from .calls import Json, Reply, not_found, refusal
from .pings import Pinger
from .world import SYSTEM, World, iso

_WEEK = 7 * 86400
_DATA_TYPES = {"Record": "tableData", "Field": "tableFields", "Metadata": "tableMetadata"}


@dataclass
class Hook:
    id: str
    specification: Json
    expires: float
    url: str | None = None
    pinger: Pinger | None = None
    broken: bool = False
    payloads: list[tuple[float, Json]] = field(default_factory=list)


class Webhooks:
    def __init__(self, world: World, base_id: str) -> None:
        self._base_id = base_id
        self.hooks: dict[str, Hook] = {}
        self._world = world
        self._transaction = 36

    def live(self) -> list[Hook]:
        return [
            hook for hook in self.hooks.values() if not hook.broken and self._world.clock() < hook.expires
        ]

    def emit(self, pieces: list[Json], actor: Json) -> None:
        """Appends the payloads of one transaction."""
        self._transaction += 1
        for hook in self.live():
            options = hook.specification["options"]
            includes = {} if self._world.switches.ignores_includes else options.get("includes") or {}
            for piece in pieces:
                self._append(hook, _filtered(piece, options["filters"], includes), actor)

    def break_all(self) -> None:
        """Each webhook gets an error payload, and then nothing more."""
        for hook in self.live():
            self._append(hook, {"error": True, "code": "INVALID_HOOK"}, SYSTEM)
            hook.broken = True

    def stop_pings(self) -> None:
        """Disables every webhook's pings, as Airtable does after a day of failed deliveries."""
        for hook in self.hooks.values():
            if hook.pinger:
                hook.pinger.is_enabled = False

    # The endpoints

    def enable_pings(self, hook_id: str, enable: bool) -> Json:
        if pinger := self._find(hook_id).pinger:
            pinger.is_enabled = enable
        return {}

    def create(self, specification: Json, url: str | None = None) -> Json:
        if not specification.get("options", {}).get("filters", {}).get("dataTypes"):
            raise refusal(422, "INVALID_REQUEST_UNKNOWN", "Invalid request: parameter validation failed.")
        if len(self.describe()["webhooks"]) >= 10:
            raise refusal(422, "TOO_MANY_WEBHOOKS_IN_BASE")
        hook = Hook(self._world.new_id("ach"), specification, self._world.clock() + _WEEK, url)
        self.hooks[hook.id] = hook
        secret = f"secret of {hook.id}".encode()
        if url and self._world.loop:
            hook.pinger = Pinger(self._world, self._world.loop, self._base_id, hook.id, url, secret)
        return {
            "id": hook.id,
            "macSecretBase64": b64encode(secret).decode(),
            "expirationTime": iso(hook.expires),
        }

    def describe(self) -> Json:
        self._forget_old()
        hooks = [
            {
                "id": hook.id,
                "specification": hook.specification,
                "notificationUrl": hook.url,
                "cursorForNextPayload": len(hook.payloads) + 1,
                "isHookEnabled": hook in self.live(),
                "areNotificationsEnabled": not hook.pinger or hook.pinger.is_enabled,
                "expirationTime": iso(hook.expires),
                "lastNotificationResult": None,
                "lastSuccessfulNotificationTime": None,
            }
            for hook in self.hooks.values()
        ]
        return {"webhooks": hooks}

    def delete(self, hook_id: str) -> Json:
        self.enable_pings(hook_id, False)
        del self.hooks[hook_id]
        return {}

    def read(self, hook_id: str, cursor: int, limit: int = 50) -> Json:
        hook, now = self._find(hook_id), self._world.clock()
        if hook in self.live():
            hook.expires = now + _WEEK
        start = cursor - 1
        while start < len(hook.payloads) and hook.payloads[start][0] < now - _WEEK:
            start += 1
        if start >= cursor and self._world.switches.stale_cursor_fails:
            raise refusal(422, "INVALID_REQUEST_UNKNOWN", "The cursor is too old.")
        payloads = [payload for _, payload in hook.payloads[start : start + min(limit, 50)]]
        end = start + len(payloads)
        more = end < len(hook.payloads)
        return {"payloads": payloads, "cursor": end + 1, "mightHaveMore": more, "payloadFormat": "v0"}

    def _append(self, hook: Hook, changes: Json, actor: Json) -> None:
        now = self._world.clock()
        about = {"timestamp": iso(now), "baseTransactionNumber": self._transaction, "payloadFormat": "v0"}
        hook.payloads.append((now, {**about, "actionMetadata": actor, **changes}))
        if hook.pinger:
            hook.pinger.notify()

    def _forget_old(self) -> None:
        self.hooks = {
            id: hook for id, hook in self.hooks.items() if self._world.clock() < hook.expires + _WEEK
        }

    def _find(self, hook_id: str) -> Hook:
        self._forget_old()
        if hook_id not in self.hooks:
            raise Reply(404, {"error": "NOT_FOUND"}) if self._world.switches.lost_hook_is_404 else not_found()
        return self.hooks[hook_id]


def _filtered(changes: Json, filters: Json, includes: Json) -> Json:
    words = [word for word, data_type in _DATA_TYPES.items() if data_type in filters["dataTypes"]]
    tables = {
        table_id: {key: value for key, value in change.items() if any(word in key for word in words)}
        for table_id, change in changes.get("changedTablesById", {}).items()
        if filters.get("recordChangeScope", table_id) == table_id
    }
    for change in tables.values() if includes.get("includeCellValuesInFieldIds") != "all" else ():
        if records := change.get("changedRecordsById"):
            change["changedRecordsById"] = {id: {"current": each["current"]} for id, each in records.items()}
    return changes | ({"changedTablesById": tables} if "changedTablesById" in changes else {})
