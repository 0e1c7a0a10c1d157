"""Where a request's bearer token comes from."""

from dataclasses import dataclass, field
from typing import Protocol

from ..settings.models import TOKENS_PAGE
from .errors import BadToken


class Auth(Protocol):
    """Gives each call its bearer token."""

    async def token(self) -> str:
        """The token for the next call."""

    async def rejected(self, token: str) -> None:
        """Handles a 401 to `token`. Returns if `token()` now has another, and otherwise raises BadToken."""

    async def keep_fresh(self) -> None:
        """Renews the token before it expires, until cancelled. Returns at once if it is never renewed."""

    async def close(self) -> None:
        """Finishes a renewal that is under way."""


@dataclass(frozen=True)
class PersonalToken:
    """The `Auth` of a personal access token, which does not expire."""

    value: str = field(repr=False)

    async def token(self) -> str:
        return self.value

    async def rejected(self, token: str) -> None:
        raise BadToken(
            "Airtable rejected the access token (HTTP 401). Check that it was copied whole, "
            f"or create a new one at {TOKENS_PAGE}."
        )

    async def keep_fresh(self) -> None:
        """There is nothing to renew."""

    async def close(self) -> None:
        """There is nothing to finish."""
