"""Serves a sandbox over HTTP, on loopback only."""

import asyncio
from functools import partial

import h11

from .service import Sandbox


async def listen(sandbox: Sandbox, port: int = 0) -> tuple[asyncio.Server, str]:
    """The running server and its address."""
    server = await asyncio.start_server(partial(_converse, sandbox), "127.0.0.1", port, backlog=512)
    sandbox.world.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    return server, sandbox.world.origin


async def _converse(sandbox: Sandbox, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    http = h11.Connection(h11.SERVER)
    try:
        while received := await _receive(http, reader):
            request, content = received
            headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
            status, extra, body = await sandbox.answer(
                request.method.decode(), request.target.decode(), headers, content
            )
            head = h11.Response(
                status_code=status, headers=[*extra.items(), ("content-length", str(len(body)))]
            )
            writer.write(http.send(head) + http.send(h11.Data(body)) + http.send(h11.EndOfMessage()))
            await writer.drain()
            http.start_next_cycle()
    except (ConnectionError, h11.ProtocolError, asyncio.CancelledError):
        pass  # The client left, a fault cut the connection, or the server is stopping.
    finally:
        writer.close()


async def _receive(http: h11.Connection, reader: asyncio.StreamReader) -> tuple[h11.Request, bytes] | None:
    request, content = None, b""
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(await reader.read(65536))
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            content += event.data
        else:
            return (request, content) if request else None
