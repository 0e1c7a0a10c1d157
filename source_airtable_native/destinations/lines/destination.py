"""Writes commits as the protocol's lines: schemas, documents and checkpoints."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...airtable.responses import Json
from ...engine.bindings import Binding
from ...engine.destination import Refusal
from ...engine.state.changes import StateChange
from ...engine.state.commits import Commit, DocumentForm
from ...engine.state.state import State
from ...output import json_line
from ...settings.resource_id import RECORDS
from ..state_file import StateFile, in_doubt
from .schemas import sourced_schema

Output = Callable[[bytes], Awaitable[None]]


class LineDestination:
    """The `Destination` that writes JSON lines. Its state comes from Flow or from a file, or is empty."""

    form = DocumentForm()

    def __init__(self, output: Output, *, stored: Json | None = None, file: StateFile | None = None) -> None:
        self._output = output
        self._stored = stored
        self._file = file
        self._has_opened = False

    async def open(self) -> State:
        return self._file.open() if self._file else State(self._stored)

    def place(self, binding: Binding) -> Binding:
        return binding

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        if self._file:
            with self._file.batch():
                await self._send([])
                for commit in commits:
                    await self._send_with_file(self._file, commit)
        else:
            await self._send(commits)
        return []

    async def close(self, *, finished: bool, problem: str) -> None:
        if self._file:
            self._file.close(finished=finished, problem=problem)

    async def _send(self, commits: list[Commit]) -> None:
        lines = [] if self._has_opened else [json_line({"opened": {}})]
        self._has_opened = True
        for commit in commits:
            lines += _lines_of(commit)
        if lines:
            await self._output(b"".join(lines))

    async def _send_with_file(self, file: StateFile, commit: Commit) -> None:
        # The output and the file cannot change together, so the file first says which records are
        # on their way.
        file.append(replace(commit.change, digests=in_doubt(commit)))
        await self._send([commit])
        if commit.documents:
            file.append(StateChange(commit.change.resource_id, digests=commit.change.digests))


def _lines_of(commit: Commit) -> list[bytes]:
    """A checkpoint commits every document before it, so a commit's lines always leave as one piece."""
    messages: list[Json] = []
    if commit.binding:
        number = commit.binding.number
        if commit.schema and commit.binding.id.kind == RECORDS:
            schema = sourced_schema(commit.schema)
            messages.append({"sourcedSchema": {"binding": number, "documentSchema": schema}})
        messages += [{"captured": {"binding": number, "doc": document}} for document in commit.documents]
    messages.append(
        {"checkpoint": {"state": {"updated": commit.change.as_merge_patch(), "mergePatch": True}}}
    )
    return list(map(json_line, messages))
