"""Lists what one page states: what GitHub marks, how a push landed it, and what its texts say."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Final
from urllib.parse import urlsplit

from prcrawl.items import Commit, Event, Evidence, Fate, Issue, Link, Page, Pull, Record, Relation
from prcrawl.relations.comments import read_comment
from prcrawl.relations.facts import (
    KEPT_NUMBER,
    RELAND,
    edge,
    is_on_trunk,
    is_sync,
    pull_number_in,
    row_url,
    sha_of,
    subject_of,
)
from prcrawl.relations.text import Statement, read, read_landings
from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import read_prose
from prcrawl.relations.text.phrases import pattern
from prcrawl.relations.text.reading import statements_of
from prcrawl.urls import Ref, commit_id, host_of, number_id, parse_id, ref_of_path, same_repo

# The rules by which GitHub itself, and not a keyword in a text, says what closes an issue.
CLOSING_MARKS = ("linked-issue", "linked-pull", "closed-by")
# A link in a comment, or to a commit. It is no sign of a backport, since talk links to anything.
WRITTEN_LINK = "written-link"
_STATES: dict[str | None, Fate] = {"open": "open", "closed": "closed", "merged": "merged"}
_STATED: Final = ("backport_of", "reverts", "closes", "relands")
_FOLLOW_OF_KIND: dict[str | None, str] = {"pull": "pulls", "issue": "issues", "commit": "commits"}

# The names of the rules. The join checks the first two against what it knows of the commit.
CLOSING_COMMIT = "closing-commit"
CREDITING_COMMIT = "crediting-commit"
LANDED_COMMENT = "landed-comment"
GIT_LANDED = "git-landed"
# A bot says that it landed and names no commit, so the pull request's last commit stands in.
MERGE_BOT = "merge-bot"

_SHA = r"`?(?:https?://\S{1,200}/commit/|[\w.-]{1,99}/[\w.-]{1,100}@)?([0-9a-f]{7,40})\b`?"
# "Landed in A...B" is from node-core-utils, lib/landing_session.js. Meta's import bot writes
# "merged this pull request in" and "This pull request has been merged in".
_LANDED = pattern(
    r"(?:^|(?<=[.!,] ))(?:@\S{1,40} |this pull request has been )?"
    r"(?:landed|merged|pushed|committed)(?: manually| this pull request)?"
    r"(?: (?:to|on|in|into) `?(?P<branch>[\w./-]{1,100})`?)? (?:in|as)(?: commit)?:? "
    rf"(?:[0-9a-f]{{7,40}}\.\.\.?)?{_SHA}",
    re.I | re.M,
)
# From bors-ng, lib/worker/batcher/message.ex at 06003c2.
_BORS_COMMENT = pattern(r"Pull request successfully merged into \S+", re.NOFLAG)
BORS_TITLE = "[Merged by Bors] - "
# From pytorch, .github/scripts/trymerge.py, which puts the label `merged` on what it lands.
_MERGE_BOTS = ("pytorchmergebot", "facebook-github-bot")
_REPLACED = pattern(
    r"\b(?:in favou?r of|super[sc]eded by|replaced by|duplicate of) \S{0,200}(?:#|/pull/)\d"
)
_CREDIT = (
    r"(?:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)|^merge[sd]?):? +"
    r"(?:#|gh-|{repo}#|\S+/{repo}/pull/){number}\b"
)


def relations_of(page: Page) -> list[Relation]:
    """Return the relations that GitHub marks on the page and those that its text states."""
    record = page.record
    relations = list(marked_relations(page))
    if isinstance(record, Pull):
        relations += _pushed(record, page.events)
        relations += _in_texts(record, page)
    if isinstance(record, Commit):
        ref = Ref("commit", record.repo, sha=record.sha)
        relations += _of_commit(ref, record.message, pull_number_in(record.message), record.url)
    return relations


def under_current_name(relations: list[Relation], names: Mapping[str, str]) -> list[Relation]:
    """Rename the ids that a text wrote with a former name, which `names` has in lower case."""
    if not names:
        return relations

    def renamed(item: str) -> str:
        ref = parse_id(item)
        if ref is None:
            return item
        return names.get(ref.repo.lower(), ref.repo) + item.removeprefix(ref.repo)

    found = []
    for relation in relations:
        source, target = renamed(relation.source), renamed(relation.target)
        if source != target:
            found.append(replace(relation, source=source, target=target))
    return found


def outlinks_of(page: Page) -> set[tuple[str, str]]:
    """Return what a crawl can follow: each id, with the value of `follow` that selects it."""
    own = page.record.id.lower()
    return {(item, follow) for item, follow in _outlinks(page) if item.lower() != own}


def _outlinks(page: Page) -> Iterator[tuple[str, str]]:
    record = page.record
    own_commits = []
    if isinstance(record, Pull):
        own_commits = record.commits
        if record.merge_commit:
            yield commit_id(record.repo, record.merge_commit), "commits"
        for sha in own_commits:
            yield commit_id(record.repo, sha), "pr-commits"
        for issue in record.closes or ():
            yield issue, "issues"
    if isinstance(record, Issue):
        for pull in record.closed_by:
            yield pull, "pulls"
    for relation in page.relations:
        if relation.relation in ("backport_of", "reverts"):
            for end in (relation.source, relation.target):
                # A pull request's own commits are read from its timeline.
                if sha_of(end) not in own_commits:
                    yield end, _follow_of(end)
        elif relation.evidence[0].rule == LANDED_COMMENT:
            yield relation.target, "commits"
    for event in page.events:
        if event.target and event.kind in ("cross_referenced", "referenced", "closed"):
            yield event.target, _FOLLOW_OF_KIND.get(event.target_kind, _follow_of(event.target))
    for link in page.links:
        if link.target in (None, record.id) or link.zone == "chrome":
            continue
        if link.kind == "commit":
            continue
        ref = ref_of_path(urlsplit(link.url).path)
        if ref and ref.kind in ("pull", "issue"):
            yield str(link.target), _FOLLOW_OF_KIND[ref.kind]


def _follow_of(item: str) -> str:
    return "commits" if sha_of(item) else "pulls"


def marked_relations(page: Page) -> Iterator[Relation]:
    """Yield the relations shown by a page's header, sidebar, timeline and written links."""
    record = page.record
    if isinstance(record, Pull):
        if record.merge_commit:
            words = f"merged commit {record.merge_commit[:7]} into {record.base_ref}"
            merged = commit_id(record.repo, record.merge_commit)
            evidence = Evidence(record.url, words, "merge")
            yield edge(record.id, "merged_as", merged, evidence, record.base_ref)
        for issue in record.closes or ():
            yield edge(record.id, "closes", issue, Evidence(record.url, issue, "linked-issue"))
    if isinstance(record, Issue):
        for pull in record.closed_by:
            yield edge(pull, "closes", record.id, Evidence(record.url, pull, "linked-pull"))
    for event in page.events:
        if event.target:
            yield from _of_event(record, event, event.target)
    for link in page.links:
        if link.target and link.target != record.id:
            yield from _of_link(page, link, link.target)


def _of_link(page: Page, link: Link, target: str) -> Iterator[Relation]:
    # A link that an older release stored has no role.
    if link.role in ("written", None) and link.zone == "body" and not sha_of(target):
        words, rule = link.text or target, "description-link"
    elif link.role == "written":
        # The text of a link in a commit's message differs between pages and the API.
        words, rule = link.url, WRITTEN_LINK
    else:
        return
    url = page.record.url
    # A user's pipeline may have removed events.
    if link.event is not None and link.event < len(page.events):
        url = row_url(page.record, page.events[link.event])
    yield edge(page.record.id, "references", target, Evidence(url, words, rule))


def _of_event(record: Record, event: Event, target: str) -> Iterator[Relation]:
    url = row_url(record, event)
    words = event.title or subject_of(event.body) or target
    if event.kind == "committed":
        yield edge(record.id, "has_commit", target, Evidence(url, words, "commit-row"))
    elif event.kind == "cross_referenced":
        reference = edge(target, "references", record.id, Evidence(url, words, "cross-reference"))
        reference.state = _STATES.get(event.state)
        yield reference
    elif event.kind == "referenced":
        yield edge(target, "references", record.id, Evidence(url, words, "commit-reference"))
    elif event.kind == "closed":
        yield edge(target, "closes", record.id, Evidence(url, words, "closed-by"))


def _pushed(pull: Pull, events: list[Event]) -> Iterator[Relation]:
    """Yield a `merged_as` for each sign that a bot or a push landed a closed pull request."""
    if pull.state != "closed":
        return
    # What came before a reopening was taken back, as when pytorchmergebot reverts.
    reopenings = (at for at, event in enumerate(events) if event.kind == "reopened")
    events = events[max(reopenings, default=0) :]
    if notice := _bot_notice(pull, events):
        if last := pull.head_sha or next(reversed(pull.commits), None):
            yield replace(_merged_as(pull, last, notice), confidence="medium")
    elif any(_REPLACED.search(_comment(event)) for event in events):
        return
    for event in events:
        if event.kind == "commented":
            yield from _landed_by_comment(pull, event)
        elif ref := _in_own_repo(pull, event):
            yield from _landed_by_commit(pull, event, ref)


def _merged_as(pull: Pull, sha: str, evidence: Evidence) -> Relation:
    return edge(pull.id, "merged_as", commit_id(pull.repo, sha), evidence, pull.base_ref)


def _comment(event: Event) -> str:
    """Return the text of a comment, or "" for any other event."""
    if event.kind == "commented" and event.body:
        return event.body
    return ""


def _in_own_repo(pull: Pull, event: Event) -> Ref | None:
    """Return an event's target, unless it is in another repository, which has its own numbers."""
    ref = parse_id(event.target or "")
    if ref and same_repo(ref.repo, pull.repo):
        return ref
    return None


def _bot_notice(pull: Pull, events: list[Event]) -> Evidence | None:
    if pull.title and pull.title.startswith(BORS_TITLE):
        return Evidence(pull.url, pull.title, MERGE_BOT)
    merged_labels = [label for label in pull.labels if label.lower() == "merged"]
    for event in events:
        if said := _BORS_COMMENT.match(_comment(event)):
            return Evidence(row_url(pull, event), said[0], MERGE_BOT)
        if event.actor not in _MERGE_BOTS:
            continue
        if event.kind == "labeled" and event.label in merged_labels:
            return Evidence(row_url(pull, event), f"{event.actor} labelled it merged", MERGE_BOT)
    return None


def _landed_by_comment(pull: Pull, event: Event) -> Iterator[Relation]:
    said = _LANDED.search(_comment(event))
    if not said:
        return
    # The words may be in a quotation, where they are someone else's.
    if said[0][:6] not in read_prose(said.string).stated:
        return
    base = (pull.base_ref or "").removesuffix("-staging")
    if said["branch"] in (None, base, f"{base}-staging"):
        yield _merged_as(pull, said[2], Evidence(row_url(pull, event), said[0], LANDED_COMMENT))


def _landed_by_commit(pull: Pull, event: Event, ref: Ref) -> Iterator[Relation]:
    if not ref.sha:
        return
    if event.kind == "closed":
        rule = CLOSING_COMMIT
    elif event.kind == "referenced" and _credits(pull, event.body or ""):
        rule = CREDITING_COMMIT
    else:
        return
    # The commit may have landed another pull request, but a backport may keep an earlier number.
    number = pull_number_in(event.body) or pull.number
    if number > pull.number:
        return
    if number < pull.number and is_on_trunk(pull):
        return
    words = subject_of(event.body) or ref.id
    yield _merged_as(pull, ref.sha, Evidence(row_url(pull, event), words, rule))


def _credits(pull: Pull, message: str) -> bool:
    credit = _CREDIT.format(repo=re.escape(pull.repo), number=pull.number)
    if re.search(credit, message, re.I | re.M):
        return True
    return _says_it_lands(message, pull)


def _says_it_lands(message: str, pull: Pull) -> bool:
    """Whether a commit has the pull request's number in its subject, or in a trailer."""
    landings = read_landings(pull.repo, message, host=host_of(pull.url))
    return any(landing.target == pull.id for landing in landings)


def _in_texts(pull: Pull, page: Page) -> Iterator[Relation]:
    host = host_of(pull.url)
    change = Change(
        pull.repo,
        pull.number,
        pull.title,
        pull.body,
        host,
        base=pull.base_ref,
        head=pull.head_ref,
        default_branch=pull.default_branch,
    )
    for said in statements_of(change, *_STATED):
        yield _edge(pull.id, said, _as_linked(said.target, pull, page.links), pull.url)
    for event in page.events:
        for report in read_comment(pull.repo, _comment(event), host):
            if report.backport:
                evidence = Evidence(row_url(pull, event), report.text, report.rule)
                yield edge(report.backport, "backport_of", pull.id, evidence, report.branch)
        if ref := _in_own_repo(pull, event):
            yield from _of_row(pull, event, ref)


def _edge(source: str, said: Statement, target: str, url: str) -> Relation:
    if said.relation in ("backport_of", "reverts", "closes"):
        evidence = Evidence(url, said.text, said.rule)
        relation = edge(source, said.relation, target, evidence, said.branch)
    else:
        relation = edge(source, "references", target, Evidence(url, said.text, RELAND))
    if said.extent == "part":
        relation.extent = "part"
    return relation


def _as_linked(target: str, pull: Pull, links: list[Link]) -> str:
    """Return the target as GitHub linked it, since the text may use a repository's old name."""
    ref = parse_id(target)
    if ref is None:
        return target
    if same_repo(ref.repo, pull.repo):
        return target
    # In `#12 from owner/name`, GitHub links the wrong `#12`.
    if not re.search(rf"{re.escape(ref.repo)}[#/@]", pull.body or "", re.I):
        return target
    linked = (link.target for link in links if link.zone == "body")
    spellings = {item.lower(): item for item in linked if item}
    if target.lower() in spellings:
        return spellings[target.lower()]
    own = number_id(pull.repo, ref.number)
    return own if own.lower() in spellings else target


def _of_row(pull: Pull, event: Event, ref: Ref) -> Iterator[Relation]:
    url, message = row_url(pull, event), event.body or ""
    number = pull_number_in(message)
    if event.kind == "committed" and not is_sync(pull):
        yield from _of_commit(ref, message, number, url)
        if number and number != pull.number and not is_on_trunk(pull):
            yield _kept_number(ref, number, message, url)
    elif event.kind == "referenced":
        # A copy keeps the number in its original's subject.
        if number == pull.number and pull.merge_commit not in (None, ref.sha):
            number = None
        yield from _of_commit(ref, message, number, url)
        if ref.sha not in (pull.merge_commit, *pull.commits) and _says_it_lands(message, pull):
            yield _kept_number(ref, pull.number, message, url)
    elif event.kind == "cross_referenced" and event.target_kind == "pull":
        for said in read(ref.repo, ref.number, event.title, None, host=host_of(url)):
            if said.target.lower() == pull.id.lower():
                yield _edge(ref.id, said, pull.id, url)


def _kept_number(ref: Ref, number: int, message: str, url: str) -> Relation:
    """State a backport that the join keeps only if the commit's branch and subject bear it out."""
    evidence = Evidence(url, subject_of(message), KEPT_NUMBER)
    return edge(ref.id, "backport_of", number_id(ref.repo, number), evidence)


def _of_commit(ref: Ref, message: str | None, number: int | None, url: str) -> Iterator[Relation]:
    title, _, body = (message or "").partition("\n")
    change = Change(ref.repo, number, title, body, host_of(url), ref.sha)
    for said in statements_of(change, *_STATED):
        yield _edge(ref.id, said, said.target, url)
