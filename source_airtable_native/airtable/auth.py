"""Where a request's bearer token comes from."""

from dataclasses import dataclass, field
from typing import Protocol

from ..config import TOKENS_PAGE
from .errors import BadToken


class Auth(Protocol):
    async def token(self) -> str: ...

    async def rejected(self, token: str) -> None:
        """Airtable answered 401 to `token`. Returns if `token()` now has another, else raises BadToken."""

    async def keep_fresh(self) -> None:
        """Goes on for as long as there is something to renew."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class PersonalToken:
    value: str = field(repr=False)

    async def token(self) -> str:
        return self.value

    async def rejected(self, token: str) -> None:
        raise BadToken(
            "Airtable rejected the access token (HTTP 401). Check that it was copied whole, "
            f"or create a new one at {TOKENS_PAGE}."
        )

    async def keep_fresh(self) -> None:
        """It does not expire."""

    async def close(self) -> None:
        """There is nothing to finish."""
