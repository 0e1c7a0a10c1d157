"""Makes text from users and from Airtable safe to show: without secrets, and without control characters."""

import os
import re

_HIDDEN = "***"
_SECRET_VARIABLES = ("AIRTABLE_TOKEN", "AIRTABLE_CLIENT_SECRET")
_SHORTEST_SECRET = 8  # A shorter value would be found inside ordinary words.

_SECRETS = re.compile(
    r"""
    (?<![a-z0-9])pat[a-z0-9]{4,40}\.(?:[0-9a-f]{4,}\b|\w{12,})  # a personal access token
    | (?<![a-z0-9])oa[ar][a-z0-9]{14}\.[\w.-]{12,}              # an OAuth token
    | (?P<key>(?:password|pwd|secret|token)(?:=|%3d))[^\s"']+   # a parameter of a connection string
    | (?P<user>://[^\s:/@]{0,200}:)\S{1,500}(?=@)               # the password in a URL
    """,
    re.IGNORECASE | re.VERBOSE,
)

# Line breaks, terminal escapes, and the marks that reorder text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTROL_IN_JSON = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def without_secrets(text: str) -> str:
    """Hides tokens and passwords. Messages quote what users typed, and a secret can be typed anywhere."""
    for variable in _SECRET_VARIABLES:
        value = os.environ.get(variable, "").strip()
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, _HIDDEN)
    return _SECRETS.sub(lambda match: (match["key"] or match["user"] or "") + _HIDDEN, text)


def printable(text: str) -> str:
    """One line that cannot steer a terminal or forge a log line."""
    return _CONTROL.sub("\ufffd", text)


def printable_json(data: bytes) -> bytes:
    """The same JSON, with the control characters that JSON allows in strings written as escapes."""
    return _CONTROL_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def and_more(shown: list[str], total: int) -> str:
    """The first few names of a longer list, such as `A, B and 3 more`."""
    rest = total - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest > 0 else "")
