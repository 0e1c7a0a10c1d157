"""Turns a config into endpoint settings: decrypts it, fills in variables, and finds the credentials."""

import os
import re
from typing import Any

from ..airtable.oauth import TokenStore
from ..errors import SettingsError
from ..settings.models import AIRTABLE_URL, TOKENS_PAGE, Endpoint
from ..settings.parsing import parse_settings
from ..settings.urls import check_url
from .credentials import CredentialsFile
from .sops import decrypt, is_encrypted

TOKEN_VARIABLE = "${AIRTABLE_TOKEN}"

_LONGEST_TOKEN_FILE = 10_000  # characters


def read_endpoint(config: Any, where: str, token: str | None) -> tuple[Endpoint, TokenStore | None]:
    """The settings, and where their OAuth tokens are renewed. A given `token` replaces the credentials."""
    if is_encrypted(config):
        config = decrypt(config, where)
    if not isinstance(config, dict):
        raise SettingsError(f"{where} must be a mapping of settings. Write it as key: value.")
    credentials = config.get("credentials")
    config = _with_variables(config | {"credentials": None})
    url = default_api_url()
    advanced = config.get("advanced") or {}
    if isinstance(advanced, dict):
        config["advanced"] = {"api_base_url": url, **advanced}
        url = str(config["advanced"]["api_base_url"])

    login = CredentialsFile(url)
    token_store = None
    if token is not None:
        config["credentials"] = {"access_token": token}
    elif _is_blank(credentials) and login.path.exists():
        config["credentials"] = login.read().model_dump()
        token_store = login
    else:
        config["credentials"] = _with_variables(
            {"access_token": TOKEN_VARIABLE} if credentials is None else credentials
        )
    return parse_settings(Endpoint, config, where), token_store


def default_api_url() -> str:
    """Airtable's address, unless `$AIRTABLE_API_URL` names another."""
    try:
        return check_url(os.environ.get("AIRTABLE_API_URL", "").strip() or AIRTABLE_URL)
    except ValueError as error:
        raise SettingsError(f"AIRTABLE_API_URL: {error}.") from None


def _is_blank(credentials: Any) -> bool:
    """Whether the config has no credentials of its own. A mistake in its own must be reported."""
    if not isinstance(credentials, dict):
        return credentials is None
    rest = {key: value for key, value in credentials.items() if key != "credentials_title"}
    return not rest or (rest == {"access_token": TOKEN_VARIABLE} and not _token_in_environment())


def _token_in_environment() -> str:
    """`$AIRTABLE_TOKEN`, or what the file `$AIRTABLE_TOKEN_FILE` holds. No message quotes either."""
    token = os.environ.get("AIRTABLE_TOKEN", "")
    path = os.environ.get("AIRTABLE_TOKEN_FILE", "").strip()
    if not path:
        return token
    if token:
        raise SettingsError("AIRTABLE_TOKEN and AIRTABLE_TOKEN_FILE are both set. Unset one of them.")
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            words = file.read(_LONGEST_TOKEN_FILE + 1).split()
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "It is not UTF-8 text"
        raise SettingsError(
            f"Can't read the file that AIRTABLE_TOKEN_FILE names. {reason}. Fix that."
        ) from None
    if len(words) != 1 or "=" in words[0].rstrip("=") or len(words[0]) > _LONGEST_TOKEN_FILE:
        raise SettingsError("The file that AIRTABLE_TOKEN_FILE names must hold the token, and nothing else.")
    return words[0]


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"\$[A-Z_]+", value):
        raise SettingsError(f"A variable in the config needs braces. Write ${{{value[1:]}}}.")
    return re.sub(r"\$\{(\w+)\}", _variable_value, value) if isinstance(value, str) else value


def _variable_value(match: re.Match[str]) -> str:
    name = match[1]
    if value := _token_in_environment() if name == "AIRTABLE_TOKEN" else os.environ.get(name):
        return value
    wanted = "the value that the config needs"
    if name == "AIRTABLE_TOKEN":
        wanted = f"a token from {TOKENS_PAGE}, or run `login`"
    raise SettingsError(f"The environment variable {name} is not set. Set it to {wanted}.")
