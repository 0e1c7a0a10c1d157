"""Checks the addresses to which tokens and files are sent."""

import ipaddress
import os
import re
from urllib.parse import unquote, urlsplit

OFF = "off"

_BUCKET_SCHEMES = ("s3", "gs", "az")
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


def check_store_url(url: str) -> str:
    """A folder as an absolute path, a bucket's URL in its normal form, or `off`."""
    if url.lower() == OFF:
        return OFF
    scheme, separator, rest = url.partition("://")
    if separator and scheme.lower() == "file":
        return os.path.abspath(unquote(rest.removeprefix("localhost")))
    if not re.match(r"\w\w+:", url) and "\x00" not in url:
        return os.path.abspath(os.path.expanduser(url))
    if scheme.lower() not in _BUCKET_SCHEMES or not re.fullmatch(r"[\w.-]+(/[^?#@\x00-\x1f]*)?", rest):
        raise ValueError(
            "give a folder, s3://bucket/path, gs://bucket/path or az://container/path. Credentials go into "
            "the environment, or into the other attachments settings"
        )
    return f"{scheme.lower()}://{rest.rstrip('/')}"


def check_endpoint(url: str) -> str:
    """The address of a storage service. Plain http is allowed, since a request holds only a signature."""
    if not _PLAIN_URL.fullmatch(url) or not url.lower().startswith(("http://", "https://")):
        raise ValueError("give a plain address such as https://storage.example.com")
    return url.rstrip("/")


def is_plain_url(url: str) -> bool:
    """Whether it has only a scheme, a host, and perhaps a port and a path."""
    return bool(_PLAIN_URL.fullmatch(url))


def is_loopback(url: str) -> bool:
    """Whether the URL's host is this machine."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
