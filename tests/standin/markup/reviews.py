"""Reviews, their threads, and the fragments that hold what they fold away."""

from html import escape

from .. import facts
from ..fakes import fake_sha
from . import comments, text
from .parts import UH_OH, avatar, cursor, cursor_range, icon, load_more, person, plural

_THREADS_AT_EACH_END = 5
_THREADS_PER_LOAD = 20
_VERDICTS = {
    "COMMENTED": ("eye", "reviewed"),
    "APPROVED": ("check", "approved these changes"),
    "CHANGES_REQUESTED": ("file-diff", "requested changes"),
    "DISMISSED": ("x", "previously approved these changes"),
}
_LINE_KINDS = {"+": "addition", "-": "deletion"}


def review(view, event):
    login, anchor = facts.login(event["user"]), f"pullrequestreview-{event['id']}"
    badge, verdict = _VERDICTS[event["state"]]
    changes = _files_path(view, event.get("commit_id"))
    rows = (
        f'<div class="TimelineItem">{avatar(login, "TimelineItem-avatar avatar")}'
        f'<div class="TimelineItem-badge">{icon(badge)}</div>'
        f'<div class="TimelineItem-body d-flex"><div class="flex-auto">'
        f'<strong>{person(login)}</strong>\n{verdict}\n<span class="color-fg-muted">'
        f"{comments.timestamp(anchor, event['submitted_at'])}</span></div>\n"
        f'<div class="flex-shrink-0"><a href="{changes}" class="Button--invisible Button">'
        '<span class="Button-label">View reviewed changes</span></a></div></div></div>'
    )
    if source := event.get("body"):
        html = text.markdown(view, source)
        rows += (
            '<div class="TimelineItem pt-0"><div class="TimelineItem-body">'
            f'<div id="{anchor}" class="{comments.GROUP} comment js-comment timeline-comment">'
            f"{comments.content(view, event, 'left a comment', anchor, html)}</div></div></div>"
        )
    return (
        f'<div id="{anchor}" class="js-comment js-updatable-content js-targetable-element" '
        f'data-url="{view.path}/partials/reviews/{event["id"]}">'
        f"{rows}{threads_row(view, event)}</div>\n"
    )


def _files_path(view, sha):
    return f"{view.path}/files/{sha}" if sha else f"{view.path}/files"


def threads_row(view, event):
    threads, edge = event["threads"], _THREADS_AT_EACH_END
    if len(threads) > 2 * edge:
        form = _hidden_conversations(view, event, edge, len(threads) - edge)
        content = _threads(view, threads[:edge]) + form + _threads(view, threads[-edge:])
    else:
        content = _threads(view, threads)
    return (
        f'<div class="TimelineItem py-0"><div class="TimelineItem-body my-0">{content}</div></div>'
    )


def more_threads(view, event):
    if not (span := cursor_range(view, "after", "before")):
        return None
    start, end = span
    stop = min(start + _THREADS_PER_LOAD, end)
    form = _hidden_conversations(view, event, stop, end) if stop < end else ""
    return _threads(view, event["threads"][start:stop]) + form


def _hidden_conversations(view, event, start, end):
    return load_more(
        f"{view.path}/reviews/{event['id']}/more_threads",
        {"after": cursor(start), "before": cursor(end)},
        plural(end - start, "hidden conversation"),
        "js-review-hidden-comment-ids",
    )


def _threads(view, threads):
    return "".join(_thread(view, thread) for thread in threads)


def _thread(view, thread):
    attributes = (
        'class="review-thread-component js-comment-container '
        f'js-resolvable-timeline-thread-container" data-resolved="{str(thread.resolved).lower()}"'
    )
    files = _files_path(view, thread.comments[0].get("original_commit_id"))
    summary = (
        f'<span class="flex-auto d-flex"><a href="{files}'
        f'#diff-{fake_sha(thread.path)}" class="text-mono text-small Link--primary">'
        f"{escape(thread.path)}</a>"
    )
    if thread.outdated:
        summary += '<span title="Label: Outdated" class="Label Label--secondary">Outdated</span>'
    summary += "</span>"
    if thread.resolved:
        attributes += (
            f' data-deferred-content-url="{view.path}/threads/{thread.id}'
            '?rendering_on_files_tab=false" data-hidden-comment-ids="'
            f'{",".join(str(comment["id"]) for comment in thread.comments)}"'
        )
        summary += '<button type="button" class="review-thread-show-text">Show resolved</button>'
        content = f"<div hidden><include-fragment>{UH_OH}</include-fragment></div>"
    else:
        content = f"<div>{thread_content(view, thread)}</div>"

    if view.is_react:
        box = (
            f'<review-thread-collapsible {attributes}><div class="d-flex">{summary}</div>'
            f"{content}</review-thread-collapsible>"
        )
    else:
        opened = "" if thread.resolved else ' open="open"'
        box = f"<details{opened} {attributes}><summary>{summary}</summary>{content}</details>"
    return f'<turbo-frame id="review-thread-or-comment-id-{thread.id}">{box}</turbo-frame>\n'


def thread_content(view, thread):
    boxes = "".join(_review_comment(view, comment) for comment in thread.comments)
    return (
        f"{_hunk(thread.comments[0])}"
        '<div class="js-inline-comments-container"><div class="js-line-comments">'
        f'<div class="js-comments-holder">{boxes}</div></div></div>'
    )


def _hunk(comment):
    """The end of the diff, numbered back from the line on which the comment was made."""
    rows, numbers = "", dict.fromkeys("-+", facts.first_line(comment))
    for line in reversed(facts.shown_hunk(comment)):
        if line.startswith("@@"):
            cells = 2 * '<td class="blob-num blob-num-hunk" data-line-number="..."></td>'
            cells += f'<td class="blob-code blob-code-inner blob-code-hunk">{escape(line)}</td>'
        else:
            kind, cells = _LINE_KINDS.get(line[:1], "context"), ""
            for sign in "-+":
                if kind == "context" or line[0] == sign:
                    cells += f'<td data-line-number="{numbers[sign]}" class="blob-num"></td>'
                    numbers[sign] -= 1
                else:
                    cells += '<td class="blob-num empty-cell"></td>'
            cells += (
                f'<td class="blob-code blob-code-{kind}">\n<span class="blob-code-inner '
                f'blob-code-marker-{kind}">{escape(line[1:]) or "<br>"}</span>\n</td>'
            )
        rows = f"<tr>{cells}</tr>{rows}"
    table = f'<table class="diff-table tab-size js-diff-table">{rows}</table>'
    return f'<div class="blob-wrapper border-bottom">{table}</div>' if rows else ""


def _review_comment(view, comment):
    anchor = f"discussion_r{comment['id']}"
    when = comments.timestamp(anchor, comment["created_at"])
    return (
        f'<div id="{anchor}" class="{comments.GROUP} comment js-comment review-comment">'
        f"{comments.content(view, comment, when, anchor, text.markdown(view, comment['body']))}"
        "</div>\n"
    )
