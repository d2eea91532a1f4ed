"""Markdown, titles and commit messages as HTML, with GitHub's automatic links."""

import re
from functools import lru_cache
from html import escape, unescape

from markdown_it import MarkdownIt

from ..facts import CLOSING_WORD

_NAME = r"[A-Za-z0-9][\w-]*/[\w.-]+"
_LINKABLE = re.compile(
    rf"(?:(?P<keyword>{CLOSING_WORD})(?P<gap>:? +))?(?P<written>"
    r"(?P<url>https?://(?:(?!&(?:lt|gt|quot);)[^\s<])*[\w/=])"
    rf"|(?<![\w/&])(?:(?P<repo>{_NAME})?#|(?i:gh-))(?P<number>\d+)\b"
    r"|(?<![\w/@.-])(?P<sha>[0-9a-f]{7,40})\b"
    r"|(?<![\w/])@(?P<login>[A-Za-z0-9][A-Za-z0-9-]*)(?![\w/])"
    r")"
)
_ITEM_URL = re.compile(rf"/({_NAME})/(pull|issues)/(\d+)/?(#[\w-]+)?")
_COMMIT_URL = re.compile(rf"/({_NAME})/commit/([0-9a-f]{{7,40}})")
_SKIPPED = re.compile(r"(<a\b.*?</a>|<code\b.*?</code>|<[^>]*>)", re.DOTALL)
_LINK = re.compile(r"(<a\b.*?</a>)")
_LISTED_ALONE = re.compile(r'(<li><a class="issue-link[^>]*>)#(\d+)</a></li>')
_RAW_HTML = re.compile(r"<!--.*?(?:-->|$)|</?[A-Za-z][^>]*>", re.DOTALL)
_SUBJECT_WIDTH = 72


def _text_of_raw_html(renderer, tokens, index, options, env):
    # GitHub sanitises it, so that no comment can change the structure of the page.
    return escape(unescape(_RAW_HTML.sub("", tokens[index].content)), quote=False)


_parser = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
_parser.add_render_rule("html_block", _text_of_raw_html)
_parser.add_render_rule("html_inline", _text_of_raw_html)
# mdurl fills a table on first use, which is not safe among the threads of a server.
_parser.render("[a](b) <c:d>")
_render = lru_cache(maxsize=20_000)(_parser.render)


def markdown(view, source, closes=()):
    """`closes` holds the (repository, number) pairs whose closing word is marked."""

    def with_title(match):
        item = view.repo.items.get(int(match[2]))
        if item is None:
            return match[0]
        number = f'<span class="issue-shorthand"> #{match[2]}</span>'
        return f"{match[1]}{title(item['title'])}{number}</a></li>"

    html = _render(source or "").replace("<p>", '<p dir="auto">')
    return _LISTED_ALONE.sub(with_title, _autolink(view, html, closes))


def title(source):
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(source, quote=False))


def message(view, source, in_fork=False):
    """A commit message is no Markdown: it only gains links."""
    return _autolink(view, escape(source, quote=False), in_fork=in_fork)


def split_message(source):
    """The subject as a row shows it, and the rest."""
    subject, _, rest = source.strip().partition("\n")
    subject, rest = subject.strip(), rest.strip()
    if len(subject) <= _SUBJECT_WIDTH:
        return subject, rest
    cut = _SUBJECT_WIDTH - 3
    for match in _LINKABLE.finditer(subject):
        # Half a number would link to something else.
        if 0 < match.start("written") < cut < match.end():
            cut = match.start("written")
    return f"{subject[:cut]}…", f"…{subject[cut:]}\n\n{rest}".strip()


def subject_html(view, subject, in_fork=False):
    return _autolink(view, title(subject), in_fork=in_fork)


def linked_subject(view, subject, opening_tag, in_fork=False):
    """Links cannot nest, so each one in a subject cuts the commit's own link in two."""
    pieces = _LINK.split(subject_html(view, subject, in_fork))
    for place in range(0, len(pieces), 2):
        if words := pieces[place].strip():
            pieces[place] = pieces[place].replace(words, f"{opening_tag}{words}</a>")
    return "".join(pieces)


def _autolink(view, html, closes=(), in_fork=False):
    def replace(match):
        link, named = _link(view, match, in_fork)
        keyword = match["keyword"] or ""
        if keyword and named in closes:
            keyword = (
                '<span class="issue-keyword tooltipped tooltipped-se" '
                f'aria-label="This pull request closes issue #{named[1]}.">{keyword}</span>'
            )
        return keyword + (match["gap"] or "") + (link or match["written"])

    pieces = _SKIPPED.split(html)
    pieces[::2] = [_LINKABLE.sub(replace, piece) for piece in pieces[::2]]
    return "".join(pieces)


def _link(view, match, in_fork):
    """The link, or None where GitHub leaves the text alone, and the item that it names."""
    origin = view.site.origin
    if login := match["login"]:
        return f'<a class="user-mention notranslate" href="{origin}/{login}">@{login}</a>', None
    if match["sha"]:
        commit = view.repo.commit(match["sha"])
        return commit and _commit_link(view, view.repo.name, commit["sha"]), None
    if match["number"]:
        named = (match["repo"] or view.repo.name, int(match["number"]))
        text = match["written"]
        if in_fork and text.startswith("#"):
            text = view.repo.owner + text
        return _item_link(view, *named, text), named

    url = match["url"]
    plain = f'<a href="{url}" rel="nofollow">{url}</a>'
    if found := _COMMIT_URL.fullmatch(url.removeprefix(origin)):
        return _commit_link(view, *found.groups()), None
    if found := _ITEM_URL.fullmatch(url.removeprefix(origin)):
        name, folder, number, anchor = found.groups("")
        text = f"{'' if name == view.repo.name else name}#{number}{' (comment)' if anchor else ''}"
        link = _item_link(view, name, int(number), text, folder, anchor)
        return link or plain, (name, int(number))
    return plain, None


def _commit_link(view, name, sha):
    prefix = "" if name == view.repo.name else f"{name}@"
    return (
        '<a class="commit-link" data-hovercard-type="commit" '
        f'href="{view.site.origin}/{name}/commit/{sha}">{prefix}<tt>{sha[:7]}</tt></a>'
    )


def _item_link(view, name, number, text, folder="issues", anchor=""):
    for repo in view.repo, *view.site.repos:
        if repo.name.lower() == name.lower():
            if not (kind := repo.kind_of(number)):
                return None
            name = repo.name
            folder = {"pull": "pull", "discussion": "discussions"}.get(kind, "issues")
            break
    root = f"{view.site.origin}/{name}"
    card = {"pull": "pull_request", "issues": "issue", "discussions": "discussion"}[folder]
    return (
        f'<a class="issue-link js-issue-link" data-url="{root}/issues/{number}" '
        f'data-hovercard-type="{card}" href="{root}/{folder}/{number}{anchor}">{text}</a>'
    )
