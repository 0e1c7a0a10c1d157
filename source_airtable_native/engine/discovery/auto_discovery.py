"""Finds the tables that a running capture should add, and those that it should let go."""

import itertools
from dataclasses import replace
from hashlib import blake2b

import orjson

from ...airtable.errors import BadToken, ReadError
from ...errors import ConnectorError, as_connector_error
from ..bindings import Binding
from ..connection import Connection
from ..state.common import DiscoveryProgress
from ..state.state import State
from ..turn import Turn
from .choice import BindingChoice, unlisted_bindings
from .resources import discover


class AutoDiscovery:
    """Repeats discovery, and numbers the bindings that it adds."""

    def __init__(self, connection: Connection, choice: BindingChoice, state: State) -> None:
        self._connection = connection
        self._choice = choice
        self._state = state
        self._used_numbers = {binding.number for binding in choice.listed}
        stored_numbers = (entry.identity.number or 0 for entry in state.entries.values())
        self._new_numbers = itertools.count(max([-1, *self._used_numbers, *stored_numbers]) + 1)

    def progress(self) -> DiscoveryProgress:
        """The stored progress of the searches. It begins anew when their settings have changed."""
        common = self._state.common
        if common.discovery.settings != self._settings_hash():
            common.discovery = DiscoveryProgress(settings=self._settings_hash())
        return common.discovery

    async def known(self) -> list[Binding]:
        """The unlisted bindings that the last discovery found. It makes no call."""
        return await unlisted_bindings(self._connection, self._choice, self._state, [])

    async def find(self, turn: Turn) -> tuple[list[Binding], ConnectorError | None]:
        """The unlisted bindings that should run now, and why some may be missing."""
        failures: dict[str, ReadError] = {}
        error: ConnectorError | None
        common = self._state.common
        try:
            found = await discover(self._connection, common.pins, common.tables, turn.since, failures)
            error = next(iter(failures.values()), None)
        except BadToken:
            raise
        except Exception as failure:
            found = []
            error = as_connector_error(failure)
        return await unlisted_bindings(self._connection, self._choice, self._state, found), error

    def _settings_hash(self) -> str:
        endpoint = self._connection.endpoint
        listed = sorted(str(resource_id) for resource_id, _ in self._choice.resources)
        settings = orjson.dumps(
            [endpoint.bases, endpoint.advanced.discover_comments, listed, self._state.common.tables]
        )
        return blake2b(settings, digest_size=4).hexdigest()

    def numbered(self, binding: Binding) -> Binding:
        """The binding with the number that it had before, if that is still free, or else with a new one."""
        entry = self._state.entries.get(binding.id)
        number = entry.identity.number if entry else None
        if number is None or number in self._used_numbers:
            number = next(self._new_numbers)
        self._used_numbers.add(number)
        return replace(binding, number=number)
