"""Decides which kinds of cell may be taken from payloads: those that have agreed with real fetches."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

_AGREEMENTS = 3
_AGREEMENTS_AFTER_A_FAULT = 100
_MOST_SHAPES = 50  # of one field type. Objects with ever new keys must not fill the state.


class Kind(NamedTuple):
    """Cells that are assumed to stand in payloads alike."""

    field_type: str
    """With the result's type, such as `formula of number`."""
    shape: str


class Trust:
    """Counts the agreements that each kind still owes, for a whole capture."""

    def __init__(self, owed: dict[str, dict[str, int]]) -> None:
        """`owed` is the stored form, which it changes in place."""
        self._owed = owed

    def trusts(self, kind: Kind) -> bool:
        """Whether cells of this kind may be taken from payloads."""
        return not self._owed_by(kind)

    def has_failed(self, kind: Kind) -> bool:
        """Whether the kind has differed from a fetch, and has not yet made up for that."""
        return self._owed_by(kind) > _AGREEMENTS

    def note_agreement(self, kinds: Iterable[Kind]) -> None:
        """Notes that these kinds have agreed with a fetch, in one record."""
        for kind in kinds:
            self._set(kind, max(0, self._owed_by(kind) - 1))

    def note_disagreement(self, kinds: Iterable[Kind]) -> None:
        """Withdraws the trust in these kinds."""
        for kind in kinds:
            self._set(kind, _AGREEMENTS_AFTER_A_FAULT)

    def start_over(self, field_types: Collection[str]) -> None:
        """Has every kind of these field types earn its trust again."""
        for field_type in self._owed.keys() & field_types:
            shapes = self._owed[field_type]
            shapes.update({shape: max(owed, _AGREEMENTS) for shape, owed in shapes.items()})

    def _owed_by(self, kind: Kind) -> int:
        return self._owed.get(kind.field_type, {}).get(kind.shape, _AGREEMENTS)

    def _set(self, kind: Kind, owed: int) -> None:
        shapes = self._owed.setdefault(kind.field_type, {})
        if kind.shape in shapes or len(shapes) < _MOST_SHAPES:
            shapes[kind.shape] = owed
