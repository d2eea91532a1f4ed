"""How far the present phase of a crawl has come."""

from dataclasses import dataclass, field
from time import monotonic


@dataclass
class Progress:
    phase: str = "Starting"
    total: int | None = None
    done: int = 0
    _fetched: int = 0
    _began: float = field(default_factory=monotonic)

    def begin(self, phase: str, total: int | None) -> None:
        self.phase, self.total, self.done = phase, total, 0
        self._fetched, self._began = 0, monotonic()

    def advance(self) -> None:
        self.done += 1
        self._fetched += 1

    def seconds_left(self) -> float | None:
        """Estimate from the pages that were fetched, since stored ones take no time."""
        if not self.total or not self._fetched:
            return None
        return max(0, self.total - self.done) * (monotonic() - self._began) / self._fetched
