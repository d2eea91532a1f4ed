"""Wraps Scrapy's HTTP handler, to give it root certificates and to start a browser when needed."""

import logging
import os
import ssl
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import certifi
from OpenSSL import SSL, crypto
from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, NotSupported
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from twisted.web.iweb import IPolicyForHTTPS
from zope.interface import implementer  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium


class LazyBrowserHandler:
    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self._chromium: Chromium | None = None
        self._http = build_from_crawler(HTTP11DownloadHandler, crawler)
        if crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            _add_roots(self._http)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        if not request.meta.get("playwright"):
            return await self._download_plainly(request)
        if "tab" not in request.meta:
            raise NotSupported("name scrapy-playwright's handler in DOWNLOAD_HANDLERS to use it")
        if self._chromium is None:
            from prcrawl.browser.chromium import Chromium

            self._chromium = Chromium(self.crawler)
        return await self._chromium.open(request)

    async def _download_plainly(self, request: Request) -> Response:
        try:
            return await self._http.download_request(request)
        except DownloadFailedError as error:
            # Twisted reports a certificate for another host as if the connection had just broken.
            if "VerificationError" in str(error):
                raise DownloadFailedError(
                    f"the certificate is for another host: {error}"
                ) from error
            raise

    async def close(self) -> None:
        if self._chromium:
            await self._chromium.close()
        await self._http.close()


logger = logging.getLogger(__name__)


def _add_roots(http_handler: Any) -> None:
    """Make Scrapy's HTTP handler trust root certificates on every system.

    Twisted looks only in OpenSSL's default folders, and Windows and macOS keep none there.
    Scrapy has no setting for this, and SSL_CERT_FILE would replace the system's roots, for git as
    well. tests/browser/test_certificates.py fails if the private attribute changes.
    """
    policy = http_handler._contextFactory
    # A user's own policy decides for itself whom to trust.
    if type(policy).__module__.startswith("scrapy."):
        http_handler._contextFactory = _PolicyWithRoots(policy)


@cache
def _roots() -> list[crypto.X509]:
    """The roots that Python finds, which include Windows' store and SSL_CERT_FILE, and certifi's.

    A user who names a file or a folder of roots has chosen whom to trust, so certifi is left out.
    """
    context = ssl.create_default_context()
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(file)
        except OSError as error:
            logger.warning("SSL_CERT_FILE=%s cannot be read as PEM: %s", file, error.strerror)
    elif not os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(certifi.where())
    encoded = context.get_ca_certs(binary_form=True)
    return [crypto.load_certificate(crypto.FILETYPE_ASN1, root) for root in encoded]


@implementer(IPolicyForHTTPS)
class _PolicyWithRoots:
    """Wraps Scrapy's own policy, so that its TLS settings still apply."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def creatorForNetloc(self, hostname: bytes, port: int) -> "_CreatorWithRoots":
        return _CreatorWithRoots(self._policy.creatorForNetloc(hostname, port))


@implementer(IOpenSSLClientConnectionCreator)
class _CreatorWithRoots:
    def __init__(self, creator: Any) -> None:
        self._creator = creator

    def clientConnectionForTLS(self, protocol: Any) -> SSL.Connection:
        connection: SSL.Connection = self._creator.clientConnectionForTLS(protocol)
        store = connection.get_context().get_cert_store()
        assert store is not None
        for root in _roots():
            store.add_cert(root)
        return connection
