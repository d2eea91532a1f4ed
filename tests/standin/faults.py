"""The ways in which the site fails, for a stand-in's `intercept`."""

import random
import threading
from collections import Counter
from dataclasses import replace

from .messages import Reply

RATE_LIMIT_PAGE = "<html><head><title>Rate limit &middot; GitHub</title></head></html>"
UNICORN_PAGE = "<html><head><title>Unicorn! &middot; GitHub</title></head></html>"
# Longer than the DOWNLOAD_TIMEOUT that goes with these faults.
STALL_SECONDS = 30


def _cut_quietly(reply):
    """Only a document shows by itself that its end is missing."""
    if reply.status == 200 and b"</html>" in reply.body:
        return replace(reply, body=reply.body[: len(reply.body) * 2 // 3])
    return Reply(500)


FAULTS = {
    "429": lambda reply: Reply(429, {"Retry-After": "0"}),
    "403 refusal": lambda reply: Reply(403, body=RATE_LIMIT_PAGE),
    "200 refusal": lambda reply: Reply(200, body=RATE_LIMIT_PAGE),
    "500": lambda reply: Reply(500),
    "502": lambda reply: Reply(502, body=UNICORN_PAGE),
    "200 error page": lambda reply: Reply(200, body=UNICORN_PAGE),
    "reset": lambda reply: Reply(reset=True),
    "stall": lambda reply: replace(reply, delay=STALL_SECONDS),
    "cut": lambda reply: replace(reply, cut=len(reply.body) // 2) if reply.body else Reply(503),
    "cut quietly": _cut_quietly,
}


class SeededFaults:
    """Spoils a share of the replies. Which ones depends on the path and the try, not on timing."""

    def __init__(self, share, seed):
        self.share = share
        self.seed = seed
        self.served = Counter()
        self._tries = Counter()
        self._lock = threading.Lock()

    def __call__(self, request, respond):
        with self._lock:
            self._tries[request.path] += 1
            dice = random.Random(f"{self.seed} {request.path} {self._tries[request.path]}")
            name = dice.choice(list(FAULTS)) if dice.random() < self.share else None
            self.served[name] += 1
        return FAULTS[name](respond()) if name else respond()


def first_times(path, *replies):
    """These replies to the first requests for `path`, and then the usual one."""
    pending = list(replies)

    def intercept(request, respond):
        if request.path == path and pending:
            reply = pending.pop(0)
            return reply(respond()) if callable(reply) else reply
        return respond()

    return intercept
