"""What a running capture is doing, for the progress display and for the metrics."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How far a sync has come."""

    records: int
    expected: int | None
    """An estimate of how many records it will read in all."""
    seconds: float

    @property
    def rate(self) -> float:
        """Its records a second so far."""
        return self.records / self.seconds if self.seconds > 0 else 0

    @property
    def seconds_left(self) -> float | None:
        """None while there is no estimate, or when that has turned out too low."""
        if not self.rate or not self.expected or self.expected < self.records:
            return None
        return (self.expected - self.records) / self.rate


@dataclass(frozen=True)
class BindingProgress:
    """One binding. The counts are of this run."""

    id: str
    name: str
    reading: Reading | None
    last_success: float | None
    changes: int
    failures: int
    is_failing: bool


@dataclass(frozen=True)
class Progress:
    """The whole capture at one moment."""

    bindings: list[BindingProgress]
    calls: int
    budget_left: int | None
    """None if there is no limit."""
    pending_files: int
    pings: int
