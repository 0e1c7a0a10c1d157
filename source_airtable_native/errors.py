"""The errors that end a run for a reason other than Airtable. Each names its cause and the next step."""

from .safe_text import without_secrets


class SettingsError(Exception):
    """Input that only the user can mend."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(map(without_secrets, problems)))
        super().__init__("\n".join(self.problems))


class DestinationError(Exception):
    """The place that takes the commits cannot do so now. What it holds is whole."""
