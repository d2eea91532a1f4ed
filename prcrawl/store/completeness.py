"""What a store has not read, and so cannot rule out."""

from collections.abc import Iterator

from prcrawl.items import Pull
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.database import Store
from prcrawl.store.pages import record_of
from prcrawl.store.runs import past_runs

# Review threads hold no cross-reference, label or bot's notice.
_HARMLESS_PARTS = frozenset({"thread", "conversations"})
# After these answers, the number may still be a pull request.
_OPEN_ANSWERS = "'pull', 'robots', 'login'"
_SPANS_NAMED = 3

Span = tuple[int, int]


def unread_part(pull: Pull) -> str | None:
    """Says so if a part of its own page that could show a backport was not read."""
    parts = sorted({gap.part for gap in pull.gaps} - _HARMLESS_PARTS)
    return f"its {' and '.join(parts)} could not be read in full" if parts else None


class Completeness:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.repo = store.repo
        self.pulls = 0
        # Runs of numbers that may be pull requests and were not read in full, lowest first.
        self.unread: list[Span] = []
        highest = 0
        for number, is_read in self._numbers():
            self._note_unread(highest + 1, number - 1 if is_read else number)
            highest = number
        self._note_unread(highest + 1, store.fact("walked_to", 0))
        self.open_end = self._open_end()

    def _numbers(self) -> Iterator[Span]:
        """Each number that the store has met, and whether it is settled."""
        flawed = self._flawed()
        rows = self.store.db.execute(
            f"""SELECT number, max(settled), max(failed), max(listed) FROM (
                    SELECT number, kind = 'issue' OR role > 0 AS settled, 0 AS failed,
                           kind = 'pull' AND role > 0 AS listed
                    FROM items WHERE kind IN ('pull', 'issue') AND repo = ?1
                    UNION ALL
                    SELECT number, cause NOT IN ({_OPEN_ANSWERS}), 0, 0
                    FROM answers WHERE repo = ?1 AND number > 0
                      AND (cause != 'not_found' OR number <= ?2)
                    UNION ALL
                    SELECT CAST(substr(id, length(?1) + 2) AS INTEGER), 0, 1, 0 FROM failures
                    WHERE substr(id, 1, length(?1) + 1) COLLATE NOCASE = ?1 || '#'
                      AND id NOT IN (SELECT id FROM items WHERE kind = 'issue' OR flawed)
                      AND id NOT IN (SELECT id FROM answers))
                GROUP BY number ORDER BY number""",
            (self.repo, self._highest_in_use()),
        )
        for number, is_settled, has_failed, is_listed in rows:
            self.pulls += is_listed
            yield number, is_settled and not has_failed and number not in flawed

    def _highest_in_use(self) -> int:
        """A number past it that was not found has not been given out, and proves nothing."""
        highest: int = self.store.one(
            """SELECT max(?2,
                   (SELECT coalesce(max(number), 0) FROM items WHERE repo = ?1),
                   (SELECT coalesce(max(number), 0) FROM answers
                    WHERE repo = ?1 AND cause != 'not_found'))""",
            self.repo,
            self.store.fact("walked_to", 0),
        )
        return highest

    def _flawed(self) -> set[int]:
        """Commits past the site's cap are beyond every crawl, and show no ask."""
        sql = """SELECT * FROM items WHERE kind = 'pull' AND repo = ?
                 AND NOT instr(record, CAST('"gaps":[]' AS BLOB))"""
        return {
            pull.number
            for pull in map(record_of, self.store.db.execute(sql, (self.repo,)))
            for gap in pull.gaps
            if gap.part not in _HARMLESS_PARTS and (gap.is_failure or gap.part != "commits")
        }

    def _note_unread(self, low: int, high: int) -> None:
        if low > high:
            return
        if self.unread and self.unread[-1][1] == low - 1:
            low = self.unread.pop()[0]
        self.unread.append((low, high))

    def _open_end(self) -> str | None:
        """Why there may be pull requests past the highest number that the store has met."""
        on_site, walked_to = self.store.fact("pulls_on_site"), self.store.fact("walked_to")
        found = CrawlState(self.store).pulls_found(self.repo)
        if on_site is not None and found >= on_site:
            return None
        if on_site is None or walked_to is None:
            return "no crawl has established the highest number"
        failed = self.store.one(
            """SELECT count(*) FROM failures
               WHERE substr(id, 1, length(?1) + 1) COLLATE NOCASE = ?1 || '#'
                 AND id NOT IN (SELECT id FROM items)""",
            self.repo,
        )
        if self.store.fact("shortfall", 0) or on_site > found + failed:
            return f"the site counts {on_site:,} pull requests, and the store has met {found:,}"
        return None

    def doubt_above(self, number: int) -> str | None:
        """Why a later pull request may be unknown to the store, or None if none can be."""
        spans = [(max(low, number + 1), high) for low, high in self.unread if high > number]
        return _not_read(spans) if spans else self.open_end

    def doubts(self) -> list[str]:
        """Why any pull request, or a part of one, may be unknown to the store."""
        if not self.pulls:
            return ["the store holds no pull request"]
        unread = _not_read(self.unread) if self.unread else None
        return list(filter(None, [unread, self.open_end, self._unfinished()]))

    def _unfinished(self) -> str | None:
        for last in past_runs(self.store)[:1]:
            if not last.has_ended:
                why = f" ({last.message})" if last.message else ""
                return f"the last run did not finish{why}, so the store may be out of date"
            return next((f.detail for f in last.failures if f.cause == "unfinished"), None)
        return None


def _not_read(spans: list[Span]) -> str:
    count = sum(high - low + 1 for low, high in spans)
    names = [f"#{low}" if low == high else f"#{low}-{high}" for low, high in spans[:_SPANS_NAMED]]
    if count == 1:
        return f"{names[0]} was not read in full"
    more = ", …" if len(spans) > _SPANS_NAMED else ""
    return f"{count:,} numbers were not read in full ({', '.join(names)}{more})"
