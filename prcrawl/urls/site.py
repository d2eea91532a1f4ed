"""Two addresses of one site: where requests go, and the public one that records carry."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from prcrawl.urls.refs import GITHUB, host_of


@dataclass
class Site:
    """Converts between the address that requests go to and the public one."""

    base_url: str
    origin: str = GITHUB

    def request_url(self, url: str) -> str | None:
        """Return the URL to request for a path or URL, or None if it is on another site."""
        if url.startswith(f"{self.base_url}/"):
            return url
        parts = urlsplit(url)
        if parts.netloc and host_of(url) not in map(host_of, (self.origin, self.base_url)):
            return None
        return f"{self.base_url}{parts.path}{'?' if parts.query else ''}{parts.query}"

    def public_url(self, url: str) -> str:
        if url.startswith("/"):
            return f"{self.origin}{url}"
        requested = self.request_url(url)
        return self.origin + requested.removeprefix(self.base_url) if requested else url
