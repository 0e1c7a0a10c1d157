"""The real process as a service: pings and metrics over HTTP, JSON output, and the token file."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from resource import RLIMIT_NOFILE, prlimit

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from source_airtable_native.api import Reading
from source_airtable_native.cli.main import cli
from source_airtable_native.cli.progress import describe_reading
from source_airtable_native.sandbox import TOKEN

from .harness.process import lines
from .harness.story import PLAIN, rows
from .harness.sync_host import query

MANUAL = (Path(__file__).parent.parent / "docs/service.md").read_text()


@pytest.fixture
def shop(served):
    served.items = served.base.add_table("Items", PLAIN)
    served.items.create_many(rows(3))
    served.env["AIRTABLE_TOKEN"] = TOKEN
    return served


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition):
    deadline = time.monotonic() + 30
    while True:
        try:
            if result := condition():
                return result
        except httpx.TransportError:
            pass
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def service(shop):
    """Gives a client for the public port, and a function that reads a metric."""
    public, private = free_port(), free_port()
    options = ["--listen", f"127.0.0.1:{public}", "--public-url", f"http://127.0.0.1:{public}/pings"]
    with (
        shop.start("sync", "--json", *options, "--metrics", f"127.0.0.1:{private}") as process,
        httpx.Client(base_url=f"http://127.0.0.1:{public}", trust_env=False) as client,
    ):

        def metric(name):
            families = text_string_to_metric_families(client.get(f"http://127.0.0.1:{private}/metrics").text)
            return sum(each.value for family in families for each in family.samples if each.name == name)

        shop.process = process
        client.health = lambda: client.get(f"http://127.0.0.1:{private}/healthz").status_code
        try:
            yield client, metric
        finally:
            process.terminate()
            shop.out, shop.err = process.communicate()
    assert process.returncode == 130, shop.err


def test_a_ping_brings_an_edit_and_the_metrics_count_it(shop):
    with service(shop) as (client, metric):
        eventually(lambda: metric("airtable_table_last_success_timestamp_seconds"))
        shop.items.update(min(shop.items.records), {"Name": "Edited"})
        eventually(lambda: metric("airtable_table_changes_total") == 4)

        assert query(
            f"sqlite:///{shop.folder}/airtable.db", "SELECT 1 FROM shop__items WHERE name = 'Edited'"
        )
        assert metric("airtable_calls_total") == len(shop.sandbox.calls)
        assert metric("airtable_budget_left_calls") == 800 - len(shop.sandbox.calls)
        assert (metric("airtable_pings_total"), metric("airtable_table_failures_total")) == (1, 0)

        ping = json.dumps({"base": {"id": shop.base.id}, "timestamp": "2026-01-05T10:00:00.000Z"})
        forged = {"X-Airtable-Content-MAC": "hmac-sha256=00"}
        for body in (ping, "[]", '{"base": {"id": []}}', '{"base": {"id": "appUnknown"}}', "\xff"):
            assert client.post("/pings", content=body, headers=forged).status_code == 401
        assert client.post("/pings", content=ping).status_code == 401
        assert client.post("/pings", content=" " * 5000).status_code == 413
        assert client.get("/metrics").status_code == client.get("/healthz").status_code == 405
        with socket.create_connection((client.base_url.host, client.base_url.port)) as raw:
            raw.sendall(b"NONSENSE\r\n\r\n")
            assert b" 400 " in raw.recv(100)
        assert metric("airtable_pings_total") == 1

    assert json.loads(shop.out)["tables"][0]["changed"] == 1
    (updated,) = [line for line in lines(shop.err) if line["fields"].get("event") == "updated"]
    assert datetime.fromisoformat(updated["time"]).tzinfo
    assert (updated["fields"]["table"], updated["fields"]["changes"]) == ("Shop/Items", 1)


def test_idle_connections_neither_use_up_the_open_files_nor_keep_pings_out(shop):
    with service(shop) as (client, metric), ExitStack() as opened:
        eventually(lambda: metric("airtable_table_last_success_timestamp_seconds"))
        prlimit(shop.process.pid, RLIMIT_NOFILE, (700, 700))
        address = (client.base_url.host, client.base_url.port)
        idle = [opened.enter_context(socket.create_connection(address, timeout=30)) for _ in range(800)]

        shop.items.update(min(shop.items.records), {"Name": "Edited"})

        eventually(lambda: metric("airtable_table_changes_total") == 4)
        assert idle[0].recv(1) == b""
    assert len(shop.err) < 10_000


def test_it_is_healthy_while_airtable_has_not_answered(shop):
    shop.sandbox.switches.latency = 20

    with service(shop) as (client, metric):
        assert eventually(client.health) == 200 and metric("airtable_table_changes_total") == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--listen 127.0.0.1:{port}", "go together"),
        ("--listen 127.0.0.1:{port} --public-url https://example.com --once", "cannot wait for pings"),
        ("--listen 127.0.0.1:{port} --public-url http://example.com", "must begin with https://"),
        ("--listen 127.0.0.1:{port} --public-url https://kit:hunter2@example.com", "without a password"),
        (
            "--listen 127.0.0.1:{port} --public-url https://example.com --metrics 127.0.0.1:{port}",
            "another port",
        ),
        ("--metrics 127..1:{port}", "No host has that name"),
        ("--metrics 8080", "takes HOST:PORT"),
        ("--metrics http://127.0.0.1:8080", "takes HOST:PORT"),
        ("--metrics 127.0.0.1:99999", "takes HOST:PORT"),
        ("--metrics 127.0.0.1:{port}", "can't listen on"),
    ],
)
def test_bad_options_are_refused_before_any_call(shop, options, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = shop.run("sync", *options.format(port=taken.getsockname()[1]).split(), code=2).stderr

    assert message in said and "hunter2" not in said and shop.sandbox.calls == []


def test_the_json_summary_names_a_table_that_failed(shop):
    shop.catalog({"name": "Shop/Items"}, {"name": "Gone", "id": f"{shop.base.id}/tbl00000000000000"})

    result = shop.run("sync", "--once", "--json", code=3)

    summary = json.loads(result.stdout)
    assert (summary["ok"], summary["calls"], summary["tables"][0]["added"]) == (
        False,
        len(shop.sandbox.calls),
        3,
    )
    assert [(each["name"], each["temporary"]) for each in summary["failures"]] == [("Gone", False)]
    assert {"loaded", "failed"} <= {line["fields"].get("event") for line in lines(result.stderr)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TOKEN.encode(), None),
        (b"\xef\xbb\xbf " + TOKEN.encode() + b"\r\n\r\n", None),
        (b"", "must hold the token"),
        (b"AIRTABLE_TOKEN=" + TOKEN.encode(), "must hold the token"),
        (TOKEN.encode("utf-16"), "not UTF-8"),
        (None, "No such file"),
    ],
)
def test_the_token_can_come_from_a_file(shop, content, message):
    if content is not None:
        (shop.folder / "token").write_bytes(content)

    result = shop.run("validate", code=2 if message else 0, AIRTABLE_TOKEN="", AIRTABLE_TOKEN_FILE="token")

    assert (message or "are in order") in result.stderr and result.stdout == ""


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        (Reading(0, None, 0), "0 read, 0/s"),
        (Reading(4000, 19_870, 10), "4,000 of about 20,000, 400/s, 40s left"),
        (Reading(1240, 1249, 2), "1,240 of about 1,240, 620/s, 0s left"),
        (Reading(5000, 4000, 10), "5,000 read, 500/s"),
    ],
)
def test_progress_gives_a_total_a_rate_and_the_time_left(reading, expected):
    assert describe_reading(reading) == expected


def test_the_manuals_manifests_fit_their_schemas_and_our_options(tmp_path):
    import kubernetes_validate

    compose, kubernetes = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    (tmp_path / "compose.yaml").write_text(compose)
    check = [
        sys.executable,
        "-m",
        "check_jsonschema",
        "--builtin-schema",
        "vendor.compose-spec",
        "compose.yaml",
    ]
    subprocess.run(check, cwd=tmp_path, check=True)
    resources = list(YAML(typ="safe").load_all(kubernetes))
    for resource in resources:
        kubernetes_validate.validate(resource, "1.33", strict=True)

    (container,) = resources[0]["spec"]["template"]["spec"]["containers"]
    for name, *arguments in (
        container["args"],
        YAML(typ="safe").load(compose)["services"]["airtable"]["command"],
    ):
        assert cli.commands[name].make_context(name, arguments).params["metrics"]
