"""Builds every HTTP client, so that all of them check certificates and bound what they receive."""

import asyncio
import os
import ssl
import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from socksio import SOCKSError

from ..errors import SettingsError
from ..settings.urls import is_loopback
from ..version import __version__

LARGEST_RESPONSE = 64 * 2**20
"""In bytes, after decompression."""

LONGEST_CALL = 180.0
"""Seconds from sending a request to the last byte of its response."""

_LARGE_RESPONSE = 4 * 2**20
_MOST_CONNECTIONS = 100
_CONNECT_TIMEOUT = 15.0
_TLS_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")


class CallFailed(Exception):
    """No whole response came. The message says why, and holds no secret."""


class TooLarge(CallFailed):
    """A response has passed the limit on its size."""


@dataclass(frozen=True)
class Response:
    """A whole HTTP response, decompressed."""

    status: int
    headers: httpx.Headers
    content: bytes


class Http:
    """Makes calls to the host of one URL."""

    def __init__(
        self,
        url: str,
        transport: httpx.AsyncBaseTransport | None = None,
        large_response_turn: asyncio.Lock | None = None,
    ) -> None:
        """Clients that share `large_response_turn` receive one large response at a time, to bound memory."""
        self._large_response_turn = large_response_turn or asyncio.Lock()
        self._proxy_variable, proxy = (None, None) if transport else _proxy_for(url)
        self._client = httpx.AsyncClient(
            transport=transport,
            verify=_tls_context(url),
            proxy=proxy,
            trust_env=False,
            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
            headers={"User-Agent": f"source-airtable-native/{__version__}", "Accept-Encoding": "gzip"},
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connections."""
        await self._client.aclose()

    async def request(self, method: str, url: str, largest: int | None = None, **options: Any) -> Response:
        """Makes one call, with httpx's options. Raises CallFailed unless a whole response comes in time.

        `largest` lowers the limit on the response's size.
        """
        try:
            async with asyncio.timeout(LONGEST_CALL), self._client.stream(method, url, **options) as response:
                content = await self._receive(response, largest or LARGEST_RESPONSE)
                return Response(response.status_code, response.headers, content)
        except TimeoutError:
            raise CallFailed(f"no whole response within the limit of {LONGEST_CALL:.0f} s") from None
        except (httpx.RequestError, SOCKSError, zlib.error) as error:
            raise CallFailed(self._describe(error)) from None

    @asynccontextmanager
    async def download(self, url: str) -> AsyncIterator[httpx.Response]:
        """A response whose body is yet to be read from its `stream`. It has no limit on size or time."""
        try:
            async with self._client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response:
                yield response
        except (httpx.RequestError, httpx.InvalidURL, SOCKSError) as error:
            raise CallFailed(self._describe(error)) from None

    async def _receive(self, response: httpx.Response, largest: int) -> bytes:
        """Decompresses here, because httpx would inflate a chunk of any size before it could be measured."""
        assert isinstance(response.stream, httpx.AsyncByteStream)
        compressed = response.headers.get("content-encoding", "").lower() == "gzip"
        gzip = zlib.decompressobj(zlib.MAX_WBITS | 16)
        content = bytearray()
        has_turn = False
        async with AsyncExitStack() as stack:
            async for received in response.stream:
                while received:
                    content += gzip.decompress(received, 2**20) if compressed else received
                    received = gzip.unconsumed_tail
                    if gzip.unused_data:
                        raise CallFailed("a response went on after its end")
                    if len(content) > largest:
                        raise TooLarge(
                            f"a response passed the limit of {largest // 2**20} MB; "
                            "if the records are that large, lower page_size"
                        )
                    if len(content) > _LARGE_RESPONSE and not has_turn:
                        await stack.enter_async_context(self._large_response_turn)
                        has_turn = True
            return bytes(content + gzip.flush())

    def _describe(self, error: Exception) -> str:
        problem = f"{type(error).__name__}: {error}".removesuffix(": ")
        if "CERTIFICATE_VERIFY_FAILED" in problem:
            problem += "; SSL_CERT_FILE or SSL_CERT_DIR sets which certificates are trusted"
        if self._proxy_variable:
            problem += f"; the call went through the proxy in {self._proxy_variable}"
        return problem


class HttpPool:
    """Lends connections to one host, the last used first, so that few stay open however many bases there are.

    Each is an `Http` of its own, because httpx's pool slows down as it grows.
    """

    def __init__(self, url: str, transport: httpx.AsyncBaseTransport | None) -> None:
        self.url = url
        self._open = partial(Http, url, transport, asyncio.Lock())
        self._idle = [self._open()]  # Opened now, so that a bad proxy or certificate stops the run at once.
        self._free = asyncio.Semaphore(_MOST_CONNECTIONS)

    async def wait_for_connection(self) -> None:
        """Returns when a request could leave at once."""
        async with self._free:
            pass

    async def request(self, method: str, path: str, **options: Any) -> Response:
        """Makes one call, as `Http.request` does."""
        async with self._free:
            http = self._idle.pop() if self._idle else self._open()
            try:
                return await http.request(method, self.url + path, **options)
            finally:
                self._idle.append(http)

    async def close(self) -> None:
        """Closes the connections."""
        for http in self._idle:
            await http.close()


def _proxy_for(url: str) -> tuple[str | None, httpx.Proxy | None]:
    """The environment variable that names the URL's proxy, and that proxy."""
    proxies = getproxies_environment()
    target = httpx.URL(url)
    scheme = target.scheme if target.scheme in proxies else "all"
    # Loopback may be plain http, in which a proxy would see the token.
    if scheme not in proxies or is_loopback(url) or proxy_bypass_environment(target.netloc.decode(), proxies):
        return None, None
    variable = f"{scheme}_proxy" if f"{scheme}_proxy" in os.environ else f"{scheme.upper()}_PROXY"
    address = proxies[scheme].strip()
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        proxy = None
    if not proxy or not proxy.url.host or not 0 <= (proxy.url.port or 0) < 2**16:
        raise SettingsError(
            f"The environment variable {variable} is not a proxy address. Write http://host:port, "
            "https://host:port or socks5://host:port, or unset it."
        )
    return variable, proxy


def _tls_context(url: str) -> ssl.SSLContext:
    if httpx.URL(url).scheme == "http":
        # Loading certificates is slow. This context trusts none, so it cannot let a wrong one pass.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return _trusting_context()


@cache
def _trusting_context() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        variables = [variable for variable in _TLS_VARIABLES if os.environ.get(variable)]
        if not variables:
            raise
        raise SettingsError(
            f"Can't use the file in the environment variable {' or '.join(variables)} ({error.strerror}). "
            "Correct the path, or unset the variable."
        ) from None
