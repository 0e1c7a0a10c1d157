"""The errors that the connector raises. Each message names the thing, the cause and the next step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from .safe_text import and_more, without_secrets

log = logging.getLogger(__name__)


class ConnectorError(Exception):
    """The base of every error that the connector raises. Its message holds no secret."""

    temporary = False
    """Whether the cause should pass by itself, so that trying again later is enough."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))

    def __reduce__(self) -> tuple[object, ...]:
        """Lets the error pass between processes, whatever arguments its class takes."""
        return _restored, (type(self), self.args), self.__dict__


def _restored(kind: type[ConnectorError], arguments: tuple[object, ...]) -> ConnectorError:
    return kind.__new__(kind, *arguments)


class SettingsError(ConnectorError):
    """Input that only the user can fix. `problems` holds one message for each thing that is wrong."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(map(without_secrets, problems)))
        super().__init__("\n".join(self.problems))


class DestinationError(ConnectorError):
    """The destination cannot be written now. What it already holds is intact."""

    temporary = True


class UnexpectedError(ConnectorError):
    """An exception that the connector has no better words for."""


def as_connector_error(error: Exception) -> ConnectorError:
    """The error itself if it is one of ours, and otherwise one that describes it."""
    if isinstance(error, ConnectorError):
        return error
    if isinstance(error, BrokenPipeError):
        return UnexpectedError("Stopped, because the reader of the output has gone.")
    if isinstance(error, OSError):
        path = error.filename or "a file"
        return UnexpectedError(f"Can't use {path}: {error.strerror}. Fix that, and run it again.")
    log.debug("The fault's traceback.", exc_info=error)
    return UnexpectedError(
        f"There is a fault in the connector ({type(error).__name__}: {error}). Please report it; "
        "LOG_LEVEL=debug shows where."
    )


@dataclass(frozen=True)
class Failure:
    """Why a binding is not up to date."""

    id: str | None
    """The binding's resource id, or None for the search for new tables and the copying of files."""
    name: str
    error: ConnectorError


class TablesFailed(ConnectorError):
    """Some bindings could not be brought up to date in a single pass. The others were."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        # A failure that needs the user outranks one that passes by itself.
        gravest = min(failures, key=lambda failure: failure.error.temporary)
        super().__init__(f"{and_more([gravest.name], len(failures))} failed. {gravest.error}")
        self.failures = failures
        self.temporary = gravest.error.temporary


def missing_extra(feature: str, extra: str) -> SettingsError:
    """The error for a feature whose libraries are not installed."""
    return SettingsError(
        f'{feature} needs the `{extra}` extra. Add it with: pip install "source-airtable-native[{extra}]"'
    )
