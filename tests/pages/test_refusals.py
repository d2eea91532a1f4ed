import pytest

from prcrawl.pages.refusals import is_login, is_not_found, is_rate_limit, is_server_error
from tests.helpers.samples import real_page


def refusals(html):
    checks = (is_login, is_not_found, is_rate_limit, is_server_error)
    return [check for check in checks if check(html.encode())]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("404", [is_not_found]), ("429", [is_rate_limit]), ("defuddle", []), ("gametp", [])],
)
def test_real_pages(name, expected):
    assert refusals(real_page(f"__{name}__")[0]) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Too many requests · GitHub", [is_rate_limit]),
        ("Sign in to GitHub · GitHub", [is_login]),
        ("Sign in to your account · GitHub Enterprise", [is_login]),
        ("\n Unicorn! &middot; GitHub\n", [is_server_error]),
        ("Rate limit by ada · Pull Request #1 · o/r · GitHub", []),
        ("Rate limit · GitHub · Issue #1 · o/r", []),
        ("Page not found · o/r@1234567 · GitHub", []),
    ],
)
def test_the_whole_title_decides(title, expected):
    assert refusals(f"<title>{title}</title><svg><title>Rate limit</title></svg>") == expected


def test_bytes_that_are_no_page():
    assert not is_rate_limit(b"")
    assert not is_rate_limit(b"<title>\xff\xfe")
