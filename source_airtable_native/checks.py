"""Reads and checks single settings. A ValueError says what is wrong, and what to write instead."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

_NUMBER = r"(\d+(?:\.\d+)?)"
_ISO = re.compile(rf"p(?:{_NUMBER}w)?(?:{_NUMBER}d)?(?:t(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?)?")
_SHORT = re.compile("".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in "wdhms"))
_PLAIN_URL = re.compile(
    r"(?P<origin>\w+://(?:[\w.-]{1,253}|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?)(?P<path>/[\w.~%/+-]{0,2000})?",
    re.IGNORECASE | re.ASCII,
)
_RESOURCE_ID = re.compile(r"bases|tables|app[0-9A-Za-z]+/tbl[0-9A-Za-z]+(/comments)?")
_LITERAL = re.compile(r"""\{(?:[^}\\]|\\.)*\}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_LITERAL_OR_STRAY = re.compile(_LITERAL.pattern + r"""|(?P<stray>["'{}\\“”‘’„]|/\*|//)""", re.DOTALL)

_LONGEST_DURATION_DAYS = 3650
_LONGEST_SCHEDULE = 1000
_LONGEST_FORMULA = 100_000


def seconds(duration: str) -> float:
    """The length of an ISO 8601 duration such as `PT5M`, or of a short one such as `5m`."""
    text = duration.strip().lower()
    match = _ISO.fullmatch(text) or _SHORT.fullmatch(text)
    if not match or not any(match.groups()):
        raise ValueError(
            f"{duration[:100]!r} is not a duration. Give weeks, days, hours, minutes or seconds, "
            "such as PT5M (or 5m), PT1H or P1D"
        )
    units = (7 * 86400, 86400, 3600, 60, 1)
    length = sum(float(count or 0) * unit for count, unit in zip(match.groups(), units, strict=True))
    if length > _LONGEST_DURATION_DAYS * 86400:
        raise ValueError(f"it is longer than the limit of {_LONGEST_DURATION_DAYS:,} days. Shorten it")
    return length


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_resource_id(text: str) -> bool:
    return bool(_RESOURCE_ID.fullmatch(text))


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


def check_interval(interval: Any) -> str:
    seconds(str(interval))
    return str(interval)


def check_schedule(schedule: Any) -> Any:
    """A cron schedule, or the empty text for none. YAML 1.1 reads a bare `off` as false."""
    if choice(schedule) in ("off", ""):
        return ""
    if isinstance(schedule, str) and not _fires(schedule):
        raise ValueError(
            f"{schedule[:100]!r} is not a five-field cron schedule (minute hour day month weekday) that ever "
            'fires. Write one such as "55 23 * * *", or off for none'
        )
    return schedule


def _fires(schedule: str) -> bool:
    from croniter import croniter  # The spec request does not need it.

    # "R" picks a random time at each reading, so a firing could be missed or repeated.
    is_random = re.search(r"\br\b", schedule, re.IGNORECASE)
    if len(schedule) > _LONGEST_SCHEDULE or len(schedule.split()) != 5 or is_random:
        return False
    try:
        # Some schedules parse, and fail only when their next firing is looked for.
        firings = croniter(schedule, 0.0)
        for _ in range(3):
            firings.get_next(float)
    except ValueError:
        return False
    return croniter.is_valid(schedule, strict=True)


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
    if len(formula) > _LONGEST_FORMULA:
        raise ValueError(
            f"the formula is longer than the limit of {_LONGEST_FORMULA:,} characters. Shorten it"
        )
    for part in _LITERAL_OR_STRAY.finditer(formula):
        if part["stray"]:
            raise ValueError(
                f"the formula has a stray {part[0]}. Close every text and {{field}}, and use straight quotes"
            )
    code = _LITERAL.sub("0", formula)
    depth = 0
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
