"""The `login` command: OAuth with PKCE, and a redirect to loopback."""

import base64
import hashlib
import secrets
import sys
import time
import webbrowser
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import click

from ..airtable.oauth import oauth_url, request_tokens
from ..errors import SettingsError
from ..flow.exits import Exit
from .catalog import api_url
from .credentials import CredentialsFile

_PATIENCE = 600


def authorize(client_id: str, scopes: tuple[str, ...], port: int) -> dict[str, str]:
    """Sends the user to Airtable, and returns the form that gets the tokens."""
    verifier, state, answer = secrets.token_urlsafe(64), secrets.token_urlsafe(32), dict[str, str]()

    class Callback(BaseHTTPRequestHandler):
        timeout = 2  # Browsers open connections that they never use.

        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            if ours := query.get("state") == state:
                answer.update(query)
            self.send_response(200 if ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(
                b"You can go back to the terminal." if ours else b"This is not the sign-in under way."
            )

        def log_message(self, format: str, *args: Any) -> None:
            """The request line holds the code."""

    try:
        server = HTTPServer(("127.0.0.1", port), Callback)
    except OSError:
        raise SettingsError(
            f"Can't listen on port {port}. Choose another with --port, and register it."
        ) from None
    with server:
        redirect = f"http://localhost:{server.server_port}/callback"
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"client_id": client_id, "redirect_uri": redirect, "response_type": "code", "state": state}
        query |= {"scope": " ".join(scopes), "code_challenge": challenge, "code_challenge_method": "S256"}
        url = f"{oauth_url(api_url(), 'authorize')}?{urlencode(query)}"
        click.echo(f"Your OAuth integration must list the redirect URL {redirect}\nSign in at:\n\n{url}\n")
        if sys.stdout.isatty():
            webbrowser.open(url)
        server.timeout, deadline = 1, time.monotonic() + _PATIENCE
        while not answer and time.monotonic() < deadline:
            server.handle_request()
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


async def finish_login(client_id: str, client_secret: str | None, form: dict[str, str]) -> Exit:
    file = CredentialsFile(api_url())
    file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with file.lock:
        file.write(await request_tokens(api_url(), client_id, client_secret, form, time.time))
    click.echo(f"Signed in. While AIRTABLE_TOKEN is not set, the commands use:\n{file.path}")
    return Exit.DONE
