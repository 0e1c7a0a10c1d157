"""Hands changes to a Python caller one by one, and stores only those that it has consumed."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..airtable.responses import Json
from ..engine.bindings import Binding
from ..engine.destination import Refusal
from ..engine.state.changes import StateChange
from ..engine.state.commits import Commit, DocumentForm, TableSchema
from ..engine.state.state import State
from ..settings.resource_id import RECORDS, ResourceId
from .state_file import StateFile, in_doubt


@dataclass(frozen=True, slots=True)
class Change:
    """A record that was created, updated or deleted."""

    op: Literal["c", "u", "d"]
    base: str
    """The base's name."""
    table: str
    """The table's name."""
    id: str
    fields: dict[str, Any]
    """The whole record, with None for empty and errored cells. It is empty for a deleted record."""
    base_id: str
    table_id: str
    created_time: str | None = None
    errored_fields: Sequence[str] = ()


class ChangeDestination:
    """The `Destination` behind `changes`."""

    form = DocumentForm(whole_records=True, needs_base_name=True, always_needs_base_name=True)

    def __init__(
        self, consume: Callable[[Iterator[Change]], Awaitable[None]], file: StateFile | None
    ) -> None:
        """`consume` returns once the caller has asked for more than the iterator holds."""
        self._consume = consume
        self._file = file
        self._schemas: dict[ResourceId, TableSchema] = {}

    async def open(self) -> State:
        return self._file.open() if self._file else State(None)

    def place(self, binding: Binding) -> Binding | None:
        return binding if binding.id.kind == RECORDS else None

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        with self._file.batch() if self._file else nullcontext():
            await self._consume(change for commit in commits for change in self._hand_over(commit))
        return []

    async def close(self, *, finished: bool, problem: str) -> None:
        if self._file:
            self._file.close(finished=finished, problem=problem)

    def _hand_over(self, commit: Commit) -> Iterator[Change]:
        """The change that the caller holds is stored as in doubt, until it asks for the next."""
        if commit.binding and commit.schema:
            self._schemas[commit.binding.id] = commit.schema
        if not (commit.binding and commit.documents):
            self._store(commit.change)
            return
        self._store(replace(commit.change, digests={}))
        resource_id = commit.binding.id
        doubts = in_doubt(commit)
        consumed: dict[str, str | None] = {}
        for document in commit.documents:
            record_id = document["id"]
            self._store(StateChange(resource_id, digests=consumed | {record_id: doubts[record_id]}))
            yield self._change_of(commit.binding, document)
            consumed = {record_id: commit.change.digests[record_id]}
        self._store(StateChange(resource_id, digests=consumed))

    def _store(self, change: StateChange) -> None:
        if self._file:
            self._file.append(change)

    def _change_of(self, binding: Binding, document: Json) -> Change:
        schema = self._schemas[binding.id]
        meta = document["_meta"]
        cell = document["fields"].get
        return Change(
            op=meta["op"],
            base=schema.base_name or binding.name.partition("/")[0],
            table=schema.table_name,
            id=document["id"],
            fields={} if meta["op"] == "d" else {name: cell(name) for name in schema.columns},
            base_id=binding.id.base_id,
            table_id=binding.id.table_id,
            created_time=document.get("createdTime"),
            errored_fields=meta.get("erroredFields", ()),
        )
