"""`make live` protects its base, its token and its limit of calls. These tests use only the sandbox."""

import time
from contextlib import closing
from itertools import pairwise

import httpx
import pytest
from requests import HTTPError

from source_airtable_native.sandbox import TOKEN

from . import live
from .feed import Feed
from .fields import MODIFIED, plain_table
from .relay import Relay
from .scratch import Scratch

EMPTY_AI_TEXT = {"state": "error", "errorType": "emptyDependency", "value": None, "isStale": False}


@pytest.fixture(autouse=True)
def variables(served, monkeypatch):
    """Points `make live` at a new base in the sandbox."""
    blank = served.base.add_table("Table 1", {"Name": "singleLineText", "Summary": "aiText"})
    blank.create_many([{"Summary": EMPTY_AI_TEXT}] * 3)
    monkeypatch.setenv("AIRTABLE_API_URL", served.url)
    monkeypatch.setenv("AIRTABLE_LIVE_TOKEN", TOKEN)
    monkeypatch.setenv("AIRTABLE_LIVE_BASE", served.base.id)
    monkeypatch.setattr(live, "_GAP", 0)
    monkeypatch.setattr(pytest, "main", lambda *_, **__: pytest.fail("The tests were started."))


@pytest.fixture
def connect(served):
    relays = []

    def connect(**options):
        relays.append(Relay(served.url, TOKEN, **options))
        return Scratch(relays[-1], served.base.id, time.sleep)

    yield connect
    for relay in relays:
        relay.close()


USES = {
    "a table": lambda base: base.add_table("Customers", {"Name": "singleLineText"}),
    "a table with our name": lambda base: base.add_table("Contract types", {"Name": "singleLineText"}),
    "a cell in the blank table": lambda base: base.table("Table 1").create({"Name": "Mine"}),
    "many blank records": lambda base: base.table("Table 1").create_many([{}] * 20),
    "a record in our table": lambda base: base.table("Contract records").create({"Name": "Mine"}),
    "a blank record in our table": lambda base: base.table("Contract records").create({}),
}


@pytest.mark.parametrize("use", USES)
def test_a_base_in_use_is_refused_before_anything_is_written(served, connect, capsys, use):
    plain_table(connect()).create({})
    USES[use](served.base)
    served.sandbox.calls.clear()

    assert live.main() == 2

    out, err = capsys.readouterr()
    assert "The base is in use" in err
    assert TOKEN not in out + err
    assert {call.method for call in served.sandbox.calls} == {"GET"}


def test_a_second_run_reuses_the_tables_and_deletes_only_its_own_records(served, connect):
    for _ in range(2):
        scratch = connect()
        scratch.claim()
        plain_table(scratch).create(*[{}] * 12)

    counts = {table.name: len(table.records) for table in served.base.tables.values()}
    assert counts == {"Table 1": 3, "Contract records": 12}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("AIRTABLE_LIVE_TOKEN", "", "needs two variables"),
        ("AIRTABLE_LIVE_BASE", "", "needs two variables"),
        ("AIRTABLE_LIVE_TOKEN", f"{TOKEN}\nmore", "holds more than a token"),
        ("AIRTABLE_LIVE_BASE", TOKEN, "is not the id of a base"),
    ],
)
def test_a_missing_or_wrong_variable_is_explained(served, monkeypatch, capsys, name, value, message):
    monkeypatch.setenv(name, value)

    assert live.main() == 2

    out, err = capsys.readouterr()
    assert message in err
    assert TOKEN not in out + err
    assert served.sandbox.calls == []


@pytest.mark.parametrize("scope", ["data.records:write", "schema.bases:write", "webhook:manage"])
def test_a_missing_scope_is_explained(served, capsys, scope):
    served.sandbox.tokens[TOKEN].scopes.remove(scope)

    assert live.main() == 2

    assert "Check that the token has this base" in capsys.readouterr().err
    assert served.base.webhooks.hooks == {}


def test_a_field_that_the_api_cannot_create_skips_its_tests(connect):
    table = plain_table(connect())

    table.offer_field("Modified", MODIFIED)

    with pytest.raises(pytest.skip.Exception, match="UNSUPPORTED_FIELD_TYPE_FOR_CREATE"):
        table.require("Modified")


def test_calls_stop_at_the_limit_and_leave_enough_to_delete_only_our_webhooks(served):
    theirs = served.base.webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
    with closing(Relay(served.url, TOKEN, limit=6)) as relay:
        feed = Feed(Scratch(relay, served.base.id, time.sleep))
        with pytest.raises(HTTPError, match="used up its 6 calls"):
            for _ in range(6):
                feed.page()

    assert len(served.sandbox.calls) == 6
    assert list(served.base.webhooks.hooks) == [theirs["id"]]


def test_calls_are_paced(served, connect):
    scratch = connect(gap=0.05)

    for _ in range(3):
        scratch.user_id()

    assert all(later.time - earlier.time >= 0.05 for earlier, later in pairwise(served.sandbox.calls))


def test_the_relay_lends_the_token_to_no_other_program(served, connect):
    response = httpx.get(f"{connect().relay.url}/v0/meta/whoami", trust_env=False)

    assert response.status_code == 401
    assert served.sandbox.calls == []
