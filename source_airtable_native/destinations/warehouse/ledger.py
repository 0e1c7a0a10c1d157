"""The ledger in a warehouse: each row's `_digest` holds its record's digest, so the two cannot disagree."""

from collections.abc import Iterable

from ...engine.state.created_time import created_time_of, with_created_time
from ...engine.state.ledger import IN_DOUBT
from ..tabular.shape import Values
from .table import DIGEST_SLOT


def digest_cell(row_id: str, key: str, digest: str, load_number: int) -> str:
    """The digest, the number of the table's load, and the ledger key if that is not the row's id."""
    return f"{digest} {load_number}" if key == row_id else f"{digest} {load_number} {key}"


def read_ledger(rows: Iterable[Values], complete_loads: int | None) -> dict[str, str]:
    """The ledger that rows hold. A row without a digest is soft-deleted, or is someone else's.

    The state knows nothing of a load after the `complete_loads`, not even which lookups it has made stale.
    So the records of such a load count as changed when they are next read.
    """
    ledger = {}
    for row in rows:
        digest, _, rest = row.get(DIGEST_SLOT, "").partition(" ")
        number, _, key = rest.partition(" ")
        if number.isdecimal():
            is_in_doubt = complete_loads is not None and int(number) > complete_loads
            if not (key or created_time_of(digest)):  # An earlier release has written the row.
                digest = with_created_time(digest, row.get("created_time", ""))
            ledger[key or row["id"]] = IN_DOUBT if is_in_doubt else digest
    return ledger
