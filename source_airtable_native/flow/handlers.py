"""Answers the requests that need Airtable: discover, validate and open."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from ..airtable.responses import Json
from ..config import Endpoint, Resource
from ..engine.bindings import Binding
from ..engine.capture import WHOLE_RANGE, Capture, Options
from ..engine.connection import Seams, connect
from ..engine.discovery import discover
from ..engine.state import State
from ..engine.tasks import gather
from ..engine.validation import resolve_all, validate
from ..errors import SettingsError
from ..parsing import parse_resources, parse_settings
from . import responses
from .collections import collection_problems, warn_of_folded_names
from .publications import moving_problems, published_pins, published_resources, remembered_resources
from .requests import CaptureSpec, Message, Open, Validate
from .responses import Output, line
from .tokens import ConfigUpdates

log = logging.getLogger(__name__)

RECORD_LIMIT = 1_000_000
"""The whole state returns in one message of at most 64 MiB."""

M = TypeVar("M", bound=Message)


async def handle(kind: str, body: Any, output: Output, seams: Seams) -> None:
    if kind == "discover":
        async with connect(_endpoint(_read(CaptureSpec, kind, body).config), seams) as connection:
            await output(line(responses.discovered(await discover(connection, {}))))
    elif kind == "validate":
        await output(line(await _validate(_read(Validate, kind, body), seams)))
    else:
        await _open(_read(Open, kind, body), output, seams)


async def _validate(request: Validate, seams: Seams) -> Json:
    endpoint, resources = _settings(request)
    last = request.last_capture or CaptureSpec()
    published = last.inactive_bindings + last.bindings
    running = published_resources(published) if request.last_capture else None
    async with connect(endpoint, seams) as connection:
        result = await validate(connection, resources, published_pins(published), running=running)
    enabled = {id: resource for id, resource in zip(result.ids, resources, strict=True) if id}
    problems = result.problems + moving_problems(last, enabled)
    for binding, resource, resource_id in zip(request.bindings, resources, result.ids, strict=True):
        if resource_id:
            collection = request.collection(binding)
            problems += collection_problems(resource.name, resource_id, collection)
            warn_of_folded_names(resource.name, result.field_names.get(resource_id, []), collection)
    if problems:
        raise SettingsError(*problems)
    return responses.validated(list(enabled))


async def _open(request: Open, output: Output, seams: Seams) -> None:
    spec = request.capture
    endpoint, resources = _settings(spec)
    state = State(request.state if isinstance(request.state, dict) else None)
    key_range = (request.range.key_begin, request.range.key_end) if request.range else WHOLE_RANGE

    if request.range and (
        request.range.r_clock_begin or request.range.r_clock_end not in (0, WHOLE_RANGE[1])
    ):
        raise SettingsError(
            "The shard was split by r-clock, which would capture everything twice. Split it by key."
        )
    # Several shards would renew against each other, an update would wipe the task's `secrets`, and
    # `flowctl`, which runs local endpoints, publishes none.
    if key_range == WHOLE_RANGE and not spec.secrets and spec.connector_type != "LOCAL":
        # As parsed, because the encryption service checks the config against our schema.
        config = spec.config | endpoint.model_dump(mode="json", exclude_unset=True)
        seams = replace(seams, token_store=ConfigUpdates(config, seams.transport))

    async with connect(endpoint, seams) as connection:
        ids = await resolve_all(connection, resources, state.binding_pins() | published_pins(spec.bindings))
        bindings = []
        for number, (binding, resource) in enumerate(zip(spec.bindings, resources, strict=True)):
            collection = spec.collection(binding)
            backfill = binding.state_key or str(binding.backfill)
            bindings.append(
                Binding(ids[number], resource, number, collection.name, collection.identity, backfill)
            )
        await output(line({"opened": {}}))
        inactive = published_resources(spec.inactive_bindings)
        inactive |= remembered_resources(state, {*ids, *inactive})
        disabled = [(id, resource) for id, resource in inactive.items() if id not in ids]
        options = Options(key_range=key_range, record_limit=RECORD_LIMIT, disabled=disabled)
        capture = Capture(connection, bindings, state, options)
        # Flow's own discover and validate use the stored token, so it is renewed even while nothing is due.
        await gather([capture.run(partial(responses.send, output)), connection.auth.keep_fresh()])


def _read(model: type[M], kind: str, body: Any) -> M:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(
            f"The {kind} request is malformed at {'.'.join(map(str, first['loc'])) or 'its top'}: "
            f"{first['msg']}. Send it as Flow's capture protocol defines it."
        ) from None


def _endpoint(config: Json) -> Endpoint:
    """A key that Flow or another connector left in the config is no reason to stop."""
    try:
        return parse_settings(Endpoint, config, "Endpoint settings")
    except SettingsError as strict:
        endpoint = parse_settings(Endpoint, config, "Endpoint settings", lenient=True)
        log.warning("Ignored: %s", " ".join(strict.problems))
        return endpoint


def _settings(spec: CaptureSpec) -> tuple[Endpoint, list[Resource]]:
    resources, problems = parse_resources([binding.resource_config for binding in spec.bindings])
    try:
        endpoint = _endpoint(spec.config)
    except SettingsError as error:
        raise SettingsError(*error.problems, *problems) from None
    if problems:
        raise SettingsError(*problems)
    return endpoint, [resource for resource in resources if resource]
