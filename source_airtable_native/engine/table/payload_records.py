"""Turns a payload's version of a record into the REST form, and compares that with a real read.

Nothing here does any I/O, or knows which kinds of cell are trusted.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import orjson

from ...airtable.payload_cells import shape_of, to_rest
from ...airtable.responses import Json
from ...airtable.schema import Field
from ..feed.trust import Kind
from ..feed.versions import Version
from .documents import without_urls

LISTED = "listed in unchanged"
"""The shape that stands for the belief that `unchanged` leaves out only empty cells."""

OTHER_TABLES = Kind("any", "recomputed by an edit in another table")
"""Stands for the belief that payloads name the lookups, rollups and counts which follow an edit elsewhere."""

_EMPTIED = "emptied"
_NOT_IN_NEW = "left out of a new record"


@dataclass(frozen=True, slots=True)
class Cell:
    """One field of a version."""

    field: Field
    value: Any
    """As the REST API would give it, or None."""
    shapes: tuple[str, ...]
    """What must be trusted for that value to be believed."""
    is_unchanged: bool = False
    """Whether it stood in `unchanged`."""
    is_left_out: bool = False


@dataclass(frozen=True)
class Verdict:
    """The kinds that have agreed with a read in one record, and those that have not."""

    agreed: set[Kind]
    disagreed: set[Kind]


def type_label(field: Field) -> str:
    """The field's type, with that of its result."""
    return f"{field.type} of {field.result_type}" if field.result_type else field.type


def cells_of(version: Version, fields: Iterable[Field], known_empty: Collection[str]) -> list[Cell]:
    """The version's cell for each field. `known_empty` has the ids of the fields that no record fills."""
    return [_cell(version, field, field.id in known_empty) for field in fields]


def kinds_of(cell: Cell) -> list[Kind]:
    """The kinds that must be trusted for a cell to be taken."""
    return [Kind(type_label(cell.field), shape) for shape in cell.shapes]


def judge(cells: list[Cell], read: Json, clock_fields: Collection[str]) -> Verdict:
    """Compares a version's cells with those of a read. A cell that follows the clock may differ."""
    verdict = Verdict(set(), set())
    for cell in cells:
        kinds = set(kinds_of(cell))
        listed = Kind(type_label(cell.field), LISTED)
        if _content(cell.value) == _content(read.get(cell.field.id)):
            verdict.agreed.update(kinds - {listed})
            if cell.is_unchanged and cell.value is not None:
                verdict.agreed.add(listed)
        elif cell.field.id not in clock_fields:
            verdict.disagreed.update(kinds | {listed} if cell.is_left_out else kinds)
    verdict.agreed.difference_update(verdict.disagreed)
    return verdict


def _cell(version: Version, field: Field, is_known_empty: bool) -> Cell:
    # An error may stand in a payload as nothing at all, so an emptied computed cell is a kind of its own.
    emptied = (_EMPTIED,) if field.computed and field.id in version.changed_ids else ()
    source = version.current if field.id in version.current else version.unchanged
    if field.id not in source:
        unlisted = () if is_known_empty else (LISTED,)
        not_in_new = (_NOT_IN_NEW,) if version.is_creation and field.computed else ()
        return Cell(field, None, emptied + unlisted + not_in_new, is_left_out=True)
    value = to_rest(field, source[field.id])
    shape = shape_of(source[field.id], field.computed)
    return Cell(field, value, (shape, *emptied) if value is None else (shape,), source is version.unchanged)


def _content(value: Any) -> bytes:
    """What the ledger would hash. Unlike Python's equality, it tells 1 from 1.0 and from true."""
    if isinstance(value, list):  # An attachment that has been read says where its file is copied to.
        value = [item | {"location": None} if isinstance(item, dict) else item for item in value]
    return orjson.dumps(without_urls(value), option=orjson.OPT_SORT_KEYS)
