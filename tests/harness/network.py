"""A network between the connector and a database on loopback, which can be slow, frozen or cut."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


def with_port(url, port):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.netloc.rpartition(':')[0]}:{port}").geturl()


class Network:
    def __init__(self, url, delay=0.0):
        """`delay` is added to each round trip."""
        self.round_trips = 0
        self.loses_answer_to = None
        """The connection is cut in place of the answer to the next request that holds these bytes."""
        self._delay = delay
        self._server = (urlsplit(url).hostname, urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._frozen = set()
        self.url = with_port(url, self._listener.getsockname()[1])
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self):
        """The open connections stay open, and pass nothing on. New ones work."""
        self._frozen.update(self._sockets)

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                turn = {"asked": False, "doomed": False}
                for arguments in ((client, server, turn, True), (server, client, turn, False)):
                    arguments[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=arguments, daemon=True).start()

    def _pass_on(self, source, target, turn, is_request):
        with suppress(OSError):
            while data := source.recv(2**20):
                if source in self._frozen:
                    continue
                if is_request:
                    turn["asked"] = True
                    if self.loses_answer_to and self.loses_answer_to in data:
                        self.loses_answer_to = None
                        turn["doomed"] = True
                elif turn["doomed"]:
                    break
                elif turn["asked"]:
                    turn["asked"] = False
                    self.round_trips += 1
                    time.sleep(self._delay)
                target.sendall(data)
            if source not in self._frozen:
                target.shutdown(socket.SHUT_RDWR)
