import pytest
from hypothesis import given
from hypothesis import strategies as st
from w3lib.url import canonicalize_url

from prcrawl.urls import Ref, canonical, classify, host_of, parse_id, ref_of

SITE = "https://github.com"
PAGE = f"{SITE}/o/r/pull/1"
SHA = "a1" * 20


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("", PAGE),
        ("#event-1", f"{PAGE}#event-1"),
        ("2", f"{SITE}/o/r/pull/2"),
        (" /o/r/../s \n", f"{SITE}/o/s"),
        ("HTTP://WWW.GitHub.com:80/o/r?b=2&a=1#top", f"{SITE}/o/r?a=1&b=2#top"),
        ("//github.com", f"{SITE}/"),
        ("/o/r/labels/good first", f"{SITE}/o/r/labels/good%20first"),
        ("https://Example.ORG", "https://example.org/"),
        ("https://example.org/a%2Bb?z=%20&flag#x", "https://example.org/a%2Bb?z=%20&flag#x"),
        ("https://bücher.example/é", "https://xn--bcher-kva.example/%C3%A9"),
        ("https://github.community/x", "https://github.community/x"),
    ],
)
def test_canonical(href, url):
    assert canonical(href, PAGE) == url


@pytest.mark.parametrize(
    "href",
    [
        "{{ revealButtonHref }}",
        "/o/r/pull/{{ revealButtonHref }}",
        " JavaScript:void(0)",
        "javascript://x",
        "mailto:ada@example.org",
        "data:text/html,x",
        "http://[",
        "https://example.org:port/",
    ],
)
def test_no_link(href):
    assert canonical(href, PAGE) is None


@given(st.lists(st.text("azAZ09_.-", min_size=1), min_size=1), st.sampled_from(["", "#a-0_z"]))
def test_a_plain_path_is_as_w3lib_has_it(segments, anchor):
    path = "".join(f"/{segment.lstrip('.') or '_'}" for segment in segments) + anchor
    assert canonical(path, PAGE) == canonicalize_url(SITE + path, keep_fragments=True)


@given(st.sampled_from(["", "/", "//", "#", "https://", f"{SITE}/o/r/"]), st.text())
def test_any_href_is_absolute_or_no_link(start, rest):
    url = canonical(start + rest, PAGE)
    assert url is None or ("://" in url and classify(url, SITE)[0])


@pytest.mark.parametrize(
    ("path", "kind", "target"),
    [
        ("/o/r/pull/1.diff", "pull", "o/r#1"),
        ("/o/r/pull/1/files#r55", "comment", "o/r#1"),
        (f"/o/r/commit/{SHA}#commitcomment-5", "comment", f"o/r@{SHA}"),
        (f"/o/r/commit/{SHA.upper()}.patch", "commit", f"o/r@{SHA}"),
        ("/o/r/issues/2#event-3", "event", "o/r#2"),
        ("/o/r/issues/new", "repo", None),
        ("/o/r/issues/12abc", "repo", None),
        ("/o/r/discussions/3", "repo", None),
        ("/o/r/labels", "repo", None),
        ("/o/r/labels/bug", "label", None),
        ("/o/r/issues?q=-label%3Abug", "repo", None),
        ("/o/r/pulls?q=milestone%3Av1", "milestone", None),
        ("/o/r/tree/release/1.x", "branch", None),
        ("/o/r/tree/main/docs", "file", None),
        (f"/o/r/tree/{SHA}", "repo", None),
        ("/o/r.git", "repo", None),
        ("/ada?tab=stars", "user", None),
        ("/orgs/o/discussions/3", "site", None),
        ("/user-attachments/assets/1", "file", None),
        ("/robots.txt", "site", None),
    ],
)
def test_classify(path, kind, target):
    found, ref = classify(SITE + path, SITE)
    assert (found, ref and ref.id) == (kind, target)


@pytest.mark.parametrize(
    "host", ["github.com.example.org", "github.com@example.org", "gist.github.com"]
)
def test_a_host_that_only_looks_alike_is_external(host):
    href = f"https://{host}/o/r/pull/1"
    assert classify(canonical(href, PAGE), SITE)[0] == "external"
    assert ref_of(href, PAGE) is None


@pytest.mark.parametrize("ref", [Ref("pull", "O/r.js", 7), Ref("commit", "o/r", sha=SHA)])
def test_ids_and_paths_read_back(ref):
    assert parse_id(ref.id) == ref_of(ref.path, PAGE) == ref


@pytest.mark.parametrize("text", ["o/r", "o/r#0", "#1", "o/r@xyz", "o/r#1 "])
def test_no_id(text):
    assert parse_id(text) is None


@pytest.mark.parametrize(("site", "kind"), [(SITE, "site"), ("https://git.example.org", "repo")])
def test_only_github_com_has_marketing_pages(site, kind):
    assert classify(f"{site}/platform/tool", site)[0] == kind


def test_host_of():
    assert host_of("https://WWW.GitHub.com:443/x") == "github.com"
