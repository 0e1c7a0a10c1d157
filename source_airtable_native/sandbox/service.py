"""The sandbox as a whole: it authenticates, limits, delays and routes each call."""

import asyncio
import copy
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from urllib.parse import parse_qs, unquote

import httpx
import orjson

from .bases import Base
from .calls import Call, Json, Reply, Token, Workspace, not_found, refusal
from .files import FILES_PATH, download, upload
from .limits import Limits
from .listing import Listing, comments
from .oauth import AuthorizationServer
from .tables import Table
from .world import USER, World, iso
from .writing import create_field, create_table, write_records

TOKEN = "patSandbox.0000"

Fault = Callable[[Call], Awaitable[None]]
"""Sees each admitted call first. It may wait, edit the data, or raise a Reply or a ConnectionError."""


class Sandbox:
    """A simulated Airtable. Tests edit its bases directly, and read them through its API."""

    def __init__(self, clock: Callable[[], float] = time.time, seed: int = 0) -> None:
        self.world = World(clock, seed)
        self.switches = self.world.switches
        self.bases: dict[str, Base] = {}
        self.workspaces: list[Workspace] = []
        self.add_workspace()
        self.tokens = {TOKEN: Token()}
        self.oauth = AuthorizationServer(self.world, self.tokens)
        self.faults: list[Fault] = []
        self.calls: list[Call] = []
        self.downloads: list[Call] = []
        self.listing = Listing(self.world)
        self._limits = Limits(self.world)
        self._queues = defaultdict[str, asyncio.Lock](asyncio.Lock)

    def add_workspace(self, monthly_cap: int | None = None) -> Workspace:
        self.workspaces.append(Workspace(f"wspSandbox{len(self.workspaces):07}", monthly_cap))
        return self.workspaces[-1]

    def add_base(self, name: str, permission: str = "create", workspace: Workspace | None = None) -> Base:
        """Adds a base, by default to the first workspace."""
        base = Base(self.world, name, permission, workspace or self.workspaces[0])
        self.bases[base.id] = base
        return base

    def copy_base(self, original: Base, name: str) -> Base:
        """A copy repeats the ids of its tables, fields and records."""
        base = self.add_base(name, original.permission)
        for source in original.tables.values():
            table = base.add_table(source.name, {}, source.id)
            table.fields, table.records = copy.deepcopy(source.fields), dict(source.records)
        return base

    def upload(self, filename: str, content: bytes) -> Json:
        """Stores a file, and returns the attachment to put into a cell or a comment."""
        return upload(self.world, filename, content)

    def transport(self) -> httpx.AsyncBaseTransport:
        """For calls in process, which also work on virtual time."""

        async def handle(request: httpx.Request) -> httpx.Response:
            try:
                status, headers, content = await self.answer(
                    request.method, request.url.raw_path.decode(), dict(request.headers), request.content
                )
            except ConnectionError as error:
                raise httpx.ReadError(str(error)) from None
            return httpx.Response(status, headers=headers, content=content)

        return httpx.MockTransport(handle)

    async def answer(
        self, method: str, target: str, headers: dict[str, str], content: bytes
    ) -> tuple[int, dict[str, str], bytes]:
        self.world.loop = asyncio.get_running_loop()
        path, _, query = target.partition("?")
        base_id = re.search(r"/(app\w+)", path)
        call = Call(
            method, path, parse_qs(query), headers, content, self.world.clock(), base_id[1] if base_id else ""
        )
        if path.startswith(FILES_PATH):
            self.downloads.append(call)
            file = await download(self.world, call)
            call.status = file.status
            assert isinstance(file.body, bytes)
            return file.status, file.headers, file.body
        self.calls.append(call)
        try:
            reply = Reply(200, await self._serve(call))
        except Reply as refused:
            reply = refused
        except orjson.JSONDecodeError:
            reply = refusal(400, "INVALID_REQUEST_BODY", "Could not parse request body")
        call.status = reply.status
        date = formatdate(self.world.clock(), usegmt=True)
        body = reply.body if isinstance(reply.body, bytes) else orjson.dumps(reply.body)
        if (travel := self.switches.latency - self.switches.queue_time) > 0:
            await asyncio.sleep(travel)
        return reply.status, {"date": date, "content-type": "application/json", **reply.headers}, body

    async def _serve(self, call: Call) -> Json:
        token = self.tokens.get(call.headers.get("authorization", "").removeprefix("Bearer "))
        if call.path.startswith("/v0/"):
            if not token or call.time > token.expires:
                raise refusal(401, "AUTHENTICATION_REQUIRED", "Authentication required")
            base = self.bases.get(call.base_id)
            self._limits.admit(call, base.workspace if base else None)
        for fault in list(self.faults):
            await fault(call)
        match call.method, call.path:
            case "GET", "/oauth2/v1/authorize":
                raise self.oauth.authorize(call)
            case "POST", "/oauth2/v1/token":
                return self.oauth.token(call)
        if not token:
            raise Reply(404, {"error": "NOT_FOUND"})
        if self.switches.queue_time:
            async with self._queues[call.base_id]:
                await asyncio.sleep(self.switches.queue_time)
        return await self._route(call, token)

    async def _route(self, call: Call, token: Token) -> Json:
        def allow(scope: str) -> None:
            if scope not in token.scopes:
                raise not_found()

        def base(scope: str) -> Base:
            allow(scope)
            found = self.bases.get(call.base_id)
            if not found or found.id in token.withdrawn or found.permission in ("none", "interfaceOnly"):
                raise not_found()
            return found

        def table(key: str, scope: str) -> Table:
            if not (found := base(scope).table(key)):
                raise not_found()
            return found

        match call.method, *map(unquote, call.path.strip("/").split("/")):
            case "GET", "v0", "meta", "whoami":
                return {"id": USER["id"]}
            case "GET", "v0", "meta", "bases":
                allow("schema.bases:read")
                return self._list_bases(call, token)
            case "GET", "v0", "meta", "bases", _:
                found = base("schema.bases:read")
                if not self.switches.names_workspaces:
                    raise not_found()
                about = {"id": found.id, "name": found.name, "createdTime": iso(found.created)}
                return about | {"permissionLevel": found.permission, "workspaceId": found.workspace.id}
            case "GET", "v0", "meta", "bases", _, "tables":
                return {"tables": [each.definition() for each in base("schema.bases:read").tables.values()]}
            case "POST", "v0", "meta", "bases", _, "tables":
                return create_table(base("schema.bases:write"), call)
            case "POST", "v0", "meta", "bases", _, "tables", key, "fields":
                return create_field(base("schema.bases:write"), table(key, "schema.bases:write"), call)
            case _, "v0", "bases", _, "webhooks", *rest:
                if call.method == "POST" or "payloads" in rest:
                    allow("data.records:read")
                    allow("schema.bases:read")
                return _webhook_call(base("webhook:manage"), call, rest)
            case ("GET", "v0", _, key) | ("POST", "v0", _, key, "listRecords") if call.base_id:
                return await self.listing.page(table(key, "data.records:read"), call)
            case "GET", "v0", _, key, commented, "comments":
                return comments(table(key, "data.recordComments:read"), commented, call)
            case ("POST" | "PATCH" | "DELETE", "v0", _, key, *record_id) if call.base_id:
                scope = "data.records:write"
                return write_records(base(scope), table(key, scope), call, "".join(record_id))
        raise Reply(404, {"error": "NOT_FOUND"})

    def _list_bases(self, call: Call, token: Token) -> Json:
        if "pageSize" in call.query:
            raise refusal(422, "INVALID_REQUEST_UNKNOWN", "Invalid request: parameter validation failed.")
        bases = [base for base in self.bases.values() if base.id not in token.withdrawn]
        after = call.query.get("offset", [""])[0].partition("/")[2]
        start = next((index + 1 for index, base in enumerate(bases) if base.id == after), 0)
        page = bases[start : start + 1000]
        answer: Json = {
            "bases": [{"id": b.id, "name": b.name, "permissionLevel": b.permission} for b in page]
        }
        if start + 1000 < len(bases):
            answer["offset"] = f"{self.world.new_id('itr')}/{page[-1].id}"
        return answer


def _webhook_call(base: Base, call: Call, rest: list[str]) -> Json:
    if call.method != "GET" and base.permission != "create":
        raise refusal(403, "INVALID_PERMISSIONS", "You are not permitted to perform this operation")
    match call.method, *rest:
        case ("GET",):
            return base.webhooks.describe()
        case ("POST",):
            body = orjson.loads(call.content)
            return base.webhooks.create(body.get("specification", {}), body.get("notificationUrl"))
        case "POST", hook_id, "enableNotifications":
            return base.webhooks.enable_pings(hook_id, bool(orjson.loads(call.content).get("enable")))
        case "DELETE", hook_id:
            return base.webhooks.delete(hook_id)
        case "GET", hook_id, "payloads":
            cursor = int(call.query.get("cursor", ["1"])[0])
            return base.webhooks.read(hook_id, cursor, int(call.query.get("limit", ["50"])[0]))
    raise Reply(404, {"error": "NOT_FOUND"})
