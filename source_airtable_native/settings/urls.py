"""Checks the addresses to which tokens are sent."""

import ipaddress
import re
from urllib.parse import urlsplit

_PLAIN_URL = re.compile(
    r"(?P<origin>\w+://(?:[\w.-]{1,253}|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?)(?P<path>/[\w.~%/+-]{0,2000})?",
    re.IGNORECASE | re.ASCII,
)


def check_url(url: str) -> str:
    """The URL in its normal form. No message quotes it, since it may hold a password."""
    plain = _PLAIN_URL.fullmatch(url.strip())
    if not plain or not 0 < int(plain["port"] or 443) < 2**16:
        raise ValueError("give a plain address such as https://api.airtable.com")
    url = plain["origin"].lower() + (plain["path"] or "")
    if not url.startswith("https:") and not (url.startswith("http:") and is_loopback(url)):
        raise ValueError("use https. Plain http would expose the token, so it is for loopback only")
    try:
        host = urlsplit(url).hostname or ""
        host.encode("idna")
        if re.fullmatch(r"[0-9.]+", host):
            ipaddress.ip_address(host)
    except ValueError:
        raise ValueError("its host is neither a name nor an IP address. Correct it") from None
    return url.rstrip("/").removesuffix("/v0")


def is_loopback(url: str) -> bool:
    """Whether the URL's host is this machine."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
