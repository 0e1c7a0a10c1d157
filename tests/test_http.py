"""Certificates, proxies, and the limits on a response."""

import asyncio
import gzip
import ssl
from contextlib import closing

import httpx
import pytest
import trustme

from source_airtable_native.airtable.http import CallFailed, Http
from source_airtable_native.sandbox import TOKEN, Reply

from .harness.servers import relay, serving, socks5
from .harness.story import MINUTE, PLAIN
from .harness.virtual_time import VirtualLoop


@pytest.fixture
def tls(served):
    """The port of the sandbox behind TLS. Its certificate's authority is in ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(served.folder / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "airtable.invalid").configure_cert(context)
    served.env = {k: v for k, v in served.env.items() if not k.lower().endswith("_proxy") and "SSL_" not in k}
    served.env["AIRTABLE_TOKEN"] = TOKEN
    served.base.add_table("Items", PLAIN)
    sandbox_port = httpx.URL(served.url).port
    with serving(lambda client: relay(context.wrap_socket(client, server_side=True), sandbox_port)) as port:
        yield port


def call(url, transport=None):
    async def get():
        async with Http(url, transport) as http:
            return await http.request("GET", url)

    with closing(VirtualLoop() if transport else asyncio.new_event_loop()) as loop:
        try:
            return loop.run_until_complete(get())
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())


@pytest.mark.parametrize("scheme", ["https", "HTTPS", "Https"])
def test_a_certificate_is_checked_however_the_scheme_is_spelt(served, tls, scheme):
    with pytest.raises(CallFailed, match=r"CERTIFICATE_VERIFY_FAILED.*SSL_CERT_FILE"):
        call(f"{scheme}://127.0.0.1:{tls}/v0/meta/bases")
    assert served.sandbox.calls == []


def test_a_trusted_certificate_passes(served, tls):
    shown = served.run("discover", AIRTABLE_API_URL=f" HTTPS://127.0.0.1:{tls}/v0/", SSL_CERT_FILE="ca.pem")

    assert "Shop/Items" in shown.stdout


def test_a_socks_proxy_works_beside_any_no_proxy(served, tls):
    with serving(lambda client: socks5(client, tls)) as port:
        env = {"ALL_PROXY": f"socks5://127.0.0.1:{port}", "NO_PROXY": "[::1],::1,10.0.0.0/8"}
        shown = served.run(
            "discover", AIRTABLE_API_URL="https://airtable.invalid", SSL_CERT_FILE="ca.pem", **env
        )

    assert "Shop/Items" in shown.stdout


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", "not.pem"),
        ("ALL_PROXY", "socks4://kit:hunter2@127.0.0.1:1"),
        ("https_proxy", "http://kit:hunter2@127.0.0.1:port"),
        ("HTTPS_PROXY", "127.0.0.1:99999"),
    ],
)
def test_a_bad_variable_is_named(served, tls, variable, value):
    (served.folder / "not.pem").write_text("Not a certificate.")

    result = served.run("discover", code=2, AIRTABLE_API_URL="https://airtable.invalid", **{variable: value})

    assert variable in result.stderr and "hunter2" not in result.stderr


def streaming(chunk, pause=0.0, **headers):
    async def body():
        while True:
            yield chunk
            await asyncio.sleep(pause)

    return httpx.MockTransport(lambda request: httpx.Response(200, headers=headers, content=body()))


@pytest.mark.parametrize(
    ("transport", "words"),
    [
        (streaming(b" " * 2**16), "limit of 64 MB"),
        (streaming(b" ", pause=10), "limit of 180 s"),
        (streaming(gzip.compress(bytes(70 * 2**20), 1), **{"content-encoding": "gzip"}), "limit of 64 MB"),
        (streaming(gzip.compress(b"{}"), **{"content-encoding": "gzip"}), "after its end"),
        (streaming(b"plain", **{"content-encoding": "gzip"}), "header check"),
    ],
    ids=["endless", "slow", "bomb", "trailing bytes", "not gzip"],
)
def test_a_response_without_end_is_a_failed_call(transport, words):
    with pytest.raises(CallFailed, match=words):
        call("http://127.0.0.1", transport)


def test_a_compressed_page_is_read_and_a_bottomless_one_is_tried_again(story):
    table = story.table(PLAIN)
    story.bind(table)
    story.host.publish()
    page = b'{"records":[{"id":"rec1","createdTime":"2026-01-01T00:00:00.000Z","fields":{}}]}'
    story.on_call(Reply(200, b"[" * 100_000))
    story.on_call(Reply(200, gzip.compress(page + b" " * 5_000_000), {"content-encoding": "gzip"}))
    story.restart(then=MINUTE)

    assert list(story.copy(table)) == ["rec1"]
