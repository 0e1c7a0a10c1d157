"""Answers the requests that need Airtable: discover, validate and open."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from ..api import WHOLE_RANGE, Seams
from ..api.capture import capture_for_flow
from ..api.discover import discover_resources
from ..api.source import Source
from ..api.validate import Validated, validate_source
from ..errors import SettingsError
from ..output import json_line
from .publications import moving_problems, published_resources, read_settings
from .requests import CaptureSpec, Open, Range, Validate, read_request
from .tokens import ConfigUpdates

Output = Callable[[bytes], Awaitable[None]]


async def handle(kind: str, body: Any, output: Output, seams: Seams | None = None) -> None:
    """Answers one request. An open request runs until it is cancelled."""
    seams = seams or Seams()
    if kind == "discover":
        source = Source(read_settings(read_request(CaptureSpec, kind, body), ()), seams)
        discovered = await discover_resources(source)
        await output(json_line(discovered.as_response()))
    elif kind == "validate":
        validated = await _validate(read_request(Validate, kind, body), seams)
        await output(json_line(validated.as_response()))
    else:
        await _open(read_request(Open, kind, body), output, seams)


async def _validate(request: Validate, seams: Seams) -> Validated:
    last = request.last_capture or CaptureSpec()
    earlier = last.inactive_bindings + last.bindings
    published = published_resources(earlier) if request.last_capture else None
    validated = await validate_source(Source(read_settings(request, earlier), seams), published=published)
    if problems := moving_problems(last, validated.listed):
        raise SettingsError(*problems)
    return validated


async def _open(request: Open, output: Output, seams: Seams) -> None:
    spec = request.capture
    settings = read_settings(spec, spec.inactive_bindings)
    key_range = _key_range(request.range)
    # Several shards would renew against each other, an update would wipe the task's `secrets`, and
    # `flowctl`, which runs local endpoints, publishes none.
    if key_range == WHOLE_RANGE and not spec.secrets and spec.connector_type != "LOCAL":
        # The config is given as parsed, because the encryption service checks it against our schema.
        config = spec.config | settings.endpoint.model_dump(mode="json", exclude_unset=True)
        seams = replace(seams, token_store=ConfigUpdates(config, seams.transport))
    stored = request.state if isinstance(request.state, dict) else None
    await capture_for_flow(Source(settings, seams), output, stored, key_range)


def _key_range(shard: Range | None) -> tuple[int, int]:
    if not shard:
        return WHOLE_RANGE
    if shard.r_clock_begin or shard.r_clock_end not in (0, WHOLE_RANGE[1]):
        raise SettingsError(
            "The shard was split by r-clock, which would capture everything twice. Split it by key."
        )
    return shard.key_begin, shard.key_end
