"""When the host may be asked again, after it has refused."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_LONGEST_GUESS = 900.0
_SLOWEST = 30.0
# So that an unpaced crawl slows down too.
_LEAST_SPACING = 0.05


def seconds_until(retry_after: str | None) -> float | None:
    """A Retry-After header holds seconds or a date."""
    text = (retry_after or "").strip()
    if text.isascii() and text.isdigit():
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return None
    return max(
        0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    )


class Throttle:
    """Times are on the caller's monotonic clock."""

    def __init__(self, delay: float, first_wait: float, patience: float) -> None:
        self._delay = delay
        self._first_wait = first_wait
        self.patience = patience
        self.paused_until = 0.0
        self.has_given_up = False
        self._refused_at = float("-inf")
        self._blocked_since: float | None = None
        self._refusals = 0
        self._slowdown = 0.0
        self._recovery = 1.0
        self._last_sent = float("-inf")

    def wait_left(self, now: float) -> float:
        spaced = self._last_sent + self._delay + self._slowdown if self._slowdown else 0.0
        return max(self.paused_until, spaced) - now

    def sent(self, now: float) -> None:
        self._last_sent = now

    def refused(self, now: float, sent_at: float, asked_wait: float | None) -> float:
        """Pause the host, and return the seconds that this adds to the pause."""
        if sent_at > self._refused_at:
            self._refusals += 1
            self._refused_at = now
            self._blocked_since = now if self._blocked_since is None else self._blocked_since
            self._slowdown = min(max(2 * self._slowdown, self._delay, _LEAST_SPACING), _SLOWEST)
        elif asked_wait is None:
            # It was under way when the pause began, so it is no news.
            return 0.0
        guess = min(self._first_wait * 2 ** min(self._refusals - 1, 20), _LONGEST_GUESS)
        wait = guess if asked_wait is None else max(asked_wait, min(guess, 1.0))
        if (
            now + wait - (now if self._blocked_since is None else self._blocked_since)
            > self.patience
        ):
            self.has_given_up = True
            return 0.0
        # The longer the site made us wait, the more answers it takes to regain the pace.
        self._recovery = 0.5 ** (1 / max(10.0, 5 * wait))
        added = max(0.0, now + wait - max(now, self.paused_until))
        self.paused_until = max(self.paused_until, now + wait)
        return added

    def answered(self, sent_at: float) -> None:
        if sent_at > self._refused_at:
            self._refusals, self._blocked_since = 0, None
            self._slowdown *= self._recovery
            if self._slowdown < _LEAST_SPACING / 5:
                self._slowdown = 0.0
