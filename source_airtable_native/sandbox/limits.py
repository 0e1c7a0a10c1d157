"""Airtable's limits: 5 requests a second for a base, 50 for a token, and a workspace's monthly cap."""

from collections import defaultdict, deque

from .calls import Call, Workspace, refusal
from .world import World, iso


class Limits:
    def __init__(self, world: World) -> None:
        self._world = world
        self._recent = defaultdict[str, deque[float]](deque)
        self._refused_until = defaultdict[str, float](float)

    def admit(self, call: Call, workspace: Workspace | None) -> None:
        switches = self._world.switches
        is_capped = switches.monthly_cap_reached
        if workspace:
            month = iso(call.time)[:7]
            workspace.calls[month] += 1
            is_capped |= workspace.monthly_cap is not None and workspace.calls[month] > workspace.monthly_cap
        if is_capped and not call.path.startswith("/v0/meta/"):
            raise refusal(429, "PUBLIC_API_BILLING_LIMIT_EXCEEDED", "API billing plan limit exceeded.")
        if switches.rate_limits:
            if call.base_id:
                self._count(call.base_id, 5 - switches.other_client_rate, call.time)
            self._count(call.headers.get("authorization", ""), 50, call.time)

    def _count(self, key: str, limit: int, now: float) -> None:
        recent = self._recent[key]
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if now >= self._refused_until[key] and len(recent) >= limit:
            self._refused_until[key] = now + 30
        if now < self._refused_until[key]:
            raise refusal(429, "RATE_LIMIT_REACHED", "Rate limit exceeded. Please try again later")
        recent.append(now)
