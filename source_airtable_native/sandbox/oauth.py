"""Airtable's authorization server. Codes and refresh tokens work once."""

import base64
import hashlib
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from .calls import Call, Json, Reply, Token
from .world import World

_HOUR, _DAY = 3600, 86400


@dataclass(frozen=True)
class _Grant:
    client_id: str
    scopes: set[str]
    expires: float
    access_token: str = ""
    challenge: str = ""
    redirect: str = ""


class AuthorizationServer:
    def __init__(self, world: World, tokens: dict[str, Token]) -> None:
        self.clients: dict[str, str | None] = {"sandbox": None}
        """Secrets by client id."""
        self._world, self._tokens = world, tokens
        self._codes: dict[str, _Grant] = {}
        self._grants: dict[str, _Grant] = {}  # by refresh token
        self._spent: dict[str, float] = {}

    def issue(self, client_id: str, scopes: set[str]) -> Json:
        now, access, refresh = self._world.clock(), self._world.new_id("oaa"), self._world.new_id("oar")
        self._tokens[access] = Token(set(scopes), expires=now + _HOUR)
        self._grants[refresh] = _Grant(client_id, scopes, now + 60 * _DAY, access)
        lifetimes = {"expires_in": _HOUR, "refresh_expires_in": 60 * _DAY}
        about = {"token_type": "Bearer ", "scope": " ".join(sorted(scopes)), **lifetimes}
        return {"access_token": access, "refresh_token": refresh, **about}

    def revoke_all(self) -> None:
        while self._grants:
            del self._tokens[self._grants.popitem()[1].access_token]

    def authorize(self, call: Call) -> Reply:
        """The user agrees at once."""
        query = {key: values[0] for key, values in call.query.items()}
        needed = {"redirect_uri", "state", "scope", "code_challenge"}
        if (
            query.get("client_id") not in self.clients
            or needed - query.keys()
            or query.get("code_challenge_method") != "S256"
        ):
            return _error(400, "invalid_request")
        code, scopes, expires = (
            self._world.new_id("oac"),
            set(query["scope"].split()),
            self._world.clock() + 600,
        )
        self._codes[code] = _Grant(
            query["client_id"], scopes, expires, "", query["code_challenge"], query["redirect_uri"]
        )
        back = urlencode({"code": code, "state": query["state"]})
        return Reply(302, b"", {"location": f"{query['redirect_uri']}?{back}"})

    def token(self, call: Call) -> Json:
        form, now = dict(parse_qsl(call.content.decode())), self._world.clock()
        basic = base64.b64decode(call.headers.get("authorization", "").removeprefix("Basic ")).decode()
        client_id, secret = basic.split(":", 1) if basic else (form.get("client_id", ""), None)
        if client_id not in self.clients or self.clients[client_id] != secret:
            raise _error(401, "invalid_client")
        if form.get("grant_type") == "authorization_code":
            grant = self._codes.pop(form.get("code", ""), None)
            digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
            proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form.get("redirect_uri"))
            grant = grant if grant and (grant.challenge, grant.redirect) == proof else None
        elif form.get("grant_type") == "refresh_token":
            refresh = form.get("refresh_token", "")
            if now - self._spent.get(refresh, 0) < 10:
                raise _error(409, "conflict")
            if grant := self._grants.pop(refresh, None):
                self._spent[refresh] = now
                self._tokens.pop(grant.access_token, None)
        else:
            raise _error(400, "unsupported_grant_type")
        if not grant or grant.client_id != client_id or now > grant.expires:
            raise _error(400, "invalid_grant")
        return self.issue(client_id, grant.scopes)


def _error(status: int, kind: str) -> Reply:
    return Reply(status, {"error": kind, "error_description": kind.replace("_", " ")})
