"""Reads a PostgreSQL URL, without ever quoting it."""

import re
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ...errors import SettingsError

_BAD_URL = (
    "The PostgreSQL URL is malformed. Write postgresql://user:password@host:port/database, and "
    "percent-encode any @ : / ? # % or space in the password. Options follow a ?, and are joined by &."
)
_FREE_TEXT = ("password", "sslpassword", "options", "passfile", "sslcert", "sslkey", "sslrootcert")


def connection_settings(url: str) -> dict[str, Any]:
    """The URL as the driver's settings. The driver's own messages would quote a misplaced password."""
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise SettingsError(_BAD_URL) from None
    if _has_misplaced_password(url, settings):
        raise SettingsError(_BAD_URL)
    return {
        "connect_timeout": 15,
        "application_name": "source-airtable-native",
        **settings,
        "client_encoding": "utf8",
    }


def _has_misplaced_password(url: str, settings: Mapping[str, Any]) -> bool:
    """Whether a part of the URL holds characters that show it was cut in the wrong place."""
    user_and_password = url.partition("://")[2].partition("?")[0].rpartition("@")[0]
    if re.search("[@/]", user_and_password):
        return True
    forbidden = {"host": "[=&@]", "port": "[^0-9,]", "user": "[=&:]", "dbname": "[=&:@]"}
    return any(
        re.search(forbidden.get(key, "[=&]"), str(value))
        for key, value in settings.items()
        if key not in _FREE_TEXT
    )
