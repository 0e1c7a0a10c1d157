"""Reads what a destination has stored, without writing to it or locking it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..destinations.sql.bookkeeping import Bookkeeping, choose_capture
from ..destinations.sql.database import Database, NoDatabase
from ..destinations.sql.destination import SQL_FORM
from ..destinations.sql.export import export_csv
from ..destinations.sql.formats import FORMAT, readable_format
from ..destinations.sql.table_status import TableStatus, load_statuses
from ..destinations.sql.urls import database_url, open_database
from ..destinations.state_file import read_state_file
from ..engine.commits import DocumentForm
from ..engine.state.state import State
from ..errors import ConnectorError
from ..settings.resource_id import ResourceId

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

    def read(self, capture: str | None) -> State:
        """The capture's state. From a database it comes without its ledgers."""
        if self.state_file:
            return read_state_file(self.state_file)
        with self._reading(capture) as (database, name):
            return Bookkeeping(database, name).load(with_ledgers=False)

    def table_statuses(self, capture: str | None) -> dict[ResourceId, TableStatus]:
        """What a database knows of its tables, besides the state."""
        if self.state_file:
            return {}
        with self._reading(capture) as (database, name):
            return load_statuses(database, name) if readable_format(database) == FORMAT else {}

    def dbt_sources(self, capture: str | None) -> str:
        """A `sources.yml` for the capture's tables."""
        from ..destinations.sql.dbt import sources_yaml  # Only this needs the YAML library.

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


def export_tables(folder: Path, store: Store, *, raw: bool = False) -> dict[Path, int]:
    """Writes a database's tables as CSV files, and returns the number of rows in each."""
    with closing(open_database(database_url(store.url), store.schema, create=False)) as database:
        return export_csv(database, folder, raw=raw)
