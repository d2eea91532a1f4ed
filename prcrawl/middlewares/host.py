"""Keeps every request on `base_url`, whatever a page or a redirect says."""

import re
from urllib.parse import urlsplit

from scrapy import Request

from prcrawl.api.access import rest_url
from prcrawl.items import Cause
from prcrawl.middlewares.base import Component, DroppedRequestError
from prcrawl.middlewares.responses import SIGN_IN
from prcrawl.urls import host_of, origin_of
from prcrawl.urls.site import is_login_url

# As in 127.0.0.1:8000 or [::1], which have no subdomains.
_IP_ADDRESS = re.compile(r"[\d.:]+|\[.*")


def is_on_script_host(url: str, base_url: str) -> bool:
    """Whether `url` is where the site keeps its scripts. A mirror gets none from GitHub's."""
    script, base = urlsplit(url), urlsplit(base_url.lower())
    if _IP_ADDRESS.fullmatch(base.netloc):
        return False
    host = "github.githubassets.com" if base.netloc == "github.com" else f"assets.{base.netloc}"
    return (script.scheme, script.netloc.lower()) == (base.scheme, host)


class HostGuardMiddleware(Component):
    """Guards prcrawl's own spiders. Others go where they like, within `allowed_domains`."""

    def process_request(self, request: Request) -> Request | None:
        spider = self.site_crawl
        if spider is None:
            return None
        self.refuse_if_stopping()
        if request.url in (f"{origin_of(spider.site.base_url)}/robots.txt", spider.api_url):
            return None
        if request.meta.get("rest"):
            if not request.url.startswith(f"{rest_url(spider.site.base_url)}/"):
                raise DroppedRequestError(Cause.OFFSITE, "it leads out of the API")
            return None
        is_for_browser = request.meta.get("script") or request.url.endswith("/robots.txt")
        if is_for_browser and is_on_script_host(request.url, spider.site.base_url):
            return None
        url = spider.site.request_url(request.url)
        if url is None:
            raise DroppedRequestError(
                Cause.OFFSITE, f"it leads to another host, {host_of(request.url)}"
            )
        if is_login_url(spider.site.public_url(url)):
            raise DroppedRequestError(*SIGN_IN)
        if url != request.url:
            return request.replace(url=url, dont_filter=True)
        return None
