"""Serves pings on one port, and health and metrics on another."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...engine.capture import Capture
from ...errors import SettingsError
from ...settings.service import Address, ServiceOptions
from .metrics import render_metrics

Current = Callable[[], Capture | None]
"""Gives the running capture, or None while it starts."""

_LARGEST_PING = 4096  # bytes
_PATIENCE = 10  # seconds

# Anyone can send the public port something malformed, which is nothing for our log.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


@asynccontextmanager
async def serving(options: ServiceOptions, current: Current) -> AsyncIterator[None]:
    """Runs the servers that the options ask for."""
    async with AsyncExitStack() as servers:
        if options.listen:
            # A proxy may or may not pass on the path of the public URL.
            routes = [web.post("/{path:.*}", partial(_take_ping, current))]
            await servers.enter_async_context(_server("--listen", options.listen, routes))
        if options.metrics:
            routes = [web.get("/healthz", _show_health), web.get("/metrics", partial(_show_metrics, current))]
            await servers.enter_async_context(_server("--metrics", options.metrics, routes))
        yield


@asynccontextmanager
async def _server(option: str, address: Address, routes: list[web.RouteDef]) -> AsyncIterator[None]:
    application = web.Application(client_max_size=_LARGEST_PING)
    application.add_routes(routes)
    runner = web.AppRunner(
        application,
        access_log=None,
        logger=_SILENT,
        auto_decompress=False,
        keepalive_timeout=_PATIENCE,
        shutdown_timeout=1,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except (OSError, UnicodeError) as error:
            is_system_error = isinstance(error, OSError) and (error.errno or 0) > 0
            reason = os.strerror(getattr(error, "errno", 0)) if is_system_error else "No host has that name"
            raise SettingsError(
                f"{option}: can't listen on {address.host}:{address.port}. {reason}. Choose another address."
            ) from None
        yield
    finally:
        await runner.cleanup()


async def _take_ping(current: Current, request: web.Request) -> web.Response:
    async with asyncio.timeout(_PATIENCE):
        body = await request.read()
    capture = current()
    if not capture or not capture.pings:
        return web.Response(status=503)  # Airtable sends it again.
    is_ours = capture.pings.receive(body, request.headers.get("X-Airtable-Content-MAC", ""))
    return web.Response(status=204 if is_ours else 401)


async def _show_health(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _show_metrics(current: Current, request: web.Request) -> web.Response:
    capture = current()
    body = render_metrics(capture.progress() if capture else None)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
