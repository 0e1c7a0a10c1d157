"""The ledger in a warehouse: each row's `_digest` holds its record's digest, so the two cannot disagree."""

from collections.abc import Iterable

from ...engine.state.created_time import lacks_created_time, with_created_time
from ...engine.state.ledger import IN_DOUBT
from ..tabular.shape import Values
from ..tabular.values import stored_value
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
            ledger[key or row["id"]] = IN_DOUBT if is_in_doubt else digest
    return ledger


def add_created_times(ledger: dict[str, str], rows: Iterable[Values]) -> None:
    """Adds the rows' created times to the values that an earlier release has stored without."""
    for row in rows:
        if lacks_created_time(value := ledger.get(row["id"], "")):
            ledger[row["id"]] = with_created_time(
                value, stored_value(row.get("created_time", ""), "datetime")
            )
