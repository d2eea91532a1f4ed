import pytest

from prcrawl.pages.document import parse
from prcrawl.pages.prose import prose_of
from tests.helpers.pull_markup import NEW, URL

SITE = "https://github.com"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p> </p>", None),
        ("<h2>Why</h2>\n<p>a <em>b</em><br>\nc</p>", "## Why\n\na b\nc"),
        ("<blockquote><p>a</p><blockquote>b</blockquote></blockquote>", "> a\n>\n> > b"),
        ("<p><code>a</code> <code>`b</code></p>", "`a` `` `b ``"),
        ("<div><pre>if a:\n    ```\n</pre></div>", "````\nif a:\n    ```\n````"),
        ("<ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>", "- a\n  - b\n- c"),
        ('<ul><li><input type="checkbox" checked> a</li></ul>', "- [x] a"),
        ("<table><tr><td>a</td><td>b</td></tr><tr><td>c</td></tr></table>", "a | b\nc"),
        (f'<a class="issue-link" href="{SITE}/acme/tool/pull/3">A title</a>', "#3"),
        (f'<a class="issue-link" href="{SITE}/bob/tool/issues/3">bob#3</a>', "bob/tool#3"),
        (f'<a class="commit-link" href="{SITE}/acme/tool/commit/{NEW}"><tt>bbbb</tt></a>', NEW),
        (f'<a href="{SITE}/acme/tool/pull/3">this</a>', f"[this]({SITE}/acme/tool/pull/3)"),
        ('<a href="https://example.org/a/b/pull/3">this</a>', "this"),
        ("<span>" * 2000 + "deep", "deep"),
    ],
)
def test_rendered_body_as_text(html, text):
    assert prose_of(parse(html).body, URL) == text
