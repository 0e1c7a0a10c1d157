"""Prepares a binding's entry as the binding starts, and marks it when the binding leaves the capture."""

import logging
from collections.abc import Collection

from ...settings.resource_id import ResourceId
from ..bindings import Binding
from .commits import Commit, Outbox
from .ledger import IN_DOUBT, Ledger, empty_ledger
from .model import Entry, FieldMemory, Identity
from .state import State

log = logging.getLogger(__name__)


def open_ledger(binding: Binding, state: State, outbox: Outbox, limit: int | None) -> Ledger:
    """The binding's ledger, brought in line with what the binding says of its destination."""
    if binding.id not in state.entries:
        _create_entry(binding, state, outbox)
    entry = state.entries[binding.id]
    if entry.identity.generation != binding.generation:
        for change in empty_ledger(state, binding.id):
            outbox.put(Commit(change))
        entry = Entry(_identity_of(binding), entry.fields)
        state.entries[binding.id] = entry

    ledger = Ledger(binding, state, outbox, limit)
    if entry.identity.backfill != binding.backfill and (entry.digests or not entry.is_whole):
        ledger.resend()
    entry.identity = _identity_of(binding)
    outbox.put(Commit(state.take_change(binding.id)))
    return ledger


def _create_entry(binding: Binding, state: State, outbox: Outbox) -> None:
    entry = Entry(_identity_of(binding), FieldMemory(pins=state.common.other_pins.get(str(binding.id), {})))
    state.entries[binding.id] = entry
    if not binding.predecessor:
        return
    # The destination still holds the deleted table's records, which the first scan will find gone.
    previous = state.entries[binding.predecessor]
    entry.identity.generation = previous.identity.generation
    entry.fields.pins = dict(previous.fields.pins)
    entry.sent = previous.sent.model_copy()
    entry.digests.update(dict.fromkeys(previous.digests, IN_DOUBT))
    state.size += len(entry.digests)
    outbox.put(Commit(state.take_change(binding.id, dict(entry.digests)), binding))
    previous.identity = Identity()
    for change in (*empty_ledger(state, binding.predecessor), state.take_change(binding.predecessor)):
        outbox.put(Commit(change))


def _identity_of(binding: Binding) -> Identity:
    return Identity(
        name=binding.name,
        number=binding.number,
        discovered=binding.discovered,
        target=binding.target,
        generation=binding.generation,
        backfill=binding.backfill,
    )


def mark_departed(state: State, running: Collection[ResourceId], outbox: Outbox) -> None:
    """Marks the entries of bindings that no longer run. Their ledgers stay, since they may come back."""
    for resource_id, entry in state.entries.items():
        if resource_id not in running and entry.identity.number is not None:
            log.warning("%s is no longer captured. What was captured is kept.", entry.identity.name)
            entry.identity.number = None
            outbox.put(Commit(state.take_change(resource_id)))
