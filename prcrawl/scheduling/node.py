"""One Scrapyd node, through its JSON API. Importing this needs the `scrapyd` extra."""

import socket
from collections.abc import Iterator, Sequence
from configparser import ConfigParser
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from prcrawl.errors import PrcrawlError
from prcrawl.scheduling.tasks import Address
from prcrawl.scheduling.verdict import Verdict, read_verdict
from prcrawl.words import visible

PROJECT, SPIDER = "prcrawl", "prs"


class NodeError(PrcrawlError):
    """A node gave no usable response."""


class Node:
    """Sends its own requests, since scrapyd-client's have no timeout and hide a wrong password."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.url = address.url
        # Given no password, requests looks for one in ~/.netrc.
        self.auth = (address.username, address.password) if address.username else None
        self.timeout = timeout

    @cached_property
    def is_here(self) -> bool:
        """Whether the node runs in the current folder, and so shares its output folder."""
        config = ConfigParser(interpolation=None, strict=False)
        if not config.read("scrapyd.conf", encoding="utf-8"):
            return False
        parts = urlsplit(self.url)
        # On another port, it is a tunnel to another machine.
        if str(parts.port) != config.get("scrapyd", "http_port", fallback="6800"):
            return False
        return parts.hostname in ("127.0.0.1", "::1", "localhost", socket.gethostname().lower())

    def job_states(self) -> dict[str, str]:
        listed = self._call("GET", "listjobs", params={"project": PROJECT})
        states = ("finished", "pending", "running")
        return {job["id"]: state for state in states for job in listed.get(state, ())}

    def start(self, job: str, fields: Sequence[tuple[str, str]]) -> None:
        form = [("jobid", job), *fields, ("project", PROJECT), ("spider", SPIDER)]
        self._call("POST", "schedule", data=form)

    def log_url(self, job: str) -> str:
        return f"{self.url}/logs/{PROJECT}/{SPIDER}/{quote(job, safe='')}.log"

    def verdict(self, job: str) -> Verdict:
        with self._request("GET", self.log_url(job), stream=True) as response:
            if not response.ok:
                return Verdict("unknown", f"its log answers HTTP {response.status_code}")
            return read_verdict(line.decode(errors="replace") for line in response.iter_lines())

    def _call(self, method: str, basename: str, **options: Any) -> Any:
        with self._request(method, f"{self.url}/{basename}.json", **options) as response:
            try:
                result = response.json()
                if result["status"] == "ok":
                    return result
                message = result["message"].strip().splitlines()[-1]
            except (ValueError, LookupError, TypeError, AttributeError):
                raise NodeError(f"HTTP {response.status_code}, not Scrapyd's answer") from None
        hint = "; run scrapyd-deploy" if message == f"project '{PROJECT}' not found" else ""
        raise NodeError(visible(message) + hint)

    @contextmanager
    def _request(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        try:
            with requests.request(
                method, url, auth=self.auth, timeout=self.timeout, allow_redirects=False, **options
            ) as response:
                if response.status_code == 401:
                    raise NodeError("the user name or password is missing or wrong")
                yield response
        except requests.Timeout:
            raise NodeError(f"no answer in {self.timeout:g} s") from None
        except requests.exceptions.SSLError:
            raise NodeError("TLS failed; check the scheme and the certificate") from None
        except requests.RequestException:
            raise NodeError("no connection") from None
