"""Signs in with OAuth: PKCE, and a redirect to loopback."""

import base64
import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from .. import shutdown
from ..airtable.oauth import oauth_url, request_tokens
from ..catalog.credentials import CredentialsFile
from ..catalog.endpoint import default_api_url
from ..errors import SettingsError
from ..settings.durations import MINUTE
from ..settings.models import SCOPES

_PATIENCE = 10 * MINUTE


class _RedirectServer(HTTPServer):
    """Waits on loopback for the browser to come back from Airtable."""

    timeout = 1

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _RedirectHandler)
        self.state = secrets.token_urlsafe(32)
        self.answer: dict[str, str] = {}


class _RedirectHandler(BaseHTTPRequestHandler):
    server: _RedirectServer
    timeout = 2  # Browsers open connections that they never use.

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        is_ours = query.get("state") == self.server.state
        if is_ours:
            self.server.answer = query
        self.send_response(200 if is_ours else 404)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(
            b"You can go back to the terminal." if is_ours else b"This is not the sign-in under way."
        )

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, because the request line holds the code."""


def authorize(
    client_id: str, scopes: Sequence[str], port: int, show: Callable[[str, str], None]
) -> dict[str, str]:
    """Waits for the user to sign in, and returns the form that gets the tokens.

    `show` is given the address to open, and the redirect URL that the integration must list.
    """
    try:
        server = _RedirectServer(port)
    except OSError:
        raise SettingsError(
            f"Can't listen on port {port}. Choose another with --port, and register it."
        ) from None
    verifier = secrets.token_urlsafe(64)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    redirect = f"http://localhost:{server.server_port}/callback"
    query = {
        "client_id": client_id,
        "redirect_uri": redirect,
        "response_type": "code",
        "state": server.state,
        "scope": " ".join(scopes or SCOPES),
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    with server:
        show(f"{oauth_url(default_api_url(), 'authorize')}?{urlencode(query)}", redirect)
        deadline = time.monotonic() + _PATIENCE
        while not server.answer and time.monotonic() < deadline:
            server.handle_request()
    answer = server.answer
    if "code" not in answer:
        reason = answer.get("error_description") or answer.get("error") or "no answer came in ten minutes"
        raise SettingsError(
            f"Not signed in: {reason}. Check the integration's scopes, and run `login` again."
        )
    return {
        "grant_type": "authorization_code",
        "code": answer["code"],
        "redirect_uri": redirect,
        "code_verifier": verifier,
    }


async def save_tokens(client_id: str, client_secret: str | None, form: dict[str, str]) -> Path:
    """Trades the form from `authorize` for tokens, and returns the file that they are saved in."""
    api_url = default_api_url()
    file = CredentialsFile(api_url)
    file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with file.lock, shutdown.delayed():
        file.write(await request_tokens(api_url, client_id, client_secret, form, time.time))
    return file.path
