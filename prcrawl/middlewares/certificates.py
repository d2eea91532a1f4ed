"""Gives Scrapy's HTTP handler root certificates on every system."""

import logging
import os
import ssl
from functools import cache
from typing import Any

import certifi
from OpenSSL import SSL, crypto
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from twisted.web.iweb import IPolicyForHTTPS
from zope.interface import implementer  # type: ignore[import-untyped]

logger = logging.getLogger(__name__)


class HandlerWithRoots(HTTP11DownloadHandler):
    """Twisted looks only in OpenSSL's default folders, and Windows and macOS keep no roots there.

    Scrapy has no setting for this, and SSL_CERT_FILE would replace the system's roots, for git as
    well. tests/middlewares/test_certificates.py fails if the private attribute changes.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # A user's own policy decides for itself whom to trust.
        is_scrapys = type(self._contextFactory).__module__.startswith("scrapy.")
        if is_scrapys and crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            self._contextFactory = _PolicyWithRoots(self._contextFactory)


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

    def creatorForNetloc(self, hostname: bytes, port: int) -> Any:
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
