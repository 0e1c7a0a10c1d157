"""Writes the engine's results as the protocol's response lines."""

import asyncio
import os
from collections.abc import Awaitable, Callable

import orjson

from ..airtable.responses import Json
from ..engine.commits import Commit
from ..engine.discovery import Found
from ..settings.resource_id import RECORDS, ResourceId
from .schemas import document_schema, sourced_schema

Output = Callable[[bytes], Awaitable[None]]


def line(message: Json) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE)


def discovered(resources: list[Found]) -> Json:
    bindings = [
        {
            "recommendedName": resource.collection,
            "resourceConfig": resource.settings(),
            "resourcePath": [str(resource.id)],
            "documentSchema": document_schema(resource.id),
            "key": resource.id.key_pointers,
        }
        for resource in resources
    ]
    return {"discovered": {"bindings": bindings}}


def validated(resource_ids: list[ResourceId]) -> Json:
    return {"validated": {"bindings": [{"resourcePath": [str(resource_id)]} for resource_id in resource_ids]}}


async def send(output: Output, commits: list[Commit]) -> None:
    await output(b"".join(map(_encode, commits)))


def _encode(commit: Commit) -> bytes:
    """A checkpoint commits every document before it, so a commit's lines always leave as one piece."""
    messages: list[Json] = []
    if commit.binding:
        number = commit.binding.number
        if commit.schema and commit.binding.id.kind == RECORDS:
            messages.append(
                {"sourcedSchema": {"binding": number, "documentSchema": sourced_schema(commit.schema)}}
            )
        messages += [{"captured": {"binding": number, "doc": document}} for document in commit.documents]
    messages.append(
        {"checkpoint": {"state": {"updated": commit.change.as_merge_patch(), "mergePatch": True}}}
    )
    return b"".join(map(line, messages))


async def stdout(data: bytes) -> None:
    """Writes from a thread, so that a slow reader does not stall the calls in flight."""
    await asyncio.to_thread(_write, data)


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(1, rest) :]
