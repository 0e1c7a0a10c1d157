"""Tells the user which fields are withheld, and when a captured field becomes private."""

import logging

from .shape import Shape
from .state import Entry

log = logging.getLogger(__name__)


def withheld_notes(shape: Shape) -> list[str]:
    """A sentence for each withheld field, which names the private field behind it."""
    notes = []
    for field, source in shape.withheld:
        note = f'"{field.name}" is withheld, because it can reveal {source}. '
        if field.id in shape.privacy.converted:
            note += "It is no longer computed, so a new copy would not know that: add it to exclude_fields. "
        notes.append(note + "To capture it, list it in keep_derived_fields.")
    return notes


def note_private_fields(entry: Entry, shape: Shape, now: float) -> None:
    """Logs the table's private fields, and notes them in its entry. What is new gets a warning."""
    privacy = shape.privacy
    for (field, _), note in zip(shape.withheld, withheld_notes(shape), strict=True):
        level = logging.INFO if field.id in entry.withheld else logging.WARNING
        log.log(level, "%s: %s", entry.name, note)

    newly_private = {
        **{id: (source.name, "hashed") for id, source in privacy.hashed.items() if id not in entry.hashed},
        **{
            id: (source.name, "excluded")
            for id, source in privacy.excluded.items()
            if id not in entry.excluded
        },
        **{
            field.id: (field.name, "withheld")
            for field, _ in shape.withheld
            if field.id not in entry.withheld
        },
    }
    for field in shape.table.fields() if newly_private else ():
        was_sent = field.id in entry.sent_names or field.name in entry.sent_names
        if was_sent and field.id in newly_private and field.id not in entry.purged:
            log.warning(
                '%s: "%s" was captured, and is now %s. Its earlier values stay in history and deleted rows. '
                "To erase them, run `sync --purge-excluded`, or under Flow reset the collection.",
                entry.name,
                *newly_private[field.id],
            )

    entry.purged = []
    entry.excluded = sorted(privacy.excluded)
    entry.withheld = sorted(field.id for field, _ in shape.withheld)
    entry.kept = sorted(privacy.derived_for(shape.resource).keys() & {f.id for f in shape.columns().values()})
    entry.hashed = {field_id: entry.hashed.get(field_id, now) for field_id in privacy.hashed}
