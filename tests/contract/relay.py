"""A server on loopback, through which every call of the tests and of the commands passes."""

import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx

MOST_CALLS = 300


class Relay:
    """Counts and paces calls, refuses those over the limit, and deletes the webhooks that they made.

    It alone holds the token. Its callers send `key` instead, so nothing that they print can show the token.
    """

    def __init__(self, upstream, token, *, gap=0.0, limit=MOST_CALLS):
        """`gap` is the seconds from one call's answer to the next call."""
        self.key = f"patRelay.{secrets.token_hex(16)}"
        self.limit = limit
        self.calls = []
        """The path of each call that was passed on."""
        self.has_refused = False
        self.webhooks = set()
        """The paths of the webhooks that were made through it, and still exist."""
        self._gap = gap
        self._next_call = 0.0
        self._turn = threading.Lock()
        is_secure = upstream.startswith("https:")
        self._client = httpx.Client(
            base_url=upstream,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=60,
            trust_env=is_secure,  # Plain HTTP goes to loopback, and must not reach a proxy.
            verify=is_secure,  # It has no use for certificates, which are slow to load.
        )
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.relay = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def send(self, method, target, content=b""):
        """Passes one call on, unless the calls that remain are needed to delete the webhooks."""
        path = urlsplit(target).path
        makes_webhook = method == "POST" and path.endswith("/webhooks")
        deletes_webhook = method == "DELETE" and path in self.webhooks
        with self._turn:
            needed = len(self.calls) + 1 + len(self.webhooks) + makes_webhook - deletes_webhook
            if needed > self.limit:
                self.has_refused = True
                return _refusal(400, f"This run has used up its {self.limit} calls.")
            self.calls.append(path)
            response = self._paced(method, target, content)
            if response.is_success and makes_webhook:
                self.webhooks.add(f"{path}/{response.json()['id']}")
            if response.is_success and deletes_webhook:
                self.webhooks.discard(path)
            return response

    def close(self):
        """Stops serving, and deletes the webhooks. Any that it could not delete stay in `webhooks`."""
        self._server.shutdown()
        self._server.server_close()
        with self._turn:
            webhooks = sorted(self.webhooks)
        for path in webhooks:
            self.send("DELETE", path)
        self._client.close()

    def _paced(self, method, target, content):
        time.sleep(max(0, self._next_call - time.monotonic()))
        try:
            return self._client.request(method, target, content=content)
        except httpx.HTTPError as error:
            return _refusal(502, f"No answer from {self._client.base_url.host} ({type(error).__name__}).")
        finally:
            self._next_call = time.monotonic() + self._gap


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _answer(self):
        relay = self.server.relay
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") == f"Bearer {relay.key}" and self.path.startswith("/v0/"):
            response = relay.send(self.command, self.path, content)
        else:
            response = _refusal(401, "The relay takes only the calls of its own run.")
        self.send_response_only(response.status_code)
        for name in ("Content-Type", "Date", "Retry-After"):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        self.send_header("Content-Length", str(len(response.content)))
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = _answer


def _refusal(status, message):
    return httpx.Response(status, json={"error": {"type": "RELAY", "message": message}})
