"""Works out when a host may get the next request, after a refusal or under a Crawl-delay."""

from dataclasses import dataclass
from math import inf
from weakref import WeakKeyDictionary

from scrapy.crawler import Crawler

# In seconds: the longest pause if the site names none, and the most to add between requests.
_LONGEST_GUESS = 900.0
_SLOWEST = 30.0
# Doubling a delay of 0 would do nothing, so repeated refusals add at least this.
_LEAST_SLOWDOWN = 0.05
# A refusal doubles the slowdown, and this many good responses halve it. So the slowdown builds up
# only if refusals come more often than this, and a lone one costs about 11 requests' time.
_HALF_LIFE = 8


@dataclass
class Throttle:
    """One host's pause and its slower pace afterwards. Times are on a monotonic clock."""

    delay: float
    first_wait: float
    patience: float

    paused_until = 0.0
    has_given_up = False
    _refused_at = -inf
    _blocked_since = 0.0
    _refusals = 0
    _slowdown = 0.0
    _successes = _HALF_LIFE
    _crawl_delay = 0.0
    _last_sent = -inf

    def keep_apart(self, seconds: float) -> None:
        """Leave at least this long between requests from now on, as robots.txt asks."""
        self._crawl_delay = max(self._crawl_delay, seconds)
        self.delay = max(self.delay, seconds)

    def wait_left(self, now: float) -> float:
        # At the usual pace it is Scrapy's downloader that spaces the requests.
        spacing = self._crawl_delay
        if self._slowdown:
            spacing = self.delay + self._slowdown
        return max(self.paused_until, self._last_sent + spacing) - now

    def sent(self, now: float) -> None:
        self._last_sent = max(self._last_sent, now)

    def refused(self, now: float, sent_at: float, retry_after: float | None) -> float:
        """Pause the host, and return the seconds that this adds to the pause."""
        if sent_at > self._refused_at:
            if not self._refusals:
                self._blocked_since = now
            self._refusals += 1
            self._refused_at = now
            least = _LEAST_SLOWDOWN if self._successes < _HALF_LIFE else 0.0
            self._slowdown = min(max(2 * self._slowdown, self.delay, least), _SLOWEST)
            self._successes = 0
        elif retry_after is None:
            # The request was sent before the pause began, so its refusal adds nothing.
            return 0.0
        wait = min(self.first_wait * 2 ** min(self._refusals - 1, 20), _LONGEST_GUESS)
        if retry_after is not None:
            wait = max(retry_after, min(wait, 1.0))
        blocked_for = now - self._blocked_since if self._refusals else 0
        if blocked_for + wait > self.patience:
            self.has_given_up = True
            return 0.0
        added = max(0.0, now + wait - max(now, self.paused_until))
        self.paused_until = max(self.paused_until, now + wait)
        return added

    def succeeded(self, sent_at: float) -> None:
        """Note a response that was no refusal, which brings the pace back a little."""
        if sent_at > self._refused_at:
            self._refusals = 0
            self._successes += 1
            self._slowdown *= 0.5 ** (1 / _HALF_LIFE)
            if self._slowdown < _LEAST_SLOWDOWN / 50:
                self._slowdown = 0.0


_throttles: WeakKeyDictionary[Crawler, dict[str, Throttle]] = WeakKeyDictionary()


def throttle_of(crawler: Crawler, host: str) -> Throttle:
    """Return the one throttle that all components of a crawler share for this host."""
    by_host = _throttles.setdefault(crawler, {})
    if host not in by_host:
        names = ("DOWNLOAD_DELAY", "PRCRAWL_BLOCK_WAIT", "PRCRAWL_BLOCK_PATIENCE")
        by_host[host] = Throttle(*map(crawler.settings.getfloat, names))
    return by_host[host]
