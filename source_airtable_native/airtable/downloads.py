"""Downloads the file of an attachment: without the token, and from Airtable's own hosts alone."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import httpx

from .http import CallFailed, Http

LARGEST_FILE = 6 * 10**9
"""In bytes, for a file whose size Airtable does not give. It takes files of up to 5 GB."""

_CONTENT_DOMAINS = ("airtableusercontent.com", "dl.airtable.com")
_MOST_REDIRECTS = 5
_LONGEST_SILENCE = 30.0
_SLOWEST_RATE = 5000  # bytes a second


class BadDownload(Exception):
    """The file did not arrive as it should. The message says why, and does not quote its URL."""


class LinkExpired(BadDownload):
    """Only a new URL can help."""


def is_allowed(url: httpx.URL, api_url: httpx.URL) -> bool:
    """Whether a URL leads to one of Airtable's content hosts over https, or to the API's own origin."""
    if url.userinfo:
        return False
    if (url.scheme, url.host, url.port) == (api_url.scheme, api_url.host, api_url.port):
        return True
    is_content_host = any(f".{url.host}".endswith(f".{domain}") for domain in _CONTENT_DOMAINS)
    return url.scheme == "https" and url.port is None and is_content_host


class Downloader:
    """Downloads one file at a time, and keeps its connections open."""

    def __init__(self, api_url: str, transport: httpx.AsyncBaseTransport | None) -> None:
        self._api_url = httpx.URL(api_url)
        self._transport = transport
        self._clients: dict[str, Http] = {}

    async def chunks(self, url: str, size: int | None, filename: str) -> AsyncGenerator[bytes]:
        """The file's content. If that turns out not to be the file, it raises BadDownload before it ends."""
        try:
            async with self._follow(httpx.URL(url)) as response:
                _check_response(response, size, filename)
                async for chunk in _checked_body(response, size):
                    yield chunk
        except TimeoutError:
            raise BadDownload("the download stalled") from None
        except CallFailed as error:
            raise BadDownload(str(error)) from None
        except httpx.InvalidURL:
            raise BadDownload("its link is not a URL") from None

    async def aclose(self) -> None:
        """Closes the connections."""
        for client in self._clients.values():
            await client.close()

    @asynccontextmanager
    async def _follow(self, url: httpx.URL) -> AsyncIterator[httpx.Response]:
        for _ in range(_MOST_REDIRECTS + 1):
            if not is_allowed(url, self._api_url):
                raise BadDownload(f"its link leads to {url.scheme}://{url.host[:100]}, which is not Airtable")
            if url.host not in self._clients:
                self._clients[url.host] = Http(str(url), self._transport)
            async with (
                asyncio.timeout(_LONGEST_SILENCE) as silence,
                self._clients[url.host].download(str(url)) as response,
            ):
                silence.reschedule(None)
                if not response.has_redirect_location:
                    yield response
                    return
                url = url.join(response.headers["location"])
        raise BadDownload(f"its link is redirected more than {_MOST_REDIRECTS} times")


def _check_response(response: httpx.Response, size: int | None, filename: str) -> None:
    if response.status_code in (401, 403, 404, 410):
        raise LinkExpired(f"Airtable answers its link with HTTP {response.status_code}")
    if response.status_code != 200:
        raise BadDownload(f"HTTP {response.status_code}")
    # Without a size to check against, this is the only sign of an error page.
    is_web_page = response.headers.get("content-type", "").startswith("text/html")
    if size is None and is_web_page and not filename.lower().endswith((".html", ".htm")):
        raise BadDownload("a web page came in its place")


async def _checked_body(response: httpx.Response, size: int | None) -> AsyncIterator[bytes]:
    assert isinstance(response.stream, httpx.AsyncByteStream)
    stream = aiter(response.stream)
    clock = asyncio.get_running_loop().time
    received = 0
    patience = _LONGEST_SILENCE
    while True:
        # Each byte earns a little time, so a trickle counts as a stall too.
        began = clock()
        async with asyncio.timeout(patience):
            chunk = await anext(stream, None)
        if chunk is None:
            break
        patience = min(_LONGEST_SILENCE, patience - (clock() - began) + len(chunk) / _SLOWEST_RATE)
        received += len(chunk)
        if received > (LARGEST_FILE if size is None else size):
            raise BadDownload("more bytes came than it has")
        yield chunk
    if size is not None and received != size:
        raise BadDownload(f"{received:,} of its {size:,} bytes came")
