"""Reads and checks single settings. A ValueError says what is wrong, and what to write instead."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

_NUMBER = r"(\d+(?:\.\d+)?)"
_ISO = re.compile(rf"p(?:{_NUMBER}w)?(?:{_NUMBER}d)?(?:t(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?)?")
_SHORT = re.compile("".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in "wdhms"))
_RESOURCE_ID = re.compile(r"bases|tables|app[0-9A-Za-z]+/tbl[0-9A-Za-z]+(/comments)?")
_LITERAL = re.compile(r"""\{(?:[^}\\]|\\.)*\}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)


def seconds(duration: str) -> float:
    """The length of an ISO 8601 duration such as `PT5M`, or of a short one such as `5m`."""
    text = duration.strip().lower()
    match = _ISO.fullmatch(text) or _SHORT.fullmatch(text)
    if not match or not any(match.groups()):
        raise ValueError(
            f"{duration!r} is not a duration. Give weeks, days, hours, minutes or seconds, "
            "such as PT5M (or 5m), PT1H or P1D"
        )
    units = (7 * 86400, 86400, 3600, 60, 1)
    return sum(float(count or 0) * unit for count, unit in zip(match.groups(), units, strict=True))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_resource_id(text: str) -> bool:
    return bool(_RESOURCE_ID.fullmatch(text))


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0 or parts.username or parts.query or parts.fragment:
        raise ValueError("give a plain address such as https://api.airtable.com")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
        raise ValueError("use https. Plain http would expose the token, so it is for loopback only")
    return url.rstrip("/").removesuffix("/v0")


def check_interval(interval: Any) -> str:
    seconds(str(interval))
    return str(interval)


def check_schedule(schedule: str) -> str:
    from croniter import croniter  # The spec request does not need it.

    # "R" picks a random time at each reading, so a firing could be missed or repeated.
    parts = schedule.split()
    usable = len(parts) == 5 and not re.search(r"\br\b", schedule, re.IGNORECASE)
    if parts and not (usable and croniter.is_valid(schedule, strict=True)):
        raise ValueError(
            f"{schedule!r} is not a five-field cron schedule (minute hour day month weekday) that ever "
            'fires. Write one such as "55 23 * * *", or "" for none'
        )
    return schedule


def check_secret(secret: str) -> str:
    if not re.fullmatch(r"[!-~]+", secret):
        raise ValueError("it is empty, or holds a space or a character that no token has. Copy it again")
    return secret


def check_id(text: str) -> str:
    if not is_resource_id(text):
        raise ValueError(f"{text!r} is not <base id>/<table id>, bases or tables. Copy it from `discover`")
    return text


def choice(value: Any) -> Any:
    """YAML 1.1 reads a bare `off` as false."""
    return "off" if value is False else value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def check_formula(formula: str) -> str:
    """It goes into parentheses beside our own conditions, so it must be one whole expression."""
    code, depth = _LITERAL.sub("0", formula), 0
    if odd := re.search(r"""["'{}\\“”‘’„]|/\*|//""", code):
        raise ValueError(
            f"the formula has a stray {odd[0]}. Close every text and {{field}}, and use straight quotes"
        )
    for char in code:
        depth += (char == "(") - (char == ")")
        if depth < 0 or (char == "," and depth == 0):
            break
    else:
        if depth == 0:
            return formula
    raise ValueError("the formula is not one whole expression. Check its parentheses and commas")


def with_field_ids(formula: str, field_id: Callable[[str], str | None]) -> str:
    """Replaces each `{name}` and bare name for which `field_id` knows an id."""

    def replaced(match: re.Match[str]) -> str:
        name = re.sub(r"\\(.)", r"\1", match[0][1:-1]) if match[0][0] == "{" else match[0]
        known = None if match[0][0] in "'\"" else field_id(name)
        return f"{{{known}}}" if known else match[0]

    return re.sub(rf"{_LITERAL.pattern}|\b[^\W\d]\w*\b(?!\s*\()", replaced, formula, flags=re.DOTALL)


def reads_clock(formula: str) -> bool:
    return bool(re.search(r"\b(NOW|TODAY|TONOW|FROMNOW)\s*\(", _LITERAL.sub("0", formula), re.IGNORECASE))
