"""The lists of open pull requests and of open issues."""

from html import escape
from math import ceil

from .. import facts
from . import chrome, text
from .parts import display_name, icon, label, react_app, relative_time

_PAGE_LENGTH = 25


class _Listing:
    def __init__(self, view, kind):
        items = view.repo.newest_first(kind)
        opened = [item for item in items if item["state"] == "open"]
        asked = view.request.query.get("page", "")
        self.page = max(1, int(asked)) if asked.isdecimal() else 1
        self.pages = ceil(len(opened) / _PAGE_LENGTH)
        self.items = opened[(self.page - 1) * _PAGE_LENGTH : self.page * _PAGE_LENGTH]
        self.open = len(opened)
        self.closed = len(items) - len(opened)


def pulls(view):
    listing = _Listing(view, "pull")
    content = (_react_pulls if view.site.listing == "react" else _rails_pulls)(view, listing)
    title = f"Pull requests · {view.repo.name}"
    # As on GitHub, a list's og:url is the repository's.
    return chrome.page(view, title, view.root, "/:user_id/:repository/pulls(.:format)", content)


def issues(view):
    listing = _Listing(view, "issue")
    nodes = [
        {
            "__typename": "Issue",
            "number": item["number"],
            "title": item["title"],
            "state": "OPEN",
            "createdAt": item["created_at"],
            "updatedAt": item["updated_at"],
        }
        for item in listing.items
    ]
    search = {
        "issueCount": listing.open,
        "edges": [{"node": node} for node in nodes],
        "pageInfo": {"hasNextPage": listing.page < listing.pages},
    }
    result = {"data": {"repository": {"search": search}}}
    payload = {"preloadedQueries": [{"queryName": "IssueIndexPageQuery", "result": result}]}
    content = react_app("issues-react", payload, _titles(view, listing, "issue-pr-title-link"))
    title = f"Issues · {view.repo.name}"
    return chrome.page(view, title, view.root, "/:user_id/:repository/issues(.:format)", content)


def _titles(view, listing, test_id):
    rows = "".join(
        f'<li><a data-testid="{test_id}" href="{view.path_of(item)}">'
        f"{text.title(item['title'])}</a></li>"
        for item in listing.items
    )
    return f'<ul role="list">{rows}</ul>'


def _react_pulls(view, listing):
    route = {"currentPage": listing.page, "openCount": listing.open, "closedCount": listing.closed}
    if listing.items:
        route["results"] = [_react_row(view, item) for item in listing.items]
        route |= {"totalPages": listing.pages, "totalCount": listing.open}
    payload = {"repoPullsDashboardContentRoute": route}
    return react_app("repo", payload, _titles(view, listing, "listitem-title-link"))


def _react_row(view, item):
    login = facts.login(item["user"])
    author = {"displayLogin": display_name(login)}
    if login.endswith("[bot]"):
        author["identity"] = "REPO_PULL_REQUEST_AUTHOR_IDENTITY_BOT"
    else:
        author["association"] = "REPO_PULL_REQUEST_AUTHOR_ASSOCIATION_NONE"
    optional = {"isDraft": item["draft"], "labels": item["labels"]}
    return {
        "author": author,
        "commentCount": facts.count(item, "comments"),
        "createdAt": item["created_at"],
        "updatedAt": item["updated_at"],
        "displayState": f"REPO_PULL_REQUEST_DISPLAY_STATE_{'DRAFT' if item['draft'] else 'OPEN'}",
        "headSha": item["head"]["sha"],
        "id": str(item["id"]),
        "number": item["number"],
        "permalink": view.url_of(item),
        "repoNameWithOwner": view.repo.name,
        "state": "REPO_PULL_REQUEST_STATE_OPEN",
        "title": item["title"],
        "titleHtml": {"value": text.title(item["title"])},
        **{name: value for name, value in optional.items() if value},
    }


def _rails_pulls(view, listing):
    path = f"{view.root}/pulls"
    counts = (
        '<div class="table-list-header-toggle states flex-auto">'
        f'<a href="{path}?q=is%3Aopen+is%3Apr" class="btn-link selected">'
        f"{icon('git-pull-request')}\n{listing.open:,} Open\n</a>"
        f'<a href="{path}?q=is%3Apr+is%3Aclosed" class="btn-link">'
        f"{icon('check')}\n{listing.closed:,} Closed\n</a></div>"
    )
    rows = "".join(_rails_row(view, item) for item in listing.items)
    rows = rows or '<div class="blankslate"><h3>There aren’t any open pull requests.</h3></div>'
    pager = ""
    if listing.pages > 1:
        following = '<span class="next_page disabled">Next</span>'
        if listing.page < listing.pages:
            href = escape(f"{path}?page={listing.page + 1}&q=is%3Apr+is%3Aopen")
            following = f'<a class="next_page" rel="next" href="{href}">Next</a>'
        pager = (
            f'<div class="pagination"><em class="current" data-total-pages="{listing.pages}">'
            f"{listing.page}</em>{following}</div>"
        )
    return (
        f'{counts}<div class="Box"><div class="Box-header" id="js-issues-toolbar">{counts}</div>'
        f'<div class="js-navigation-container">{rows}</div></div>{pager}'
    )


def _rails_row(view, item):
    number, name = item["number"], display_name(facts.login(item["user"]))
    return (
        f'<div id="issue_{number}" class="Box-row js-navigation-item js-issue-row">'
        f'<span class="tooltipped" aria-label="{"Draft" if item["draft"] else "Open"} '
        f'Pull Request">{icon("git-pull-request")}</span>'
        f'<a id="issue_{number}_link" class="js-navigation-open markdown-title" '
        f'href="{view.path_of(item)}">{text.title(item["title"])}</a>'
        f"{''.join(label(view, one['name']) for one in item['labels'])}"
        f'<span class="opened-by">\n#{number}\nopened {relative_time(item["created_at"])} by '
        f'<a class="Link--muted" href="{view.root}/issues?q=is%3Apr+author%3A{name}">{name}</a>'
        "</span></div>\n"
    )
