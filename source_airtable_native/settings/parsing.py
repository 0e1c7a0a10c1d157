"""Turns raw settings into their models, with a plain message for each one that is wrong."""

import re
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..errors import SettingsError
from .models import Endpoint, Resource, Settings

S = TypeVar("S", bound=Settings)


def parse_settings(model: type[S], raw: Any, where: str, *, lenient: bool = False) -> S:
    """Checks settings, and reports all their problems together. `lenient` ignores unknown keys."""
    if isinstance(raw, dict):
        raw = {key: value for key, value in raw.items() if key != "_meta"}  # Flow's own notes
    try:
        return model.model_validate(raw, extra="ignore" if lenient else None)
    except ValidationError as error:
        raise SettingsError(*(_explain(detail, where) for detail in error.errors())) from None


def parse_resources(raw_resources: list[Any]) -> tuple[list[Resource | None], list[str]]:
    """Each resource, or None where its settings are wrong, and the problems."""
    resources: list[Resource | None] = []
    problems: list[str] = []
    for position, raw in enumerate(raw_resources, 1):
        name = raw.get("name") if isinstance(raw, dict) else None
        try:
            resources.append(
                parse_settings(
                    Resource, raw, f'Binding "{str(name)[:200]}"' if name else f"Binding {position}"
                )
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
        key = re.sub(r"\W.*", "...", keys[-1][:40])
        return f"{where}: there is no setting {_path([*keys[:-1], key])}. {_remedy_for_unknown(key)}"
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


def _remedy_for_unknown(key: str) -> str:
    # Where two models have a setting of one name, the later one wins.
    models: list[type[Settings]] = [*Settings.__subclasses__(), Endpoint, Resource]
    places = {name: model.place for model in models for name in model.model_fields}
    if key in places:
        return f"It belongs under {places[key]}."
    similar = get_close_matches(key.lower(), places, n=1)
    return f"Did you mean {similar[0]}?" if similar else "Remove it."


def _path(keys: list[str]) -> str:
    return ".".join(keys).replace(".(", " (")
