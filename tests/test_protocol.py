"""The real process, spoken to as Flow speaks to it."""

import json
import subprocess

import pytest

from source_airtable_native.sandbox import TOKEN

from .harness.collection import check_schema, subschemas, validator
from .harness.host import merge_patch
from .harness.story import PLAIN, START, rows

SPEC = {"spec": {"connectorType": "IMAGE", "config": {}}}


@pytest.fixture
def table(served):
    served.frozen_at = START
    table = served.base.add_table(
        "Orders / 2026",
        PLAIN | {"Done": "checkbox", "Share": {"type": "formula", "formula": "6 / {Qty}"}},
    )
    table.create_many(rows(4))
    return table


def test_spec(served, snapshot_json):
    (first, second), logs = served.serve(SPEC, {"spec": {}, "$internal": "AAAA"})

    assert first == second == json.loads(served.run("spec").stdout) == snapshot_json
    assert logs == []


@pytest.mark.parametrize("key", ["configSchema", "resourceConfigSchema"])
def test_the_settings_schemas_suit_flow(served, key):
    schema = json.loads(served.run("spec").stdout)["spec"][key]

    check_schema(schema)
    for node in subschemas(schema):
        for name, child in node.get("properties", {}).items():
            assert {"type", "title", "description"} <= child.keys(), name
    stored = (
        served.config | {"sops": {}} if key == "configSchema" else {"name": "x", "_meta": {"path": ["x"]}}
    )
    validator(schema).validate(stored)


def test_discover(served, table, snapshot_json):
    (_, response), _ = served.serve(SPEC, {"discover": {"config": served.config, "newKey": 1}})

    assert response == snapshot_json


def test_validate_and_apply(served, table, snapshot_json):
    request = {
        "config": served.config,
        "bindings": [
            {"resourceConfig": {"name": f"Old name/Orders/{table.id}"}},
            {"resourceConfig": {"name": "tables", "_meta": {"path": ["tables"]}}, "collectionIndex": 1},
        ],
        "linkedCollections": [{"name": "a/b", "key": ["/id"]}, {"name": "a/c", "key": ["/baseId", "/id"]}],
    }

    responses, _ = served.serve(SPEC, {"validate": request}, {"apply": {"capture": request}})

    assert responses[1:] == snapshot_json


def run_until_synced(served, capture, state):
    """Opens a capture with stdin held open, reads one sync, and kills it. Returns what it sent."""
    sent = []
    with served.start() as process:
        try:
            for request in (
                SPEC,
                {"open": {"capture": capture, "state": state, "range": {"keyEnd": 2**32 - 1}}},
            ):
                print(json.dumps(request), file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline()).keys() & {"spec", "opened"}
            for line in process.stdout:
                if "checkpoint" not in (message := json.loads(line)):
                    sent.append(message)
                    continue
                merge_patch(state, message["checkpoint"]["state"]["updated"])
                if "synced_at" in line:
                    break
        finally:
            process.kill()
        logs = [json.loads(line) for line in process.stderr]
    assert any(log["fields"].get("eventType") == "connectorStatus" for log in logs), logs
    return sent


def test_a_capture_story(served, table, snapshot_json):
    binding = {
        "resourceConfig": {"name": "Shop/Orders / 2026", "interval": "PT1S"},
        "collection": {"name": "acmeCo/orders", "key": ["/id"]},
    }
    capture, state = {"config": served.config, "bindings": [binding]}, {}
    _, one, two, three = table.records

    transcript = {"1. first load": run_until_synced(served, capture, state)}
    table.update(one, {"Name": None, "Done": True})
    table.update(two, {"Qty": 0})
    table.delete(three)
    transcript["2. a cleared cell, an error and a delete"] = run_until_synced(served, capture, state)
    table.change_field("Share", formula="12 / ({Qty} + 1)")
    transcript["3. an edited formula"] = run_until_synced(served, capture, state)
    table.change_field("Qty", name="Quantity")
    transcript["4. a renamed field"] = run_until_synced(served, capture, state)

    assert transcript == snapshot_json


def binding(**settings):
    return {"bindings": [{"resourceConfig": {"name": "Shop/Orders / 2026", **settings}}]}


@pytest.mark.parametrize(
    ("request_keys", "words"),
    [
        ({"config": {}}, ["credentials is missing"]),
        (binding(schedule="0 0 31 2 *"), ["Shop/Orders", "five-field cron", "55 23 * * *"]),
        (binding(schedule="0 0 * * * *", interval="often"), ["five-field cron", "PT5M"]),
        (binding(name="Shop/Nothing"), ["Shop/Nothing", "discover"]),
        (binding(name="Shop/Order / 2026"), ['Did you mean "Shop/Orders / 2026"?']),
        (binding(intervall="PT5M"), ["Did you mean interval?"]),
        (
            {
                "bindings": [
                    {**binding()["bindings"][0], "collection": {"name": "a/b", "key": ["/_meta/row_id"]}}
                ]
            },
            ["keyed on /_meta/row_id", "reset the collection"],
        ),
        ({"bindings": 3}, ["malformed at bindings"]),
    ],
)
def test_a_bad_request_ends_with_one_plain_line(served, table, request_keys, words):
    responses, logs = served.serve({"validate": {"config": served.config, **request_keys}}, code=2)

    assert responses == []
    assert logs[-1]["level"] == "error"
    assert all(word in logs[-1]["msg"] for word in words), logs[-1]


@pytest.mark.parametrize("scope", ["schema.bases:read", "data.records:read"])
def test_validate_names_the_missing_scope(served, table, scope):
    served.sandbox.tokens[TOKEN].scopes.remove(scope)

    _, logs = served.serve({"validate": {"config": served.config, **binding()}}, code=2)

    assert scope in logs[-1]["msg"]


def test_a_rejected_token_ends_the_capture_and_is_never_shown(served, table):
    del served.sandbox.tokens[TOKEN]
    capture = {"config": served.config, **binding(id=f"{served.base.id}/{table.id}")}

    _, logs = served.serve({"open": {"capture": capture}}, code=2, LOG_LEVEL="trace")

    assert "airtable.com/create/tokens" in logs[-1]["msg"]


@pytest.mark.parametrize("line", ["{broken " + TOKEN, "[]", '{"unheardOf":{}}'])
def test_a_bad_request_line_is_refused(served, line):
    assert "one JSON object a line" in served.run(stdin=line + "\n", code=2).stderr


def test_a_capture_ends_quietly_when_its_reader_leaves(served, table):
    capture = {"config": served.config, **binding(interval="PT1S")}
    with served.start() as process:
        print(json.dumps({"open": {"capture": capture}}), file=process.stdin, flush=True)
        process.stdout.readline()
        process.stdout.close()
        try:
            assert process.wait(30) == 1
        except subprocess.TimeoutExpired:
            process.kill()
            raise
        assert "reader of the output has gone" in json.loads(process.stderr.readlines()[-1])["msg"]
