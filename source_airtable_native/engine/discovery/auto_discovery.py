"""Finds the tables that a running capture should add, and those that it should let go."""

import itertools
from dataclasses import replace
from hashlib import blake2b

import orjson

from ...airtable.errors import BadToken, BudgetSpent, ReadError
from ...airtable.meter import Attempt
from ...errors import ConnectorError, as_connector_error
from ..bindings import Binding
from ..connection import Connection
from ..state.state import State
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

    @property
    def searched_at(self) -> float | None:
        """When discovery last ran, or None if it has not with these settings."""
        progress = self._state.common.discovery
        return progress.searched_at if progress.settings == self._settings_hash() else None

    async def known(self) -> list[Binding]:
        """The unlisted bindings that the last discovery found. It makes no call."""
        return await unlisted_bindings(self._connection, self._choice, self._state, [])

    async def find(self, since: float) -> tuple[list[Binding], ConnectorError | None]:
        """The unlisted bindings that should run now, and why some may be missing."""
        failures: dict[str, ReadError] = {}
        error: ConnectorError | None
        common = self._state.common
        progress = common.discovery
        is_first = progress.searched_at is None
        is_automatic = self._connection.endpoint.advanced.monthly_call_budget is None
        with self._connection.meter.charging(
            Attempt(is_first, is_exempt=is_first and is_automatic)
        ) as attempt:
            try:
                found = await discover(self._connection, common.pins, common.tables, since, failures)
                error = next(iter(failures.values()), None)
            except BadToken:
                raise
            except Exception as failure:
                found = []
                error = as_connector_error(failure)
            bindings = await unlisted_bindings(self._connection, self._choice, self._state, found)
        if isinstance(error, BudgetSpent) and not is_first:
            error = None  # It is only deferred.
        progress.problem = str(error or "")
        if not (error and is_first):
            progress.searched_at = self._connection.clock()
            progress.search_cost = attempt.calls.total()
            progress.settings = self._settings_hash()
        return bindings, error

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
