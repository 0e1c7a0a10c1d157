"""Reads the catalog file that the commands work on."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import AIRTABLE_URL, TOKENS_PAGE, Endpoint, Resource, Settings
from ..engine.connection import Seams
from ..errors import SettingsError
from ..flow.requests import Collection
from ..parsing import parse_resources, parse_settings
from ..settings.urls import check_url
from . import sops
from .credentials import CredentialsFile
from .yaml_files import read_yaml

DEFAULT_FILE = Path("acmeCapture.yaml")
DEFAULT_CAPTURE = "acmeCo/airtable"
_TOKEN = "${AIRTABLE_TOKEN}"


class _BindingKeys(Settings):
    place = "a binding, beside its resource"

    resource: dict[str, Any]
    target: str = ""
    disable: bool = False
    backfill: int = 0


class _AutoDiscover(Settings):
    place = "autoDiscover"

    addNewBindings: bool = False
    evolveIncompatibleCollections: bool = False


class _CaptureKeys(Settings):
    """What Flow allows in a capture. Checking it catches a misspelt `bindings`, which would capture all."""

    place = "the capture's name"

    endpoint: dict[str, Any]
    autoDiscover: _AutoDiscover | None = None
    bindings: list[_BindingKeys] | None = None
    interval: Any = None
    shards: Any = None
    secrets: Any = None
    redactSalt: Any = None
    expectPubId: Any = None
    delete: Any = None
    reset: Any = None


@dataclass(frozen=True)
class Listed:
    """A binding of the file."""

    resource: Resource
    target: str
    disabled: bool
    backfill: int
    collection: Collection
    flow_path: Any
    """The identity that Flow noted in the resource at its last publication, if any."""


@dataclass(frozen=True)
class Catalog:
    path: Path | None
    name: str
    """The capture's."""
    endpoint: Endpoint
    bindings: list[Listed]
    adds_bindings: bool
    seams: Seams
    problems: tuple[str, ...] = ()
    given: bool = False
    """Whether the user named the file."""
    encrypted: bool = False
    """Whether the config is encrypted with sops, as Flow needs it."""

    @property
    def enabled(self) -> list[Listed]:
        return [binding for binding in self.bindings if not binding.disabled]

    def target_for(self, collection: str) -> str:
        return "/".join([*self.name.split("/")[:-1], collection])


def default_file() -> Path | None:
    return next((path for path in (DEFAULT_FILE, DEFAULT_FILE.with_suffix(".yml")) if path.exists()), None)


def without_file(capture: str | None) -> Catalog:
    endpoint, seams = _endpoint({"credentials": {"access_token": _TOKEN}}, "The environment")
    return Catalog(None, capture or DEFAULT_CAPTURE, endpoint, [], True, seams)


def load(path: Path | None, capture: str | None) -> Catalog:
    """Bindings whose settings are wrong are left out, and listed in `problems`."""
    given, path = bool(path), path or default_file()
    if path is None:
        return without_file(capture)
    document = read_yaml(path)
    name = _choose(path, document, capture)
    spec = parse_settings(_CaptureKeys, document["captures"][name], f"{path}, capture {name}")
    bindings = spec.bindings or []

    resources, problems = parse_resources([binding.resource for binding in bindings])
    try:
        config = _config(path, spec.endpoint)
        endpoint, seams = _endpoint(config, f"{path}, config")
    except SettingsError as error:
        raise SettingsError(*error.problems, *problems) from None
    listed = [
        Listed(
            resource, b.target, b.disable, b.backfill, _collection(document, b.target), _flow_path(b.resource)
        )
        for b, resource in zip(bindings, resources, strict=True)
        if resource
    ]
    adds = not bindings or bool(spec.autoDiscover and spec.autoDiscover.addNewBindings)
    return Catalog(
        path, name, endpoint, listed, adds, seams, tuple(problems), given, sops.is_encrypted(config)
    )


def _choose(path: Path, document: Any, capture: str | None) -> str:
    captures = document.get("captures") if isinstance(document, dict) else None
    if not captures or not isinstance(captures, dict):
        raise SettingsError(
            f"{path} has no `captures`. To start a new catalog, run `discover --write` on a new name."
        )
    names = ", ".join(map(str, captures))
    if capture is None and len(captures) > 1:
        raise SettingsError(f"{path} has several captures. Choose one with --capture: {names}.")
    if capture is not None and capture not in captures:
        raise SettingsError(f"{path} has no capture {capture}. Choose one of: {names}.")
    return capture or next(iter(captures))


def _config(path: Path, endpoint: dict[str, Any]) -> Any:
    holder = endpoint.get("connector") or endpoint.get("local")
    if not isinstance(holder, dict) or "config" not in holder:
        raise SettingsError(f"{path}: endpoint.connector.config is missing. Add it, with the credentials.")
    config = holder["config"]
    if not isinstance(config, str):
        return config
    # Text that names no file may be a token in the wrong place, so it is not quoted.
    if not os.path.exists(path.parent / config):
        raise SettingsError(
            f"{path}: config is text, and no file has that path. Correct the path, or write the settings "
            "there, with the token under credentials.access_token."
        )
    return read_yaml(path.parent / config)


def _endpoint(config: Any, where: str) -> tuple[Endpoint, Seams]:
    if sops.is_encrypted(config):
        config = sops.decrypt(config, where)
    if not isinstance(config, dict):
        raise SettingsError(f"{where} must be a mapping of settings. Write it as key: value.")
    credentials, seams = config.get("credentials"), Seams()
    config = _expanded(config | {"credentials": None})
    url = api_url()
    if isinstance(advanced := config.get("advanced") or {}, dict):
        config["advanced"] = {"api_base_url": url, **advanced}
        url = str(config["advanced"]["api_base_url"])
    login = CredentialsFile(url)
    if _is_blank(credentials) and login.path.exists():
        config["credentials"], seams = login.read().model_dump(), Seams(token_store=login)
    else:
        config["credentials"] = _expanded({} if credentials is None else credentials)
    return parse_settings(Endpoint, config, where), seams


def _is_blank(credentials: Any) -> bool:
    """Anything more is the user's own, and a mistake in it must be reported."""
    if not isinstance(credentials, dict):
        return credentials is None
    rest = {key: value for key, value in credentials.items() if key != "credentials_title"}
    return not rest or (rest == {"access_token": _TOKEN} and not os.environ.get("AIRTABLE_TOKEN"))


def api_url() -> str:
    try:
        return check_url(os.environ.get("AIRTABLE_API_URL", "").strip() or AIRTABLE_URL)
    except ValueError as error:
        raise SettingsError(f"AIRTABLE_API_URL: {error}.") from None


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"\$[A-Z_]+", value):
        raise SettingsError(f"A variable in the config needs braces. Write ${{{value[1:]}}}.")
    return re.sub(r"\$\{(\w+)\}", _variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if value := os.environ.get(match[1]):
        return value
    what = (
        f"a token from {TOKENS_PAGE}, or run `login`"
        if match[1] == "AIRTABLE_TOKEN"
        else "the value that the config needs"
    )
    raise SettingsError(f"The environment variable {match[1]} is not set. Set it to {what}.")


def _flow_path(resource: dict[str, Any]) -> Any:
    meta = resource.get("_meta")
    return meta.get("path") if isinstance(meta, dict) else None


def _collection(document: dict[str, Any], target: str) -> Collection:
    match document.get("collections"):
        case dict(collections) if isinstance(spec := collections.get(target), dict):
            key = spec.get("key") or []
            schema = spec.get("writeSchema") or spec.get("schema")
            key = [str(part) for part in key] if isinstance(key, list) else [str(key)]
            projections = [
                {"ptr": str(each.get("location") if isinstance(each, dict) else each), "explicit": True}
                for each in (
                    spec["projections"].values() if isinstance(spec.get("projections"), dict) else ()
                )
            ]
            return Collection.model_validate(
                {"name": target, "key": key, "writeSchema": schema, "projections": projections}
            )
    return Collection(name=target)
