"""Small servers on loopback that misbehave, speak TLS or act as a proxy."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def serving(converse):
    """Runs `converse(connection)` for each client, and gives the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                converse(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def relay(client, port):
    """Passes bytes both ways between a client and a port on loopback."""

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    with socket.create_connection(("127.0.0.1", port)) as upstream:
        threading.Thread(target=pump, args=(upstream, client), daemon=True).start()
        pump(client, upstream)


def socks5(client, port):
    """A SOCKS5 proxy that leads to one port on loopback, whichever host is asked for."""
    client.recv(256)
    client.sendall(b"\x05\x00")
    client.recv(512)
    client.sendall(b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00")
    relay(client, port)
