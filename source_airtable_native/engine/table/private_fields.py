"""Tells the user which fields are withheld, and when a captured field becomes private."""

import logging

from ..state.model import Entry
from .projection import Projection

log = logging.getLogger(__name__)


def withheld_notes(projection: Projection) -> list[str]:
    """A sentence for each withheld field, which names the private field behind it."""
    notes = []
    for field, source in projection.withheld:
        note = f'"{field.name}" is withheld, because it can reveal {source}. '
        if field.id in projection.privacy.converted:
            note += "It is no longer computed, so a new copy would not know that: add it to exclude_fields. "
        notes.append(note + "To capture it, list it in keep_derived_fields.")
    return notes


def note_private_fields(entry: Entry, projection: Projection, now: float) -> None:
    """Logs the table's private fields, and notes them in its entry. What is new gets a warning."""
    privacy = projection.privacy
    for (field, _), note in zip(projection.withheld, withheld_notes(projection), strict=True):
        level = logging.INFO if field.id in entry.fields.withheld else logging.WARNING
        log.log(level, "%s: %s", entry.identity.name, note)

    newly_private = {
        **{
            id: (source.name, "hashed")
            for id, source in privacy.hashed.items()
            if id not in entry.fields.hashed
        },
        **{
            id: (source.name, "excluded")
            for id, source in privacy.excluded.items()
            if id not in entry.fields.excluded
        },
        **{
            field.id: (field.name, "withheld")
            for field, _ in projection.withheld
            if field.id not in entry.fields.withheld
        },
    }
    for field in projection.table.fields() if newly_private else ():
        was_sent = field.id in entry.sent.names or field.name in entry.sent.names
        if was_sent and field.id in newly_private and field.id not in entry.fields.purged:
            log.warning(
                '%s: "%s" was captured, and is now %s. Its earlier values stay in history and deleted rows. '
                "To erase them, run `sync --purge-excluded`, or under Flow reset the collection.",
                entry.identity.name,
                *newly_private[field.id],
            )

    entry.fields.purged = []
    entry.fields.excluded = sorted(privacy.excluded)
    entry.fields.withheld = sorted(field.id for field, _ in projection.withheld)
    entry.fields.kept = sorted(
        privacy.derived_for(projection.resource).keys() & {f.id for f in projection.columns.values()}
    )
    entry.fields.hashed = {field_id: entry.fields.hashed.get(field_id, now) for field_id in privacy.hashed}
