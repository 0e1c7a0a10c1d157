"""Reads what a destination has stored, without writing to it or locking it."""

import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..destinations.sql.bookkeeping import Bookkeeping, capture_names, check_format
from ..destinations.sql.database import NoDatabase
from ..destinations.sql.destination import SQL_FORM
from ..destinations.sql.export import export_csv
from ..destinations.sql.urls import database_url, open_database
from ..destinations.state_file import read_state_file
from ..engine.commits import DocumentForm
from ..engine.state.state import State
from ..errors import ConnectorError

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
        database = open_database(database_url(self.url), self.schema, capture, create=False)
        with closing(database), database.transaction(read_only=True):
            check_format(database)
            names = capture_names(database)
            if capture is None and len(names) == 1:
                capture = names[0]
            if capture not in names:
                raise NoDatabase(f"Choose a capture of {database.label} with --capture: {', '.join(names)}.")
            return Bookkeeping(database, capture).load(with_ledgers=False)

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
