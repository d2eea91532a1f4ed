"""Which pull requests of a repository the arguments select."""

from dataclasses import dataclass

from prcrawl.repo_names import Numbers


@dataclass(frozen=True)
class Selection:
    repo: str
    numbers: Numbers | None = None
    state: str = "all"
    since: str | None = None
    limit: int | None = None

    def has_number(self, number: int) -> bool:
        return self.numbers is None or number in self.numbers

    def matches(self, number: int, state: str | None, created_at: str | None) -> bool:
        """What a page did not say rules nothing out, so an unreadable one is not lost."""
        return (
            self.has_number(number)
            and (state is None or self.state in ("all", state))
            and not self.is_too_old(created_at)
        )

    def is_too_old(self, created_at: str | None) -> bool:
        return bool(self.since and created_at and created_at < self.since)

    @property
    def walks_every_number(self) -> bool:
        return self.numbers is None and not (self.limit or self.since or self.state == "open")
