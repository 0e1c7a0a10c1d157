"""Serves pings on one port, and health and metrics on another."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...engine.capture import Capture
from ...errors import SettingsError
from ...settings.service import Address, ServiceOptions
from .metrics import render_metrics

Current = Callable[[], Capture | None]
"""Gives the running capture, or None while it starts."""

_LARGEST_PING = 4096  # bytes
_LONGEST_CONNECTION = 10  # seconds
_MOST_CONNECTIONS = 200  # to one port, so that idle ones cannot use up the process's open files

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
    application = web.Application(client_max_size=_LARGEST_PING, middlewares=[_answer_once])
    application.add_routes(routes)
    runner = web.AppRunner(
        application,
        access_log=None,
        logger=_SILENT,
        auto_decompress=False,
        shutdown_timeout=1,
    )
    await runner.setup()
    try:
        try:
            server = await asyncio.get_running_loop().create_server(
                partial(_take_connection, runner, deque()), address.host, address.port
            )
        except (OSError, UnicodeError) as error:
            is_system_error = isinstance(error, OSError) and (error.errno or 0) > 0
            reason = os.strerror(getattr(error, "errno", 0)) if is_system_error else "No host has that name"
            raise SettingsError(
                f"{option}: can't listen on {address.host}:{address.port}. {reason}. Choose another address."
            ) from None
        with closing(server):
            yield
    finally:
        await runner.cleanup()


def _take_connection(runner: web.AppRunner, newest: deque[web.RequestHandler]) -> web.RequestHandler:
    """Serves a connection, and closes it when it is too old, or when too many newer ones are open."""
    assert runner.server is not None
    connection = runner.server()
    asyncio.get_running_loop().call_later(_LONGEST_CONNECTION, connection.force_close)
    newest.append(connection)
    if len(newest) > _MOST_CONNECTIONS:
        newest.popleft().force_close()
    return connection


@web.middleware
async def _answer_once(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Ends the connection with its answer, so that no later request is cut off by the limit on its age."""
    response = await handler(request)
    response.force_close()
    return response


async def _take_ping(current: Current, request: web.Request) -> web.Response:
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
