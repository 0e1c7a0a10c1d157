"""The options that shape a copy's tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The options that shape the tables. Once given, they are remembered."""

    schema: str | None = None
    soft_deletes: bool = False
    history: bool = False
    child_tables: bool = False
