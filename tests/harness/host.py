"""Does what Flow's runtime does: discovers, publishes, commits at checkpoints, kills and restarts."""

import asyncio
import copy
import json
from dataclasses import dataclass
from urllib.parse import quote

from source_airtable_native.flow.handlers import handle

from .collection import Collection, check_schema


class Killed(BaseException):
    """The process dies. Nothing in the connector can catch that."""


@dataclass
class Binding:
    resource: dict
    collection: Collection
    path: list | None = None
    backfill: int = 0
    disable: bool = False

    def spec(self):
        spec = {"resourceConfig": dict(self.resource), "collection": self.collection.spec()}
        if self.path:
            key = quote("/".join(self.path), safe="") + (f".v{self.backfill}" if self.backfill else "")
            spec |= {"resourcePath": self.path, "stateKey": key}
        return spec | ({"backfill": self.backfill} if self.backfill else {})


def merge_patch(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = merge_patch(target.get(key), value)
    return target


def check_folding(patch, nulled, path=()):
    """Flow cannot fold a key that is null in one checkpoint and an object in a later one."""
    for key, value in patch.items():
        if isinstance(value, dict):
            assert (*path, key) not in nulled, f"{(*path, key)} was null, and is an object again"
            check_folding(value, nulled, (*path, key))
        elif value is None:
            nulled.add((*path, key))


class Host:
    def __init__(self, loop, seams, config):
        self.loop, self.seams, self.config = loop, seams, config
        self.bindings = []
        self.state = self._own_state = {}
        self.range = {"keyEnd": 2**32 - 1, "rClockEnd": 2**32 - 1}
        self.extra = {}
        """More keys for the capture's spec."""
        self.kill_after = None
        """Bytes of output until the process is killed."""
        self.stalled_until = 0
        self.on_commit = lambda binding, document: None
        self.output = bytearray()
        self._published = None
        self._once_enabled = {}
        self._nulled = set()
        self._task = None

    def request(self, kind, body):
        lines = []

        async def output(data):
            lines.append(json.loads(data))

        self.loop.run_until_complete(handle(kind, copy.deepcopy(body), output, self.seams))
        (response,) = lines
        return response

    def discover(self):
        return self.request("discover", {"config": self.config})["discovered"]["bindings"]

    def bind(self, found, **settings):
        collection = Collection(f"acmeCo/{found['recommendedName']}", found["key"], found["documentSchema"])
        self.bindings.append(Binding(found["resourceConfig"] | settings, collection))
        return self.bindings[-1]

    def publish(self):
        self.kill()
        request = self._spec() | ({"lastCapture": self._published} if self._published else {})
        validated = self.request("validate", request)["validated"]["bindings"]
        for binding, answer in zip(self._enabled(), validated, strict=True):
            binding.path = answer["resourcePath"]
        self._published = self._built()

    @property
    def running(self):
        return self._task is not None and not self._task.done()

    def start(self):
        self.kill()
        self._task = self.loop.create_task(self._launch())

    def kill(self):
        task, self._task = self._task, None
        if task:
            task.cancel()
            (ending,) = self.loop.run_until_complete(asyncio.gather(task, return_exceptions=True))
            if not isinstance(ending, Killed | asyncio.CancelledError):
                raise ending or AssertionError("the capture ended by itself")

    async def _launch(self):
        if self.state is not self._own_state:  # The test has put another shard's state in its place.
            self._own_state, self._nulled = self.state, set()
        request = json.dumps({"capture": self._built(), "range": self.range, "state": self.state})
        output = self._reader(self._enabled())
        await asyncio.sleep(1)  # A container takes a moment to start.
        await handle("open", json.loads(request), output, self.seams)

    def _enabled(self):
        return [binding for binding in self.bindings if not binding.disable]

    def _spec(self):
        return {"config": self.config, "bindings": [b.spec() for b in self._enabled()], **self.extra}

    def _built(self):
        """The published spec. It keeps each binding that was once enabled, as it was then, as inactive."""
        spec = self._spec()
        active = {tuple(binding["resourcePath"]): binding for binding in spec["bindings"]}
        self._once_enabled |= active
        inactive = [binding for path, binding in self._once_enabled.items() if path not in active]
        return ({"inactiveBindings": inactive} if inactive else {}) | spec

    def _reader(self, bindings):
        pending = []

        async def output(data):
            if (stall := self.stalled_until - self.loop.time()) > 0:
                await asyncio.sleep(stall)
            killed = self.kill_after is not None and len(data) > self.kill_after
            if self.kill_after is not None:
                data, self.kill_after = (
                    data[: self.kill_after],
                    None if killed else self.kill_after - len(data),
                )
            self.output += data
            *lines, rest = data.split(b"\n")
            assert killed or not rest
            for line in lines:
                self._take(json.loads(line), bindings, pending)
            if killed:
                raise Killed

        return output

    def _take(self, message, bindings, pending):
        ((kind, body),) = message.items()
        if kind == "captured":
            pending.append((bindings[body["binding"]], body["doc"]))
        elif kind == "sourcedSchema":
            check_schema(body["documentSchema"], closed=True)
            bindings[body["binding"]].collection.sourced_schemas.append(body["documentSchema"])
        elif kind == "checkpoint":
            assert body["state"]["mergePatch"] is True
            check_folding(body["state"]["updated"], self._nulled)
            self.state = merge_patch(self.state, body["state"]["updated"])
            for binding, document in pending:
                binding.collection.append(document)
                self.on_commit(binding, document)
            pending.clear()
        else:
            assert message == {"opened": {}}
