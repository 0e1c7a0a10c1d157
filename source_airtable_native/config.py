"""The endpoint and resource settings, and the messages for settings that are wrong."""

import difflib
import ipaddress
import re
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from .errors import SettingsError

AIRTABLE_URL = "https://api.airtable.com"
DEFAULT_SCHEDULE = "55 23 * * *"
TOKENS_PAGE = "airtable.com/create/tokens"

_NUMBER = r"(\d+(?:\.\d+)?)"
_ISO = re.compile(rf"p(?:{_NUMBER}w)?(?:{_NUMBER}d)?(?:t(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?)?")
_SHORT = re.compile("".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in "wdhms"))
_RESOURCE_ID = re.compile(r"bases|tables|app[0-9A-Za-z]+/tbl[0-9A-Za-z]+")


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
        raise ValueError(f"give a plain address such as {AIRTABLE_URL}")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
        raise ValueError("use https. Plain http would expose the token, so it is for loopback only")
    return url.rstrip("/").removesuffix("/v0")


def _check_interval(interval: Any) -> str:
    seconds(str(interval))
    return str(interval)


def _check_schedule(schedule: str) -> str:
    from croniter import croniter  # The spec request does not need it.

    # "R" picks a random time at each reading, so a firing could be missed or repeated.
    parts = schedule.split()
    usable = len(parts) == 5 and not re.search(r"\br\b", schedule, re.IGNORECASE)
    if parts and not (usable and croniter.is_valid(schedule, strict=True)):
        raise ValueError(
            f"{schedule!r} is not a five-field cron schedule (minute hour day month weekday) that ever "
            f'fires. Write one such as "{DEFAULT_SCHEDULE}", or "" for none'
        )
    return schedule


def _check_secret(secret: str) -> str:
    if not re.fullmatch(r"[!-~]+", secret):
        raise ValueError("it is empty, or holds a space or a character that no token has. Copy it again")
    return secret


def _check_id(text: str) -> str:
    if not is_resource_id(text):
        raise ValueError(f"{text!r} is not <base id>/<table id>, bases or tables. Copy it from `discover`")
    return text


def _choice(value: Any) -> Any:
    """YAML 1.1 reads a bare `off` as false."""
    return "off" if value is False else value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _titled(credentials: Any) -> Any:
    if isinstance(credentials, dict):
        return {"credentials_title": "Private App Credentials", **credentials}
    return credentials


def _secret(title: str, description: str) -> Any:
    return Field(title=title, description=description, repr=False, json_schema_extra={"secret": True})


Secret = Annotated[str, AfterValidator(_check_secret)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


class TokenCredentials(Settings):
    model_config = ConfigDict(title="Personal access token")

    credentials_title: Literal["Private App Credentials"] = Field(
        default="Private App Credentials",
        title="Kind of credentials",
        description="Marks a personal access token.",
    )
    access_token: Secret = _secret(
        "Access token",
        f"A personal access token from {TOKENS_PAGE}, with the scopes data.records:read and "
        "schema.bases:read.",
    )


class Advanced(Settings):
    api_base_url: Annotated[str, AfterValidator(check_url)] = Field(
        default=AIRTABLE_URL,
        title="API address",
        description="Where Airtable's API is. Plain http is accepted for loopback only.",
    )
    change_feed: Annotated[Literal["auto", "off"], BeforeValidator(_choice)] = Field(
        default="auto",
        title="Change feed",
        description="auto uses a webhook where the token and role allow it. off never touches webhooks.",
    )
    monthly_call_budget: int = Field(
        default=50_000,
        ge=0,
        title="Monthly call budget",
        description="Unset intervals stretch, up to a day, so that the forecast fits. 0 means no budget.",
    )
    max_requests_per_second: float = Field(
        default=5,
        gt=0,
        allow_inf_nan=False,
        title="Requests a second",
        description="The most for each base. All bases together get ten times this.",
    )


class Endpoint(Settings):
    model_config = ConfigDict(title="Airtable")

    credentials: Annotated[TokenCredentials, BeforeValidator(_titled)] = Field(
        title="Authentication", description="How to sign in to Airtable."
    )
    advanced: Advanced = Field(
        default_factory=Advanced,
        title="Advanced",
        description="Settings that most captures leave alone.",
        json_schema_extra={"advanced": True},
    )


class Resource(Settings):
    model_config = ConfigDict(title="Airtable resource")

    name: str = Field(
        min_length=1,
        title="Name",
        description="A label: base name/table name/table id. Enough by itself, even after a rename.",
    )
    id: Annotated[str, AfterValidator(_check_id)] | None = Field(
        default=None,
        title="Id",
        description="The identity: base id/table id, bases or tables. Discovery sets it.",
    )
    interval: Annotated[str, BeforeValidator(_check_interval)] | None = Field(
        default=None,
        title="Interval",
        description="Time between syncs, such as PT5M. Unset: 5 minutes for the feed or a poll, 15 for "
        "a full refresh, an hour for metadata, all within the budget.",
    )
    schedule: Annotated[str, AfterValidator(_check_schedule)] = Field(
        default=DEFAULT_SCHEDULE,
        title="Formula refresh schedule",
        description="Five-field UTC cron for the refresh of computed fields. Empty turns it off.",
    )


S = TypeVar("S", bound=Settings)


def parse(model: type[S], raw: Any, where: str, *, lenient: bool = False) -> S:
    """Checks settings, and reports all their problems together. `lenient` ignores unknown keys."""
    if isinstance(raw, dict):
        raw = {key: value for key, value in raw.items() if key != "_meta"}  # Flow's own notes
    try:
        return model.model_validate(raw, extra="ignore" if lenient else None)
    except ValidationError as error:
        raise SettingsError(*(_explain(detail, where) for detail in error.errors())) from None


def parse_all(raw_resources: list[Any]) -> tuple[list[Resource], list[str]]:
    """The resources whose settings are in order, and the problems of the others."""
    resources: list[Resource] = []
    problems: list[str] = []
    for position, raw in enumerate(raw_resources, 1):
        name = raw.get("name") if isinstance(raw, dict) else None
        try:
            resources.append(parse(Resource, raw, f'Binding "{name}"' if name else f"Binding {position}"))
        except SettingsError as error:
            problems += error.problems
    return resources, problems


def _explain(error: ErrorDetails, where: str) -> str:
    """Words for one of pydantic's errors, without its input, which may be a token."""
    keys = [str(key) for key in error["loc"] if not str(key).endswith(" Credentials")]
    if error["type"] == "extra_forbidden":
        # A key that is no plain word may be a token that lost the space after its colon.
        key = re.sub(r"\W.*", "...", keys[-1][:40])
        known = [name for model in Settings.__subclasses__() for name in model.model_fields]
        near = difflib.get_close_matches(key.lower(), known, n=1)
        remedy = "Remove it."
        if near:
            remedy = "It belongs at another level." if near[0] == key else f"Did you mean {near[0]}?"
        return f"{where}: there is no setting {'.'.join([*keys[:-1], key])}. {remedy}"
    place = f"{where}: {'.'.join(keys)}" if keys else where
    if error["type"] == "missing":
        return f"{place} is missing. Add it."
    if error["type"] in ("model_type", "model_attributes_type"):
        return f"{place} must be a mapping of settings. Write it as key: value."
    if error["input"] is None:
        return f"{place} has no value. Give it one, or remove the key."
    return f"{place}: {error['msg'].removeprefix('Value error, ').replace('Input should', 'it must')}."
