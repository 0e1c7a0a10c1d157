"""The options of a capture that keeps running as a service."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import SettingsError
from .urls import is_loopback, is_plain_url


class Address(NamedTuple):
    """Where a server listens."""

    host: str
    port: int


@dataclass(frozen=True)
class ServiceOptions:
    """`--listen`, `--public-url` and `--metrics`, checked."""

    listen: Address | None = None
    public_url: str = ""
    metrics: Address | None = None


def parse_service(
    listen: str | None, public_url: str | None, metrics: str | None, once: bool
) -> ServiceOptions:
    """Checks the options, each by itself and together."""
    if (listen is None) != (public_url is None):
        raise SettingsError(
            "--listen and --public-url go together: the first is where pings are taken, and the second is "
            "the address under which Airtable reaches that. Give both."
        )
    if listen is not None and once:
        raise SettingsError("A single run cannot wait for pings. Leave out --once, or --listen.")
    options = ServiceOptions(
        _address("--listen", listen),
        "" if public_url is None else _url(public_url),
        _address("--metrics", metrics),
    )
    if options.listen and options.listen == options.metrics:
        raise SettingsError("--metrics needs another port than --listen, which is public. Change it.")
    return options


def _address(option: str, text: str | None) -> Address | None:
    if text is None:
        return None
    match = re.fullmatch(
        r"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<host>[\w.-]{1,253})):(?P<port>[0-9]{1,5})", text.strip()
    )
    if not match or not 0 < int(match["port"]) < 2**16:
        raise SettingsError(
            f"{option} takes HOST:PORT, such as 127.0.0.1:8080, or 0.0.0.0:8080 in a container."
        )
    return Address(match["ipv6"] or match["host"], int(match["port"]))


def _url(text: str) -> str:
    url = text.strip()
    scheme = url.partition("://")[0].lower()
    if not is_plain_url(url):
        raise SettingsError(
            "--public-url takes an address without a password or a query, such as https://example.com/pings."
        )
    if scheme != "https" and not (scheme == "http" and is_loopback(url)):
        raise SettingsError("--public-url must begin with https://, unless it is on loopback. Change it.")
    return url
