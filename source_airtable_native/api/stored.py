"""Reads what a destination has stored, without writing to it or locking it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..destinations.errors import NoDatabase
from ..destinations.export.tables import ExportedTable
from ..destinations.sql.bookkeeping import Bookkeeping, choose_capture
from ..destinations.sql.database import Database
from ..destinations.sql.destination import SQL_FORM
from ..destinations.sql.export import exported_tables
from ..destinations.sql.formats import FORMAT, readable_format
from ..destinations.sql.table_status import TableStatus, load_statuses
from ..destinations.sql.urls import open_database
from ..destinations.state_file import read_state_file
from ..destinations.urls import database_url, is_warehouse, require_libraries
from ..engine.state.commits import DocumentForm
from ..engine.state.state import State
from ..errors import ConnectorError, SettingsError
from ..settings.resource_id import ResourceId

if TYPE_CHECKING:
    from ..destinations.warehouse.inspector import WarehouseInspector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Store:
    """Where a capture's state is: in a state file, or else in a database."""

    state_file: Path | None = None
    url: str | None = None
    """By default `$SYNC_URL`, or else the default database."""
    schema: str | None = None

    @property
    def form(self) -> DocumentForm:
        """The form of the documents that the state describes."""
        return DocumentForm() if self.state_file else SQL_FORM

    @property
    def is_warehouse(self) -> bool:
        """Whether the state is in a destination of dlt's."""
        return not self.state_file and is_warehouse(database_url(self.url))

    def inspect_warehouse(self, capture: str | None, *, read_only: bool = True) -> "WarehouseInspector":
        """Opens the warehouse. DuckDB cannot be open both for reading only and for writing in one process."""
        require_libraries(database_url(self.url))
        from ..destinations.warehouse.inspector import WarehouseInspector
        from ..destinations.warehouse.targets import target_of_url

        target = target_of_url(database_url(self.url), self.schema, read_only=read_only)
        return WarehouseInspector(target, capture)

    @contextmanager
    def tables(self) -> Iterator[list[ExportedTable]]:
        """Gives the stored tables. Those of SQLite and PostgreSQL are all read as of one moment."""
        if self.is_warehouse:
            with closing(self.inspect_warehouse(None)) as inspector:
                yield inspector.exported_tables()
            return
        database = open_database(database_url(self.url), self.schema, create=False)
        with closing(database), database.transaction(read_only=True):
            yield exported_tables(database)

    def read(self, capture: str | None) -> State:
        """The capture's state. From a database it comes without its ledgers."""
        if self.state_file:
            return read_state_file(self.state_file)
        if self.is_warehouse:
            with closing(self.inspect_warehouse(capture)) as inspector:
                return inspector.load_state(with_ledgers=False)
        with self._reading(capture) as (database, name):
            return Bookkeeping(database, name).load(with_ledgers=False)

    def table_statuses(self, capture: str | None) -> dict[ResourceId, TableStatus]:
        """What a database knows of its tables, besides the state."""
        if self.state_file or self.is_warehouse:
            return {}
        with self._reading(capture) as (database, name):
            return load_statuses(database, name) if readable_format(database) == FORMAT else {}

    def dbt_sources(self, capture: str | None) -> str:
        """A `sources.yml` for the capture's tables."""
        from ..destinations.sql.dbt import sources_yaml  # Only this needs the YAML library.

        if self.is_warehouse:
            raise SettingsError(
                "dbt-sources is for SQLite and PostgreSQL. For a warehouse, use dbt's codegen."
            )
        with self._reading(capture) as (database, name):
            return sources_yaml(database, name)

    @contextmanager
    def _reading(self, capture: str | None) -> Iterator[tuple[Database, str]]:
        database = open_database(database_url(self.url), self.schema, capture, create=False)
        with closing(database), database.transaction(read_only=True):
            readable_format(database)
            yield database, choose_capture(database, capture)

    def read_if_any(self, capture: str) -> State:
        """The capture's state, for what its names have meant. It is empty if nothing has been stored."""
        try:
            return self.read(capture)
        except NoDatabase:
            return State(None)
        except ConnectorError as error:
            if self.state_file or self.url:
                raise
            log.warning("Only today's names are known, because the database can't be read. %s", error)
            return State(None)
