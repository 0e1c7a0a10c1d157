"""What can go wrong with a database of any kind."""

from ..errors import ConnectorError, DestinationError, SettingsError
from ..safe_text import without_secrets


class NoDatabase(SettingsError):
    """The database does not exist, or `sync` has not written to it."""


class DatabaseUnavailable(DestinationError):
    """The connection is lost, or the database takes no writes for now."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = without_secrets(cause)


class DatabaseReplaced(DestinationError):
    """The database no longer holds what this run stored, so the run must begin again from what it holds."""


class RowsRefused(ConnectorError):
    """The database rejects one binding's tables or rows, and would take those of others."""


class TableBusy(RowsRefused):
    """Someone else holds a lock on one binding's tables."""

    temporary = True
