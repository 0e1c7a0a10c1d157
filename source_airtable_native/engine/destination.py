"""What the engine asks of the place that its commits go to."""

from dataclasses import dataclass
from typing import Protocol

from ..airtable.responses import Json
from ..errors import ConnectorError
from ..settings.resource_id import ResourceId
from .bindings import Binding
from .state.commits import Commit, DocumentForm
from .state.state import State


@dataclass(frozen=True)
class Refusal:
    """Says that none of one binding's commits in a batch were stored, although the others' were."""

    resource_id: ResourceId
    error: ConnectorError | None
    """Why the binding must wait. None if it can start again at once, as after its table was dropped."""
    stored_entry: Json
    """The binding's entry as the destination holds it, with its `ledger`."""


class Destination(Protocol):
    """Stores documents together with the state that says they were sent."""

    form: DocumentForm

    async def open(self) -> State:
        """Takes hold of the destination, and returns the state to go on from."""

    def place(self, binding: Binding) -> Binding | None:
        """The binding, with what the destination knows of its contents. None if it has no use for it."""

    async def write(self, commits: list[Commit], now: float) -> list[Refusal]:
        """Stores commits in order, each whole or not at all. Raises if nothing can be stored now.

        `now` is Airtable's time.
        """

    async def close(self, *, finished: bool, problem: str) -> None:
        """Lets go of the destination, open or not.

        `finished` says that every commit was stored. `problem` is why the run failed, for `status` to show.
        """
