"""Reads one capture from a catalog file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..airtable.oauth import TokenStore
from ..errors import SettingsError
from ..settings.capture import DEFAULT_CAPTURE, BindingSettings, CaptureSettings, CollectionSpec
from ..settings.models import Settings
from ..settings.parsing import parse_resources, parse_settings
from .endpoint import read_endpoint
from .sops import is_encrypted
from .yaml_files import read_yaml

DEFAULT_FILE = Path("acmeCapture.yaml")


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

    endpoint: dict[str, Any] | None = None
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
class Catalog:
    """One capture's settings, and the file that they come from."""

    settings: CaptureSettings
    token_store: TokenStore | None
    path: Path | None = None
    """None if there is no file, so that everything is captured."""
    was_named: bool = False
    """Whether the user named the file, rather than leaving it to be found."""
    is_encrypted: bool = False
    """Whether the config is encrypted with sops, as Flow needs it."""
    flow_paths: Sequence[Any] = ()
    """For each binding, the identity that Flow noted in its resource at the last publication, if any."""
    problems: Sequence[str] = ()
    """What is wrong with the bindings that `settings` leaves out."""


def find_default_file() -> Path | None:
    """The catalog in the working folder, if there is one."""
    return next((path for path in (DEFAULT_FILE, DEFAULT_FILE.with_suffix(".yml")) if path.exists()), None)


def catalog_without_file(capture: str | None, token: str | None) -> Catalog:
    """The capture of all that the token can read."""
    endpoint, token_store = read_endpoint({}, "The environment" if token is None else "The token", token)
    return Catalog(CaptureSettings(endpoint, name=capture or DEFAULT_CAPTURE, discovers=True), token_store)


def read_catalog(file: Path | None, capture: str | None, token: str | None) -> Catalog:
    """Reads the file, or else the default one. `capture` chooses among several."""
    path = file or find_default_file()
    if path is None:
        return catalog_without_file(capture, token)
    document = read_yaml(path)
    name = _choose_capture(path, document, capture)
    keys = parse_settings(_CaptureKeys, document["captures"][name] or {}, f"{path}, capture {name}")
    listed = keys.bindings or []
    resources, problems = parse_resources([binding.resource for binding in listed])
    try:
        config = _read_config(path, keys.endpoint)
        endpoint, token_store = read_endpoint(config, f"{path}, config", token)
    except SettingsError as error:
        raise SettingsError(*error.problems, *problems) from None

    bindings = []
    flow_paths = []
    for binding, resource in zip(listed, resources, strict=True):
        if resource:
            collection = _read_collection(document, binding.target)
            bindings.append(
                BindingSettings(resource, collection, binding.disable, str(binding.backfill or ""))
            )
            meta = binding.resource.get("_meta")
            flow_paths.append(meta.get("path") if isinstance(meta, dict) else None)
    discovers = not listed or bool(keys.autoDiscover and keys.autoDiscover.addNewBindings)
    settings = CaptureSettings(endpoint, bindings, name, discovers)
    return Catalog(settings, token_store, path, bool(file), is_encrypted(config), flow_paths, problems)


def _choose_capture(path: Path, document: Any, capture: str | None) -> str:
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


def _read_config(path: Path, endpoint: dict[str, Any] | None) -> Any:
    if endpoint is None:
        return {}  # Only Flow needs one.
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


def _read_collection(document: dict[str, Any], target: str) -> CollectionSpec:
    collections = document.get("collections")
    spec = collections.get(target) if isinstance(collections, dict) else None
    if not isinstance(spec, dict):
        return CollectionSpec(target)
    key = spec.get("key") or []
    projections = spec.get("projections")
    locations = projections.values() if isinstance(projections, dict) else ()
    return CollectionSpec(
        name=target,
        key=tuple(map(str, key if isinstance(key, list) else [key])),
        write_schema=spec.get("writeSchema") or spec.get("schema"),
        projections={
            str(each.get("location") if isinstance(each, dict) else each): True for each in locations
        },
    )
