"""Classifies responses and download errors."""

import logging
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin

from scrapy import exceptions
from scrapy.crawler import Crawler
from scrapy.http import Response
from w3lib.url import safe_url_string

from prcrawl.api.client import errors_of
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.blame import users_fault
from prcrawl.pages.refusals import error_page_cause, is_cut_off
from prcrawl.times import stamp

logger = logging.getLogger(__name__)

SIGN_IN = (Cause.LOGIN, "the site asks visitors to sign in")
ERROR_PAGE = (Cause.HTTP, "the site shows its error page")
_TOO_LARGE = (Cause.TOO_LARGE, "the page is larger than DOWNLOAD_MAXSIZE")
_BY_STATUS = {
    401: SIGN_IN,
    404: (Cause.NOT_FOUND, "it does not exist or is private (HTTP 404)"),
    410: (Cause.DELETED, "it was deleted (HTTP 410)"),
    451: (Cause.LEGAL, "it is withheld for legal reasons (HTTP 451)"),
}
_BY_ERROR: tuple[tuple[type[Exception], Cause, str], ...] = (
    (exceptions.CannotResolveHostError, Cause.NETWORK, "the host's name could not be resolved"),
    (exceptions.DownloadConnectionRefusedError, Cause.NETWORK, "the connection was refused"),
    (exceptions.DownloadTimeoutError, Cause.TIMEOUT, "no answer came in time"),
    (exceptions.ResponseDataLossError, Cause.TRUNCATED, "the page was cut off"),
    (exceptions.DownloadCancelledError, *_TOO_LARGE),
)
# What Scrapy and Twisted tell apart only by their wording.
_BY_MESSAGE = {
    "max redirections": (Cause.REDIRECT_LOOP, "it redirects without end"),
    "DOWNLOAD_MAXSIZE": _TOO_LARGE,
    "(?i)certificate|VerificationError": (
        Cause.TLS,
        "the site's certificate could not be verified; check this computer's clock, and if a "
        "proxy or your company signs the certificate, set SSL_CERT_FILE to a PEM file of its root",
    ),
}


def is_refusal(response: Response) -> bool:
    """Whether the site or its API refused the request because of a rate limit or its load."""
    if response.status in (429, 503):
        return True
    if _is_json(response):
        return any(error.is_rate_limit for error in errors_of(response.body))
    return error_page_cause(response.body) == Cause.RATE_LIMIT


def header_of(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode("latin-1")


def served_at(response: Response) -> str | None:
    """Return the site's own time when it answered."""
    if moment := _http_time(response, "date"):
        return stamp(moment)
    return None


def asked_wait(response: Response) -> float | None:
    """How long the site says to wait, by Retry-After or by the API's spent points.

    A time is compared with the response's own Date, since the local clock may be wrong.
    """
    retry_after = header_of(response, "retry-after").strip()
    if retry_after.isdecimal():
        return float(retry_after)
    now = _http_time(response, "date") or datetime.now(UTC)
    if until := _http_time(response, "retry-after"):
        return max(0.0, (until - now).total_seconds())
    reset = header_of(response, "x-ratelimit-reset")
    if reset.isdecimal() and _are_points_spent(response):
        return max(0.0, int(reset) - now.timestamp()) + 1
    return None


def _are_points_spent(response: Response) -> bool:
    """Whether the API's hourly limit is reached. A secondary limit ends at no stated time."""
    if not _is_json(response):
        return False
    for error in errors_of(response.body):
        if error.is_rate_limit and error.type and "secondary" not in error.message.lower():
            return True
    return header_of(response, "x-ratelimit-remaining") == "0"


def _http_time(response: Response, header: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(header_of(response, header))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _is_json(response: Response) -> bool:
    """Whether the body is JSON, whose strings may quote HTML that looks like an error page."""
    return response.body[:64].lstrip().startswith(b"{")


def is_broken(response: Response) -> bool:
    """Whether a response with status 200 is cut off, or reports an error of the server."""
    if response.status != 200:
        return False
    if not _is_json(response):
        return error_page_cause(response.body) == Cause.HTTP or is_cut_off(response.body)
    if not response.body.rstrip().endswith(b"}"):
        return True
    return any(error.is_internal for error in errors_of(response.body))


def check_status(response: Response) -> None:
    """Raise `FetchError` unless the status is 200."""
    if response.status != 200:
        raise FetchError(*_BY_STATUS.get(response.status, (Cause.HTTP, f"HTTP {response.status}")))


def html_of(response: Response) -> bytes:
    """Return the page's HTML. Raise `FetchError` for an error, a sign-in page or the like."""
    check_status(response)
    cause = error_page_cause(response.body)
    if cause == Cause.LOGIN:
        raise FetchError(*SIGN_IN)
    if cause == Cause.NOT_FOUND:
        raise FetchError(*_BY_STATUS[404])
    if cause == Cause.HTTP:
        raise FetchError(*ERROR_PAGE)
    return response.body


def location_of(response: Response) -> str | None:
    location = response.headers.get("Location")
    if location and 300 <= response.status < 400:
        return urljoin(response.url, safe_url_string(location))
    return None


def as_fetch_error(error: BaseException, crawler: Crawler) -> FetchError:
    """Give a download error its cause, and a message that a user can read."""
    if isinstance(error, FetchError):
        return error
    if not isinstance(error, exceptions.IgnoreRequest) and (fault := users_fault(error, crawler)):
        logger.error("A downloader middleware failed.", exc_info=error)
        return FetchError(Cause.BUG, fault)
    for kind, cause, detail in _BY_ERROR:
        if isinstance(error, kind):
            return FetchError(cause, detail)
    message = str(error)
    for pattern, named in _BY_MESSAGE.items():
        if re.search(pattern, message):
            return FetchError(*named)
    if isinstance(error, exceptions.IgnoreRequest):
        return FetchError(Cause.IGNORED, message or "a middleware dropped the request")
    if isinstance(error, exceptions.DownloadFailedError):
        return FetchError(Cause.NETWORK, "the connection broke")
    return FetchError(Cause.NETWORK, message or type(error).__name__)
