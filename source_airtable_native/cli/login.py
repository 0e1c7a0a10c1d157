"""The `login` command."""

import sys
import webbrowser
from collections.abc import Coroutine, Sequence
from typing import Any

import click

from ..api.login import authorize, save_tokens
from ..flow.exits import Exit


def run_login(
    client_id: str, client_secret: str | None, scopes: Sequence[str], port: int
) -> Coroutine[Any, Any, Exit]:
    """Waits for the user to sign in, and returns the coroutine that saves the tokens.

    The wait is outside the event loop, so that Ctrl-C ends it at once.
    """
    client_id = client_id.strip()
    return _save(client_id, client_secret, authorize(client_id, scopes, port, _show_sign_in))


def _show_sign_in(url: str, redirect: str) -> None:
    click.echo(f"Your OAuth integration must list the redirect URL {redirect}\nSign in at:\n\n{url}\n")
    if sys.stdout.isatty():
        webbrowser.open(url)


async def _save(client_id: str, client_secret: str | None, form: dict[str, str]) -> Exit:
    path = await save_tokens(client_id, client_secret, form)
    click.echo(f"Signed in. While AIRTABLE_TOKEN is not set, the commands use:\n{path}")
    return Exit.DONE
