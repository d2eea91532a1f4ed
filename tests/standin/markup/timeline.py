"""A pull request's timeline: rows in groups, with the middle of a long one behind "Load more"."""

from itertools import accumulate, groupby

from .. import facts
from . import comments, events, references, reviews
from .parts import cursor, cursor_range, load_more, plural

_ITEMS_AT_EACH_END = 30
_GROUP_PREFIXES = {
    "commented": "IC",
    "reviewed": "PRR",
    "line-commented": "PRRT",
    "committed": "C",
    "cross-referenced": "CRE",
    "referenced": "REFE",
    "merged": "ME",
    "labeled": "LE",
    "assigned": "AE",
}
_STANDS_ALONE = {"commented", "reviewed", "line-commented"}


def render(view):
    runs = _runs(view)
    edge = min(_ITEMS_AT_EACH_END, view.site.page_size)
    start, end = _rows_holding(edge, runs), len(runs) - _rows_holding(edge, runs[::-1])
    loader = (
        '<div id="js-timeline-progressive-loader" data-timeline-item-src="'
        f'{view.repo.name}/timeline_focused_item?before_cursor={cursor(len(runs))}"></div>'
    )
    if start >= end:
        return loader + _groups(view, runs)
    form = _form(view, runs, start, end)
    return loader + _groups(view, runs[:start]) + _container(form) + _groups(view, runs[end:])


def more_items(view):
    if not (span := cursor_range(view, "after_cursor", "before_cursor")):
        return None
    runs, (start, end) = _runs(view), span
    stop = start + _rows_holding(view.site.page_size, runs[start:end])
    following = _container(_form(view, runs, stop, end)) if stop < end else ""
    return _container(_groups(view, runs[start:stop]) + following)


def _rows_holding(items, runs):
    """How many rows it takes to show that many items. Unlike GitHub, this never splits a row."""
    totals = enumerate(accumulate(map(len, runs)), start=1)
    return next((rows for rows, total in totals if total >= items), len(runs))


def _runs(view):
    return facts.runs(facts.timeline(view.repo, view.item))


def _container(content):
    return f'<div id="js-progressive-timeline-item-container">{content}</div>\n'


def _form(view, runs, start, end):
    return load_more(
        f"{view.path}/timeline_more_items",
        {"after_cursor": cursor(start), "before_cursor": cursor(end)},
        plural(sum(map(len, runs[start:end])), "hidden item"),
    )


def _group_key(run):
    kind = run[0]["event"]
    return (kind, run[0]["id"]) if kind in _STANDS_ALONE else kind == "committed"


def _groups(view, runs):
    html = []
    for group in (list(group) for _, group in groupby(runs, _group_key)):
        event = group[0][0]
        if event["event"] == "committed":
            rows = references.commits(view, [run[0] for run in group])
        else:
            rows = "".join(_row(view, run) for run in group)
        serial = event.get("id") or event.get("sha") or event["source"]["id"]
        gid = event.get("node_id") or f"{_GROUP_PREFIXES.get(event['event'], 'EV')}_{serial}"
        html.append(
            '<div class="js-timeline-item js-timeline-progressive-focus-container" '
            f'data-gid="{gid}">\n{rows}</div>\n'
        )
    return "".join(html)


def _row(view, run):
    match run[0]["event"]:
        case "commented":
            return comments.comment(view, run[0])
        case "reviewed":
            return reviews.review(view, run[0])
        case "line-commented":
            return reviews.threads_row(view, run[0])
        case "cross-referenced":
            return references.cross_references(view, run)
        case "referenced":
            return references.commit_references(view, run)
    return events.sentence(view, run)
