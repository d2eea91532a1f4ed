"""HTTPS on a system whose OpenSSL has no default roots, as on Windows and macOS."""

import ssl
import subprocess

import pytest

from tests.helpers.running import crawl_words
from tests.standin import Repo, StandIn, pull

WITHOUT_ROOTS = """
import certifi, os, ssl, OpenSSL.SSL, prcrawl.cli
os.environ.pop("SSL_CERT_FILE", None)
os.environ.pop("SSL_CERT_DIR", None)
OpenSSL.SSL.Context.set_default_verify_paths = lambda self: None
ssl.SSLContext.load_default_certs = lambda self, purpose: None
{}
prcrawl.cli.main()
"""
IN_CERTIFI = "certifi.where = lambda: 'root.pem'"
IN_WINDOWS_STORE = (
    "ssl.SSLContext.load_default_certs = lambda c, _: c.load_verify_locations('root.pem')"
)


def crawl(user, setup, status, name="IP:127.0.0.1"):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=standin"
    make += f" -keyout key.pem -out root.pem -addext subjectAltName={name}"
    subprocess.run(["openssl", *make.split()], check=True, capture_output=True, cwd=user.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(user.folder / "root.pem", user.folder / "key.pem")
    with StandIn(Repo("o/r", [pull(1)]), tls=context) as github:
        words = crawl_words(github, "o/r", prs=1, settings={"RETRY_TIMES": 0})
        log = user.python("-c", WITHOUT_ROOTS.format(setup), *words, status=status).stderr
    assert bool(github.paths()) == (status == 0)
    return log


@pytest.mark.parametrize(
    "setup", [IN_CERTIFI, IN_WINDOWS_STORE, "os.environ['SSL_CERT_FILE'] = 'root.pem'"]
)
def test_a_root_is_found(user, setup):
    crawl(user, setup, 0)
    assert user.output("o/r").selected == [1]


def test_a_certificate_that_nobody_signed_is_refused_with_advice(user):
    assert "set SSL_CERT_FILE" in crawl(user, "", 1).splitlines()[-1]


def test_a_trusted_certificate_of_another_host_is_refused(user):
    assert "certificate" in crawl(user, IN_CERTIFI, 1, "DNS:other.example").splitlines()[-1]


def test_a_file_of_roots_that_is_missing_is_named(user):
    setup = f"{IN_CERTIFI}; os.environ['SSL_CERT_FILE'] = 'absent.pem'"
    assert "SSL_CERT_FILE=absent.pem cannot be read" in crawl(user, setup, 1)
