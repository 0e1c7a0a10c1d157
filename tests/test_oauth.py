"""OAuth: signing in, and never losing a refresh token."""

import asyncio
import json
import stat
from collections import Counter

import httpx
import pytest

from source_airtable_native.airtable.errors import BadToken, ReadError
from source_airtable_native.errors import SettingsError
from source_airtable_native.sandbox import Reply

from .harness.collection import validator
from .harness.encryption import add_encryption_service, unseal
from .harness.process import documents
from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, is_read


@pytest.fixture
def grant(story):
    add_encryption_service(story.sandbox)
    story.sandbox.oauth.clients["client"] = "hunter2"
    tokens = story.sandbox.oauth.issue("client", {"data.records:read", "schema.bases:read"})
    story.config["credentials"] = {
        "credentials_title": "OAuth Credentials",
        "client_id": "client",
        "client_secret": "hunter2",
        "refresh_token": tokens["refresh_token"],
        "access_token": tokens["access_token"],
        "access_token_expires_at": "2026-01-05T11:00:00Z",
    }
    return story.config["credentials"]


def updates(caplog):
    events = [getattr(record, "fields", {}) for record in caplog.records]
    return [event["config"] for event in events if event.get("eventType") == "configUpdate"]


def refreshes(story):
    return [call for call in story.sandbox.calls if call.path.endswith("/token")]


def test_tokens_are_renewed_hourly_and_saved_encrypted(story, grant, caplog):
    table = story.table(POLLED, 1)
    story.capture(table)

    story.wait(3.5 * HOUR)
    table.create({})
    story.wait(5 * MINUTE)

    story.assert_exact(table)
    assert len(refreshes(story)) == len(updates(caplog)) == 3
    assert 401 not in {call.status for call in story.calls()}
    saved = unseal(updates(caplog)[-1])
    assert saved["advanced"] == story.config["advanced"]
    shown = json.dumps(updates(caplog)) + caplog.text + story.host.output.decode()
    assert not any(
        saved["credentials"][key] in shown for key in ("access_token", "refresh_token", "client_secret")
    )


def test_tokens_stay_fresh_for_flows_own_requests_while_nothing_is_due(story, grant, caplog):
    story.capture(story.table(POLLED, 1), interval="PT6H")
    story.wait(3 * HOUR)

    story.config |= unseal(updates(caplog)[-1])

    assert len(story.host.discover()) == 3


def test_an_expiry_with_five_requests_in_flight_takes_one_refresh(story, grant):
    story.switches.latency = 1.5
    tables = [story.table(PLAIN, 300, f"Table {number}") for number in range(5)]
    story.on_call(lambda: story.sandbox.tokens.pop(grant["access_token"]), skip=4)
    story.capture(*tables)

    story.assert_exact(*tables)
    assert len(refreshes(story)) == 1
    assert Counter(call.status for call in story.calls() if is_read(call)) == {200: 15, 401: 5}


def test_the_process_dies_just_after_a_refresh(story, grant, caplog):
    table = story.table(POLLED, 1)
    story.capture(table)
    first_use = []
    story.on_call(
        lambda: first_use.append(len(updates(caplog))),
        when=lambda call: (
            call.path.startswith("/v0") and grant["access_token"] not in call.headers["authorization"]
        ),
    )
    story.wait(HOUR)
    story.host.kill()
    assert first_use == [1]

    story.config |= unseal(updates(caplog)[0])
    table.create({})
    story.restart(then=2 * HOUR)

    story.assert_exact(table)


def test_no_refresh_while_the_new_tokens_could_not_be_saved(story, grant, caplog):
    table = story.table(POLLED, 1)
    story.capture(table)
    story.on_call(Reply(502, b""), when=lambda call: "encrypt" in call.path, times=10**6)

    story.wait(2 * HOUR)
    assert refreshes(story) == [] and "encryption service failed" in caplog.text

    story.sandbox.faults.clear()
    table.create({})
    story.wait(5 * MINUTE)
    story.assert_exact(table)


@pytest.mark.parametrize("where", ["discover", "split shard", "secrets", "local"])
def test_it_never_refreshes_where_flow_cannot_save(story, grant, where):
    story.capture("bases")
    story.host.kill()
    story.wait(2 * HOUR)
    story.host.range = {"keyEnd": 2**31} if where == "split shard" else story.host.range
    extras = {"secrets": {"secrets": {"token": "/credentials"}}, "local": {"connectorType": "LOCAL"}}
    story.host.extra = extras.get(where, {})

    with pytest.raises(BadToken, match="Sign in again"):
        story.host.discover() if where == "discover" else story.restart()
    assert refreshes(story) == []


@pytest.mark.parametrize("fate", ["revoked", "expired"])
def test_a_dead_grant_says_to_sign_in_again(story, grant, fate):
    story.capture(story.table(POLLED, 1))
    story.host.kill()
    story.sandbox.oauth.revoke_all() if fate == "revoked" else None
    story.wait(HOUR if fate == "revoked" else 61 * DAY)

    with pytest.raises(BadToken, match="Sign in again"):
        story.restart()


def test_both_kinds_of_credentials_fit_the_spec(served, story, grant):
    schema = validator(json.loads(served.run("spec").stdout)["spec"]["configSchema"])

    assert schema.is_valid(story.config) and schema.is_valid(served.config)


def test_login_and_then_two_commands_that_share_one_renewal(served):
    table = served.base.add_table("Items", PLAIN)
    record = table.create({})
    with served.start("login", "--client-id", "sandbox", "--port", "0") as process:
        url = next(line for line in process.stdout if line.startswith("http")).strip()
        with httpx.Client(trust_env=False) as browser:
            back = browser.get(url).headers["location"].replace("localhost", "127.0.0.1")
            assert browser.get(back.replace("state=", "state=forged")).status_code == 404
            browser.get(back)
        assert process.wait(30) == 0
    (file,) = (served.folder / "source-airtable-native").glob("credentials-127-*.json")
    before = json.loads(file.read_text())

    served.sandbox.tokens[before["access_token"]].expires = 0
    with served.start("discover") as other:
        assert record in {document["id"] for document in documents(served.run("capture", "--once").stdout)}
        assert table.id in other.communicate()[0]

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert json.loads(file.read_text())["refresh_token"] != before["refresh_token"]
    assert len(refreshes(served)) == 2  # for the code, and for the one renewal
    served.config["credentials"] = {"acess_token": "x"}
    served.catalog()
    assert "Did you mean access_token?" in served.run("discover", code=2).stderr
    (served.folder / "acmeCapture.yaml").unlink()
    served.sandbox.oauth.revoke_all()
    assert "login" in served.run("discover", code=2).stderr


def test_stopping_a_command_during_a_renewal_does_not_lose_the_grant(served):
    tokens = served.sandbox.oauth.issue("sandbox", {"data.records:read", "schema.bases:read"})
    stored = {key: tokens[key] for key in ("access_token", "refresh_token")} | {"client_id": "sandbox"}
    (served.folder / f"grant-127-0-0-1-{httpx.URL(served.url).port}.json").write_text(json.dumps(stored))
    served.env["AIRTABLE_CREDENTIALS"] = "grant.json"
    served.sandbox.tokens[tokens["access_token"]].expires = 0
    served.sandbox.switches.latency = 0.3

    async def stop(call):
        if call.path.endswith("/token"):
            process.terminate()
            await asyncio.sleep(0.5)
            process.terminate()
            await asyncio.sleep(6)  # Longer than the process waits for anything else.

    served.sandbox.faults.append(stop)
    with served.start("discover") as process:
        assert process.wait(30) == 130

    assert "bases" in served.run("discover").stdout
    assert len(refreshes(served)) == 1


@pytest.mark.parametrize("trouble", ["renamed base", "monthly cap", "outage"])
def test_trouble_at_airtable_does_not_block_the_publication_of_new_tokens(story, grant, caplog, trouble):
    story.config["bases"] = ["Shop"]
    story.capture(story.table(POLLED, 1))
    story.host.kill()
    if trouble == "renamed base":
        story.base.name = "Store"
    elif trouble == "monthly cap":
        story.switches.monthly_cap_reached = True
    else:
        story.on_call(Reply(503, b""), when=lambda call: True, times=10**6)
    caplog.clear()

    story.host.publish()

    assert "WARNING" in caplog.text
    first_publication = {"config": story.config, "bindings": [story.host.bindings[0].spec()]}
    with pytest.raises((SettingsError, ReadError)):
        story.host.request("validate", first_publication)
