"""A sandbox and a host on virtual time, for tests that change Airtable, let time pass, and compare."""

import asyncio
import json
import logging
import random
from functools import partial

from source_airtable_native.engine.connection import Seams
from source_airtable_native.sandbox import TOKEN, Sandbox

from .collection import holds_error
from .host import Host
from .sync_host import SyncHost
from .virtual_time import START, VirtualLoop
from .warehouses import WarehouseHost

MINUTE, HOUR, DAY = 60, 3600, 86400

POLLED = {"Name": "singleLineText", "Qty": "number", "Modified": "lastModifiedTime"}
PLAIN = {"Name": "singleLineText", "Qty": "number"}


def rows(count):
    return [{"Name": f"Item {number}", "Qty": number} for number in range(count)]


def is_attachment(value):
    return isinstance(value, dict) and str(value.get("id")).startswith("att")


def comparable(cells):
    """Cells as both sides can agree on: without empty and errored ones, and without where files are."""

    def cleaned(value):
        if isinstance(value, list):
            return [None if isinstance(item, dict) and holds_error(item) else cleaned(item) for item in value]
        return (
            {key: cleaned(v) for key, v in value.items() if key not in ("url", "location")}
            if isinstance(value, dict)
            else value
        )

    return {
        name: cleaned(value)
        for name, value in cells.items()
        if not (value is None or value is False or (isinstance(value, dict) and holds_error(value)))
    }


def source(table):
    return {record_id: comparable(cells) for record_id, cells in table.contents().items()}


def is_read(call):
    return call.path.endswith("/listRecords")


def body(call):
    return json.loads(call.content or "{}")


class Faults(logging.Handler):
    """A fault in the connector only makes one binding wait, so a story could pass in spite of it."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.messages = []

    def emit(self, record):
        if "fault in the connector" in record.getMessage():
            self.messages.append(record.getMessage())


class Story:
    def __init__(self, seed=0, database=None):
        """With the URL of a database, or with a warehouse, the host is `sync` instead of Flow."""
        self.loop = VirtualLoop()
        self.dice = random.Random(seed)
        self.host_clock_error = 0
        self.sandbox = Sandbox(self.now, seed)
        self.switches = self.sandbox.switches
        self.switches.latency = 0.2
        self.token = self.sandbox.tokens[TOKEN]
        self.token.scopes.remove("webhook:manage")  # A story that wants the feed gives it back.
        self.base = self.sandbox.add_base("Shop")
        self.config = {
            "credentials": {"access_token": TOKEN},
            "advanced": {"api_base_url": "http://127.0.0.1"},
        }
        self.seams = Seams(
            self.sandbox.transport(),
            lambda: self.now() + self.host_clock_error,
            jitter=random.Random(seed).random,
        )
        host = (
            partial(SyncHost if isinstance(database, str) else WarehouseHost, database) if database else Host
        )
        self.host = host(self.loop, self.seams, self.config)
        self.faults = Faults()
        logging.getLogger("source_airtable_native").addHandler(self.faults)
        self._seen = {}
        self._counted = 0

    def now(self):
        return START + self.loop.time()

    def lift_budget(self):
        """For a story that needs the usual intervals under a load that the default budget would slow down."""
        self.config["advanced"]["monthly_call_budget"] = 0

    def use_pings(self, url="https://example.com/pings"):
        """For a story whose host is `sync`. It takes effect at the next start."""
        self.host.ping_url = url
        self.sandbox.world.post_ping = self.host.take_ping

    def table(self, fields=POLLED, count=0, name="Items", base=None):
        table = (base or self.base).add_table(name, fields)
        table.create_many(rows(count))
        return table

    def bind(self, *resources, **settings):
        """Binds tables, or resources given by their ids, as discovery finds them."""
        self.wait(1)
        found = {each["resourcePath"][0]: each for each in self.host.discover()}
        for resource in resources:
            self.host.bind(found[_id(resource)], **settings).path = [_id(resource)]

    def capture(self, *resources, **settings):
        """Binds, publishes, starts, and lets the first load happen."""
        self.bind(*resources, **settings)
        self.publish()

    def publish(self, then=MINUTE):
        self.host.kill()
        self.wait(1)
        self.host.publish()
        self.restart(then)

    def restart(self, then=MINUTE):
        self.calls()
        self.host.start()
        self.wait(then)

    def wait(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))
        if not self.host.running:
            self.host.kill()  # Raises what ended it.

    def binding(self, resource):
        return next(binding for binding in self.host.bindings if binding.path == [_id(resource)])

    def sent(self, resource):
        """The documents that were committed since the last time that this was asked."""
        collection = self.binding(resource).collection
        key = (collection, collection.generation)
        new, self._seen[key] = collection.documents[self._seen.get(key, 0) :], len(collection.documents)
        return new

    def calls(self):
        """The calls since the last time that this was asked, or since the last start."""
        new, self._counted = self.sandbox.calls[self._counted :], len(self.sandbox.calls)
        return new

    def forget_output(self):
        """Frees the memory that the calls and the output of a long story would take."""
        self.sandbox.calls.clear()
        self.host.output.clear()
        for binding in self.host.bindings:
            documents = binding.collection.documents
            if len(documents) > 100_000:  # Without formulas, the last document of a record says it all.
                documents[:] = {document["id"]: document for document in documents}.values()
        self._counted = 0

    def rows(self, resource, **options):
        return self.binding(resource).collection.rows(self.dice, **options)

    def copy(self, table, **options):
        return {id: comparable(row["fields"]) for id, row in self.rows(table, **options).items()}

    def assert_exact(self, *tables):
        for table in tables:
            assert table.records, "an empty copy would pass"
            assert self.copy(table) == source(table)

    def on_call(self, action, when=is_read, skip=0, times=1):
        """Runs the action on some calls. An exception is raised, and a number is a delay."""
        matched = 0

        async def fault(call):
            nonlocal matched
            if when(call):
                matched += 1
                if skip < matched <= skip + times:
                    if isinstance(action, Exception):
                        raise action.with_traceback(None)
                    await asyncio.sleep(action) if isinstance(action, int | float) else action()

        self.sandbox.faults.append(fault)

    def close(self):
        try:
            self.host.kill()
        finally:
            for task in asyncio.all_tasks(self.loop):  # The sandbox may still be sending pings.
                task.cancel()
            self.loop.run_until_complete(asyncio.sleep(0))
            self.loop.close()
            logging.getLogger("source_airtable_native").removeHandler(self.faults)
        assert self.faults.messages == []


def _id(resource):
    return resource if isinstance(resource, str) else f"{resource.base.id}/{resource.id}"
