"""What Scrapy's HTTP cache may keep."""

from scrapy import Request
from scrapy.extensions.httpcache import DummyPolicy
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from prcrawl.api.client import decoded, errors_of
from prcrawl.items import Cause
from prcrawl.middlewares.responses import is_broken, is_refusal, location_of
from prcrawl.pages.refusals import error_page_cause
from prcrawl.urls.site import is_login_url

_FINAL_STATUSES = frozenset({200, 301, 302, 303, 307, 308, 404, 410, 451})


class FinalAnswersPolicy(DummyPolicy):
    """Keeps no refusal or error, since every retry would then get it from the cache."""

    def should_cache_response(self, response: Response, request: Request) -> bool:
        if request.meta.get("rest"):
            # The list of updates is of use only when it is new.
            return False
        if request.method == "POST":
            # The API reports its errors with HTTP 200.
            if any(error.type != "NOT_FOUND" for error in errors_of(response.body)):
                return False
            return response.status == 200 and decoded(response.body) is not None
        if response.status not in _FINAL_STATUSES:
            return False
        if is_refusal(response):
            return False
        if is_broken(response):
            return False
        location = location_of(response)
        if location == request.url:
            return False
        if location and is_login_url(location):
            return False
        if error_page_cause(response.body) == Cause.LOGIN:
            return False
        return super().should_cache_response(response, request)


class OnlyRobotsPolicy(FinalAnswersPolicy):
    """Keeps robots.txt alone, for the short crawls that commands make in a clone."""

    def should_cache_request(self, request: Request) -> bool:
        return urlparse_cached(request).path == "/robots.txt"
