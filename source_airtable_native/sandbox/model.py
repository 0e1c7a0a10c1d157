"""A record, and what the rest of the sandbox needs of a table and a base."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from .calls import Json
from .world import World


@dataclass(frozen=True, slots=True)
class Record:
    """One version of a record."""

    id: str
    created: int
    cells: Json
    """Stored values by field id."""
    edited: dict[str, int] | None = None
    """When each cell was last edited."""


class TableLike(Protocol):
    """A table, as its cells, its payloads and the tables that link to it use it."""

    id: str
    name: str
    world: World
    fields: dict[str, Json]
    records: dict[str, Record]

    @property
    def base(self) -> "BaseLike":
        """The base that holds it."""

    def find_field(self, key: str) -> Json | None:
        """The field with this id or name, if there is one."""

    def field(self, key: str) -> Json:
        """The field with this id or name."""

    def cell(self, record: Record, field_id: str) -> Any:
        """One cell's value, computed if need be."""

    def shown(self, record: Record) -> Json:
        """A record's cells by field id, without the empty ones."""

    def update_many(self, rows: dict[str, Json]) -> None:
        """Edits records, given by id, in one action."""


class BaseLike(Protocol):
    """A base, as its tables use it."""

    id: str
    world: World
    schema_version: int

    @property
    def tables(self) -> Mapping[str, TableLike]:
        """Its tables, by id."""

    def links_to(self, target: TableLike) -> Sequence[tuple[TableLike, str]]:
        """The link fields that point at a table, each with its own table."""

    def action(
        self, table: TableLike | None = None, record_ids: Iterable[str] = ()
    ) -> AbstractContextManager[None]:
        """One action of a user, which webhooks hear of as a whole."""
