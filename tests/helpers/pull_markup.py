"""The least markup that makes a pull request's page, and its rows."""

from prcrawl.pages.pull import read_pull

URL = "https://github.com/acme/tool/pull/7"
AT = "2026-01-02T03:04:05Z"
TIME = f'<a href="#event-1"><relative-time datetime="{AT}">Jan 2</relative-time></a>'
OLD, NEW = "a" * 40, "b" * 40

SIDEBAR = """<div id="partial-discussion-sidebar">
  <form aria-label="Select reviewers">No reviews</form>
  <span class="js-issue-assignees">No one assigned</span><div class="js-issue-labels">None yet</div>
  <form aria-label="Select milestones">{milestone}</form>
</div>"""
HEAD = '<span class="commit-ref head-ref" title="bob/tool:fix">bob:fix</span>'


def page(rows="", *, status="Open", commits=0, head=HEAD, milestone="No milestone"):
    return f"""<html><head><title>A title</title></head><body><a href="/pricing">Pricing</a>
    <div id="partial-discussion-header"><bdi class="js-issue-title">Mend <code>x</code></bdi>
      <div class="gh-header-meta"><span class="State" title="Status: {status}"></span>
        {author("max")}
        <span class="commit-ref base-ref" title="acme/tool:main">acme:main</span>{head}</div></div>
    <span id="commits_tab_counter" title="{commits:,}"></span>
    <div class="js-discussion">
      <div class="TimelineItem js-comment-container"><div id="issue-1">{author("bob")}
        <relative-time datetime="2026-01-01T02:00:00+02:00"></relative-time>
        <div class="js-comment-body"><p>Why <a href="/why">so</a></p></div></div></div>
      {rows}
    </div>{SIDEBAR.format(milestone=milestone)}</body></html>"""


def events_of(rows, **options):
    return read_pull(page(rows, **options), URL).events


def gaps_of(read):
    return [(gap.part, gap.cause) for gap in read.record.gaps]


def author(login="ann"):
    return f'<a class="author" href="/{login}">{login}</a>'


def row(sentence, after="", number=1):
    return f"""<div class="TimelineItem" id="event-{number}"><div class="TimelineItem-badge"></div>
      <div class="TimelineItem-body">{sentence} {TIME} {after}</div></div>"""


def label(name):
    return f'<a class="IssueLabel" data-name="{name}" href="/l">{name}</a><tool-tip>Hm</tool-tip>'


def branch(name):
    return f'<span class="commit-ref"><span>{name}</span></span>'


def commit_link(sha, repo="acme/tool"):
    return f'<a href="/{repo}/commit/{sha}"><code>{sha[:7]}</code></a>'


def commit(sha, subject='<a class="markdown-title" title="Mend it">Mend it</a>', rest=""):
    return f"""<div class="TimelineItem"><div class="TimelineItem-body"><code>{subject}</code>
      <div class="AvatarStack-body"><span class="avatar"></span></div>
      <div class="text-right"><code><a href="/acme/tool/pull/7/commits/{sha}">x</a></code></div>
      <div class="Details-content--hidden"><pre>{rest}</pre></div></div></div>"""


def comment_box(anchor):
    return f"""<div id="{anchor}"><span class="author">ann</span>
      <relative-time datetime="{AT}"></relative-time>
      <div class="js-comment-body"><a href="/{anchor}">Text</a></div></div>"""


def comment(number):
    box = comment_box(f"issuecomment-{number}")
    return f'<div class="TimelineItem js-comment-container">{box}</div>'


def review(verdict="reviewed", inside=""):
    return f"""<div id="pullrequestreview-1">
      <div class="TimelineItem"><strong>{author()}</strong> {verdict} {TIME}</div>
      <div class="TimelineItem"><div class="TimelineItem-body">{inside}</div></div></div>"""


def thread(inside="", attributes=""):
    return f"""<details class="js-resolvable-timeline-thread-container" data-resolved="true"
      {attributes}><summary><a class="text-mono" href="/file">src/a.py</a>
      <span class="Label">Outdated</span></summary>{inside}</details>"""


def form(action, text="Load more…", attributes=""):
    return f"""<form class="js-ajax-pagination" action="/acme/tool/pull/7/{action}" {attributes}>
      <button>{text}</button></form>"""


def load_more(cursor, hidden):
    inner = form(f"timeline_more_items?after_cursor={cursor}", f"{hidden:,} hidden items")
    return f'<div id="js-progressive-timeline-item-container">{inner}</div>'
