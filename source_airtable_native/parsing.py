"""Turns raw settings into their models, with a plain message for each one that is wrong."""

import difflib
import re
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .config import Endpoint, Resource, Settings
from .errors import SettingsError

S = TypeVar("S", bound=Settings)


def parse(model: type[S], raw: Any, where: str, *, lenient: bool = False) -> S:
    """Checks settings, and reports all their problems together. `lenient` ignores unknown keys."""
    if isinstance(raw, dict):
        raw = {key: value for key, value in raw.items() if key != "_meta"}  # Flow's own notes
    try:
        return model.model_validate(raw, extra="ignore" if lenient else None)
    except ValidationError as error:
        raise SettingsError(*(_explain(detail, where) for detail in error.errors())) from None


def parse_all(raw_resources: list[Any]) -> tuple[list[Resource | None], list[str]]:
    """Each resource, or None where its settings are wrong, and the problems."""
    resources: list[Resource | None] = []
    problems: list[str] = []
    for position, raw in enumerate(raw_resources, 1):
        name = raw.get("name") if isinstance(raw, dict) else None
        try:
            resources.append(
                parse(Resource, raw, f'Binding "{str(name)[:200]}"' if name else f"Binding {position}")
            )
        except SettingsError as error:
            resources.append(None)
            problems += error.problems
    return resources, problems


def _explain(error: ErrorDetails, where: str) -> str:
    """Words for one of pydantic's errors, without its input, which may be a token."""
    steps = [step for step in error["loc"] if not str(step).endswith(" Credentials")]
    keys = [f"(entry {step + 1})" if isinstance(step, int) else step for step in steps]
    if error["type"] == "extra_forbidden":
        # A key that is no plain word may be a token that lost the space after its colon.
        key = re.sub(r"\W.*", "...", str(keys[-1])[:40])
        homes = {name: model.place for model in Settings.__subclasses__() for name in model.model_fields}
        homes |= {name: model.place for model in (Endpoint, Resource) for name in model.model_fields}
        near = difflib.get_close_matches(key.lower(), homes, n=1)
        remedy = "Remove it."
        if near:
            remedy = f"It belongs under {homes[key]}." if near[0] == key else f"Did you mean {near[0]}?"
        return f"{where}: there is no setting {_path([*keys[:-1], key])}. {remedy}"
    place = f"{where}: {_path(keys)}" if keys else where
    if error["type"] == "missing":
        return f"{place} is missing. Add it."
    if error["type"] in ("model_type", "model_attributes_type", "dict_type"):
        return f"{place} must be a mapping of settings. Write it as key: value."
    if error["type"] == "union_tag_invalid":
        return f"{place}: credentials_title must be Private App Credentials or OAuth Credentials."
    if error["input"] is None:
        return f"{place} has no value. Give it one, or remove the key."
    if error["type"] == "string_type":
        return f"{place} must be text. Put it in quotes."
    return f"{place}: {error['msg'].removeprefix('Value error, ').replace('Input should', 'it must')}."


def _path(keys: list[str]) -> str:
    return ".".join(keys).replace(".(", " (")
