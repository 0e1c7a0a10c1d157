"""Reads the records that were modified within some time."""

import logging

from ...airtable import formulas
from ...airtable.api import READ_LAG
from ...settings.durations import HOUR
from ..state.ledger import Ledger, Tally
from .fetch import fetch, scan_beats_fetch
from .intake import Intake

log = logging.getLogger(__name__)

_SECOND_PASS = HOUR
"""Airtable promises no consistency, so each window is read once more this much later."""

WHOLE_POLLS = 3
"""So many polls in a row that return the whole table cannot come from one bulk edit and its second pass."""

WHOLE_POLLS_NOTICE = (
    "Airtable returns the whole table for each poll, as if it ignored the filter on the modified time. The "
    "budget counts those calls, and slows the polls. The change feed would avoid them."
)


class TooManyChanges(Exception):
    """A poll has given up, because a scan is cheaper."""


async def poll(intake: Intake, cursor: float, now: float) -> None:
    """Reads what was modified since the cursor, and in the same request the window of an hour before."""
    modified = formulas.modified_time(intake.projection.cursor_field.id)
    second_pass = formulas.all_of(
        formulas.after(modified, cursor - _SECOND_PASS - 1),
        formulas.before(modified, now - _SECOND_PASS + 1),
    )
    await _read_modified(intake, formulas.any_of(formulas.after(modified, cursor - READ_LAG), second_pass))


async def look_back(intake: Intake, cursor: float) -> None:
    """Reads what was modified just before the cursor."""
    modified = formulas.modified_time(intake.projection.cursor_field.id)
    window = formulas.all_of(
        formulas.after(modified, cursor - READ_LAG), formulas.before(modified, cursor + 2)
    )
    await _read_modified(intake, window)


def note_poll_size(ledger: Ledger, before: Tally) -> None:
    """Warns when polls keep returning the whole table. `before` is the tally before the last."""
    reading = ledger.entry.reading
    read = ledger.tally.read - before.read
    changed = ledger.tally.sent - before.sent
    is_whole = read > formulas.PAGE_SIZE and read >= 0.9 * len(ledger.digests) and changed < read / 2
    reading.whole_polls = min(reading.whole_polls + 1, WHOLE_POLLS + 1) if is_whole else 0
    if reading.whole_polls == WHOLE_POLLS:
        log.warning("%s: %s", ledger.binding.name, WHOLE_POLLS_NOTICE)


async def _read_modified(intake: Intake, condition: str) -> None:
    if not intake.projection.resource.filtered:
        await intake.read(intake.query.where(condition))
        return
    # Within the filter, a poll could not see the records that have left it.
    query = intake.projection.ids_only(intake.query.unfiltered()).where(condition)
    record_ids: list[str] = []
    async with intake.connection.api.walk(query) as pages:
        async for page in pages:
            record_ids += [record["id"] for record in page.records]
            if scan_beats_fetch(intake.ledger, record_ids):
                raise TooManyChanges
    await intake.delete(await fetch(intake, record_ids))
