"""Lists the relations that one page states, and reads those in its titles, texts and comments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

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
    says_it_lands,
    subject_of,
)
from prcrawl.relations.text import Statement, prose, read, read_relands
from prcrawl.urls import Ref, commit_id, host_of, number_id, parse_id, ref_of, same_repo


def relations_of(page: Page) -> list[Relation]:
    """Return the relations that GitHub marks on the page and those that its text states."""
    return [
        *marked_relations(page),
        *pushed_relations(page),
        *_in_texts(page),
    ]


def under_current_name(relations: list[Relation], names: Mapping[str, str]) -> list[Relation]:
    """Rename the ids that a text wrote with a former name, which `names` has in lower case."""
    if not names:
        return relations

    def renamed(item: str) -> str:
        ref = parse_id(item)
        if ref is None or ref.repo.lower() not in names:
            return item
        return names[ref.repo.lower()] + item.removeprefix(ref.repo)

    found = []
    for relation in relations:
        source, target = renamed(relation.source), renamed(relation.target)
        if source != target:
            found.append(replace(relation, source=source, target=target))
    return found


def relands_of(pull: Pull) -> list[Statement]:
    """Return what a pull request's title and description say that it lands again."""
    return read_relands(pull.repo, pull.number, pull.title, pull.body, host=host_of(pull.url))


def _edges(source: str, statements: Iterable[Statement], url: str) -> Iterator[Relation]:
    for each in statements:
        if each.relation == "relands":
            relation = edge(source, "references", each.target, Evidence(url, each.text, RELAND))
        elif each.relation == "lands":
            continue
        else:
            evidence = Evidence(url, each.text, each.rule)
            relation = edge(source, each.relation, each.target, evidence, each.branch)
        yield replace(relation, extent="part") if each.extent == "part" else relation


def _in_texts(page: Page) -> Iterator[Relation]:
    record = page.record
    if isinstance(record, Commit):
        ref = Ref("commit", record.repo, sha=record.sha)
        yield from _of_commit(ref, record.message, pull_number_in(record.message), record.url)
    if not isinstance(record, Pull):
        return
    statements = read(
        record.repo,
        record.number,
        record.title,
        record.body,
        record.base_ref,
        record.head_ref,
        record.labels,
        host=host_of(record.url),
        default_branch=record.default_branch,
    )
    statements += relands_of(record)
    linked = (replace(each, target=_as_linked(each.target, page)) for each in statements)
    yield from _edges(record.id, linked, record.url)
    for event in page.events:
        if event.kind == "commented" and event.body:
            yield from _of_comment(record, event, event.body)
        # What another repository says of "#5" is about its own numbers, or its own branches.
        elif (named := parse_id(event.target or "")) and same_repo(named.repo, record.repo):
            yield from _of_row(record, event, named)


def _as_linked(target: str, page: Page) -> str:
    """Return the target as GitHub linked it, since the text may use a repository's old name."""
    ref = parse_id(target)
    if ref is None or same_repo(ref.repo, page.record.repo):
        return target
    # In `#12 from owner/name`, GitHub links the wrong `#12`.
    written = rf"{re.escape(ref.repo)}[#/@]"
    if isinstance(page.record, Pull) and not re.search(written, page.record.body or "", re.I):
        return target
    links = (link.target for link in page.links if link.zone == "body" and link.target)
    linked = {each.lower(): each for each in links}
    if target.lower() in linked:
        return linked[target.lower()]
    own = number_id(page.record.repo, ref.number)
    return own if own.lower() in linked else target


def _of_comment(pull: Pull, event: Event, body: str) -> Iterator[Relation]:
    for said in read_comment(pull.repo, body, host_of(pull.url)):
        if said.kind == "created" and said.backport:
            evidence = Evidence(row_url(pull, event), said.text, said.rule)
            yield edge(said.backport, "backport_of", pull.id, evidence, said.branch)


def _of_row(pull: Pull, event: Event, ref: Ref) -> Iterator[Relation]:
    url = row_url(pull, event)
    number = pull_number_in(event.body)
    if event.kind == "committed" and not is_sync(pull):
        yield from _of_commit(ref, event.body, number, url)
        if number and number != pull.number and not is_on_trunk(pull):
            yield _kept_number(ref, number, event, url)
    elif event.kind == "referenced":
        # A copy keeps the number in its original's subject.
        is_copy = number == pull.number and pull.merge_commit not in (None, ref.sha)
        yield from _of_commit(ref, event.body, None if is_copy else number, url)
        keeps_number = says_it_lands(event.body, pull)
        if keeps_number and ref.sha not in (pull.merge_commit, *pull.commits):
            yield _kept_number(ref, pull.number, event, url)
    elif event.kind == "cross_referenced" and event.target_kind == "pull":
        yield from _of_referring_title(pull, event, ref)


def _kept_number(ref: Ref, number: int, event: Event, url: str) -> Relation:
    """State a backport that the join keeps only if the commit's branch and subject bear it out."""
    evidence = Evidence(url, subject_of(event.body), KEPT_NUMBER)
    return edge(ref.id, "backport_of", number_id(ref.repo, number), evidence)


def _of_commit(ref: Ref, message: str | None, number: int | None, url: str) -> Iterator[Relation]:
    title, _, body = (message or "").partition("\n")
    statements = read(ref.repo, number, title, body, sha=ref.sha, host=host_of(url))
    statements += read_relands(ref.repo, number, title, body, ref.sha, host=host_of(url))
    return _edges(ref.id, statements, url)


def _of_referring_title(record: Record, event: Event, ref: Ref) -> Iterator[Relation]:
    statements = read(ref.repo, ref.number, event.title, None, host=host_of(record.url))
    own = (each for each in statements if each.target.lower() == record.id.lower())
    return _edges(ref.id, (replace(each, target=record.id) for each in own), row_url(record, event))


# The rules by which GitHub itself, and not a keyword in a text, says what closes an issue.
CLOSING_MARKS = ("linked-issue", "linked-pull", "closed-by")
# A link in a comment, or to a commit. It is no sign of a backport, since talk links to anything.
WRITTEN_LINK = "written-link"
_STATES: dict[str | None, Fate] = {"open": "open", "closed": "closed", "merged": "merged"}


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
    record = page.record
    # A link that an older release stored has no role.
    if link.role in ("written", None) and link.zone == "body" and "#" in target:
        words, rule = link.text or target, "description-link"
    elif link.role == "written":
        # The text of a link in a commit's message differs between pages and the API.
        words, rule = link.url, WRITTEN_LINK
    else:
        return
    url = record.url
    # A user's pipeline may have removed events.
    if link.event is not None and link.event < len(page.events):
        url = row_url(record, page.events[link.event])
    yield edge(record.id, "references", target, Evidence(url, words, rule))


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
_LANDED = re.compile(
    r"(?:^|(?<=[.!,] ))(?:@\S{1,40} |this pull request has been )?"
    r"(?:landed|merged|pushed|committed)(?: manually| this pull request)?"
    r"(?: (?:to|on|in|into) `?(?P<branch>[\w./-]{1,100})`?)? (?:in|as)(?: commit)?:? "
    rf"(?:[0-9a-f]{{7,40}}\.\.\.?)?{_SHA}",
    re.IGNORECASE | re.MULTILINE,
)
# From bors-ng, lib/worker/batcher/message.ex at 06003c2.
_BORS_COMMENT = re.compile(r"Pull request successfully merged into \S+")
_BORS_TITLE = "[Merged by Bors]"
# From pytorch, .github/scripts/trymerge.py, which puts the label `merged` on what it lands.
_MERGE_BOTS = ("pytorchmergebot", "facebook-github-bot")
_REPLACED = re.compile(
    r"\b(?:in favou?r of|super[sc]eded by|replaced by|duplicate of) \S{0,200}(?:#|/pull/)\d", re.I
)
_CREDIT = (
    r"(?:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)|^merge[sd]?):? +"
    r"(?:#|gh-|{repo}#|\S+/{repo}/pull/){number}\b"
)


def pushed_relations(page: Page) -> Iterator[Relation]:
    """Yield a `merged_as` for each sign that a bot or a push landed a closed pull request."""
    pull = page.record
    if not isinstance(pull, Pull) or pull.state != "closed":
        return
    # What came before a reopening was taken back, as when pytorchmergebot reverts.
    reopened = [at for at, event in enumerate(page.events) if event.kind == "reopened"]
    events = page.events[reopened[-1] :] if reopened else page.events
    notice = _bot_notice(pull, events)
    if notice and (last := pull.head_sha or next(reversed(pull.commits), None)):
        yield replace(_merged_as(pull, last, notice), confidence="medium")
    if notice or not any(map(_names_replacement, events)):
        for event in events:
            yield from _landed_by(pull, event)


def _merged_as(pull: Pull, sha: str, evidence: Evidence) -> Relation:
    return edge(pull.id, "merged_as", commit_id(pull.repo, sha.lower()), evidence, pull.base_ref)


def _bot_notice(pull: Pull, events: list[Event]) -> Evidence | None:
    if pull.title and pull.title.startswith(_BORS_TITLE):
        return Evidence(pull.url, _BORS_TITLE, MERGE_BOT)
    for event in events:
        if event.kind == "commented" and (said := _BORS_COMMENT.match(event.body or "")):
            return Evidence(row_url(pull, event), said[0], MERGE_BOT)
        is_label = event.kind == "labeled" and event.label in pull.labels
        if is_label and event.actor in _MERGE_BOTS and str(event.label).lower() == "merged":
            return Evidence(row_url(pull, event), f"{event.actor} labelled it merged", MERGE_BOT)
    return None


def _names_replacement(event: Event) -> bool:
    return event.kind == "commented" and bool(_REPLACED.search(event.body or ""))


def _landed_by(pull: Pull, event: Event) -> Iterator[Relation]:
    url = row_url(pull, event)
    if event.kind == "commented":
        said = _LANDED.search(event.body or "")
        # `prose` leaves out quotations, in which the words are someone else's.
        if said and said[0][:6] in prose(event.body or "") and _is_base(pull, said["branch"]):
            yield _merged_as(pull, said[2], Evidence(url, said[0], LANDED_COMMENT))
        return
    ref = parse_id(event.target or "")
    if not (ref and ref.sha and same_repo(ref.repo, pull.repo)) or _lands_another_pull(
        pull, event.body
    ):
        return
    words = subject_of(event.body) or ref.id
    if event.kind == "closed":
        yield _merged_as(pull, ref.sha, Evidence(url, words, CLOSING_COMMIT))
    elif event.kind == "referenced" and _credits(pull, event.body or ""):
        yield _merged_as(pull, ref.sha, Evidence(url, words, CREDITING_COMMIT))


def _is_base(pull: Pull, branch: str | None) -> bool:
    base = (pull.base_ref or "").removesuffix("-staging")
    return branch is None or branch.removesuffix("-staging") == base


def _credits(pull: Pull, message: str) -> bool:
    pattern = _CREDIT.format(repo=re.escape(pull.repo), number=pull.number)
    return says_it_lands(message, pull) or bool(re.search(pattern, message, re.I | re.M))


def _lands_another_pull(pull: Pull, message: str | None) -> bool:
    """Whether the commit landed another pull request. A backport may keep an earlier number."""
    number = pull_number_in(message) or pull.number
    return number > pull.number or (number < pull.number and is_on_trunk(pull))


_FOLLOW_OF_KIND = {"pull": "pulls", "issue": "issues", "commit": "commits"}


def outlinks_of(page: Page) -> set[tuple[str, str]]:
    """Return each target's id, paired with the value of `follow` that selects it."""
    own = page.record.id.lower()
    return {outlink for outlink in _outlinks(page) if outlink[0].lower() != own}


def _outlinks(page: Page) -> Iterator[tuple[str, str]]:
    record = page.record
    if isinstance(record, Pull):
        if record.merge_commit:
            yield commit_id(record.repo, record.merge_commit), "commits"
        yield from ((commit_id(record.repo, sha), "pr-commits") for sha in record.commits)
        yield from ((issue, "issues") for issue in record.closes or ())
    if isinstance(record, Issue):
        yield from ((pull, "pulls") for pull in record.closed_by)
    for relation in page.relations:
        if relation.relation in ("backport_of", "reverts"):
            for end in (relation.source, relation.target):
                # A pull request's own commits are read from its timeline.
                if end.partition("@")[2] not in getattr(record, "commits", ()):
                    yield end, "commits" if "@" in end else "pulls"
        elif relation.evidence[0].rule == LANDED_COMMENT:
            yield relation.target, "commits"
    for event in page.events:
        if event.target and event.kind in ("cross_referenced", "referenced", "closed"):
            kind = event.target_kind or ("commit" if "@" in event.target else "pull")
            yield event.target, _FOLLOW_OF_KIND[kind]
    for link in page.links:
        if link.target and link.target != record.id and "#" in link.target:
            ref = ref_of(link.url, record.url) if link.zone != "chrome" else None
            if ref and ref.kind in _FOLLOW_OF_KIND:
                yield link.target, _FOLLOW_OF_KIND[ref.kind]
