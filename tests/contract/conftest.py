"""Gives the tests a base in the sandbox. Only `live.py` can give them another, and no variable can."""

import time
from contextlib import closing

import pytest

from source_airtable_native.sandbox import TOKEN

from ..harness.process import Served
from .feed import Feed
from .fields import TEXT
from .relay import Relay
from .scratch import Scratch


class _Clock:
    """Real time, which can be put forward so that no test sleeps."""

    def __init__(self):
        self._ahead = 0

    def now(self):
        return time.time() + self._ahead

    def advance(self, seconds):
        self._ahead += seconds


@pytest.fixture(scope="package")
def scratch(pytestconfig, tmp_path_factory):
    if live := pytestconfig.pluginmanager.get_plugin("live"):
        yield live.scratch
        return
    clock = _Clock()
    with closing(Served(tmp_path_factory.mktemp("contract"))) as served:
        served.sandbox.world.clock = clock.now
        with closing(Relay(served.url, TOKEN)) as relay:
            scratch = Scratch(relay, served.base.id, clock.advance)
            # The API cannot create this field. It is added as a person would add it, so that its tests run.
            times = scratch.table("times", {"Note": TEXT})
            served.base.tables[times.id].add_field("Modified", "lastModifiedTime")
            scratch.claim()
            yield scratch


@pytest.fixture(scope="module")
def feed(scratch):
    with closing(Feed(scratch)) as feed:
        yield feed
