"""What can go wrong at Airtable, grouped by what the caller does about it."""

from typing import Any

from ..errors import ConnectorError


class BadToken(ConnectorError):
    """Airtable no longer accepts the credentials, so nothing can go on."""


class ReadError(ConnectorError):
    """One read failed. Its binding waits, and the others go on."""

    retry_after: float | None = None
    """Seconds to wait, where the binding's own interval would be too soon."""


class Unavailable(ReadError):
    """Airtable did not answer properly, even after retries."""

    temporary = True


class MonthlyCap(Unavailable):
    """The workspace has no calls left this month."""

    retry_after = 3600.0

    def __init__(self) -> None:
        super().__init__(
            "The workspace has used up its plan's monthly cap on API calls. Reading goes on when the cap "
            "resets on the 1st (UTC), or when the plan is upgraded."
        )


class BudgetSpent(Unavailable):
    """The budget allows no further call for now."""


class Refused(ReadError):
    """Airtable understood the request and said no. `kind` is its name for the reason."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class NoAccess(Refused):
    """403 or 404. Airtable gives one answer for what is forbidden and what does not exist."""


class Rejected(Refused):
    """Airtable objects to the request itself."""


def kind_and_message(body: dict[str, Any]) -> tuple[str, str]:
    """An error's type and message, from any of the three shapes that Airtable's error bodies have."""
    match body:
        case {"errors": [{"error": str(kind), **rest}, *_]} | {"error": {"type": str(kind), **rest}}:
            return kind, str(rest.get("message", ""))
        case {"error": str(kind)}:
            return kind, ""
    return "", ""
