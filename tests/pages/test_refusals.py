import pytest

from prcrawl.pages.refusals import error_page_cause
from tests.helpers.samples import real_page


@pytest.mark.parametrize(
    ("name", "expected"),
    [("404", "not_found"), ("429", "rate_limit"), ("defuddle", None), ("gametp", None)],
)
def test_real_pages(name, expected):
    assert error_page_cause(real_page(f"__{name}__")[0].encode()) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Too many requests · GitHub", "rate_limit"),
        ("Sign in to GitHub · GitHub", "login"),
        ("Sign in to your account · GitHub Enterprise", "login"),
        ("\n Unicorn! &middot; GitHub\n", "http"),
        ("Rate limit by ada · Pull Request #1 · o/r · GitHub", None),
        ("Rate limit · GitHub · Issue #1 · o/r", None),
        ("Page not found · o/r@1234567 · GitHub", None),
    ],
)
def test_the_whole_title_decides(title, expected):
    assert (
        error_page_cause(f"<title>{title}</title><svg><title>Rate limit</title></svg>".encode())
        == expected
    )


def test_bytes_that_are_no_page():
    assert not error_page_cause(b"")
    assert not error_page_cause(b"<title>\xff\xfe")
