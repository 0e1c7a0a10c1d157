"""Checks and reads the arguments of the Python interface."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path, PurePath
from typing import Literal, ParamSpec, TypeVar

import pydantic

from .api.source import Source, load_source
from .errors import ConnectorError, SettingsError, as_connector_error
from .settings.capture import TableOptions
from .settings.validators import as_list

StrPath = str | PurePath
Names = str | Sequence[str]
Budget = int | Literal["auto"] | None
Rate = float | Literal["auto"] | None
P = ParamSpec("P")
T = TypeVar("T")

# Without a handler, Python would print the connector's warnings to stderr.
logging.getLogger(__package__).addHandler(logging.NullHandler())


@contextmanager
def connector_errors() -> Iterator[None]:
    """Turns any other exception into one of the connector's."""
    try:
        yield
    except ConnectorError:
        raise
    except Exception as error:
        raise as_connector_error(error) from error


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Checks the types of a function's arguments, and lets it raise only the connector's errors."""
    checked = pydantic.validate_call(config={"strict": True, "arbitrary_types_allowed": True})(function)

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        with connector_errors():
            try:
                return checked(*arguments, **options)
            except pydantic.ValidationError as error:
                if error.title != function.__name__:
                    raise
                first = error.errors()[0]
                raise SettingsError(
                    f"{function.__name__}(): the argument {first['loc'][0]} is wrong. {first['msg']}."
                ) from None

    return call


def absolute(path: StrPath | None) -> Path | None:
    """The path as it is meant now, since the caller may change its folder during a pass."""
    return None if path is None else Path(path).absolute()


def source_of(
    catalog: StrPath | None,
    capture: str | None,
    token: str | None,
    budget: Budget,
    rate: Rate,
    attachments: StrPath | None,
    *table_options: Names,
) -> Source:
    """The source for these arguments. The last are `table`, `exclude_field` and `include_field`."""
    return load_source(
        absolute(catalog),
        capture,
        token,
        budget=budget,
        rate=rate,
        attachments=None if attachments is None else str(attachments),
        table_options=TableOptions(*map(as_list, table_options)),
    )
