"""Made-up values that are the same on every run."""

import hashlib

EPOCH = "2024-01-01T00:00:00Z"


def fake_sha(*seed):
    return hashlib.sha1(repr(seed).encode()).hexdigest()


def fake_id(*seed):
    return int(fake_sha(*seed)[:8], 16)
