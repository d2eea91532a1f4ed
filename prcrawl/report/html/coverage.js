// What the crawl read, and what it did not.

const UNREAD_PAGES = section("unread");
const [LAST_RUN] = CRAWL.runs;
const INCOMPLETE = Object.entries({ pull: "pull request", issue: "issue", commit: "commit" })
  .filter(([kind]) => CRAWL.incomplete[kind])
  .map(([kind, noun]) => counted(CRAWL.incomplete[kind], noun));

// Fills the line under the header, which says on every view how much was read.
function showCoverageLine(line) {
  const { own_pulls, pulls_on_site, failures, doubts } = CRAWL;
  const share = pulls_on_site === null
    ? counted(own_pulls, "pull request")
    : `${figure(own_pulls)} of ${counted(pulls_on_site, "pull request")}`;
  const flaws = [
    doubts.length && "the crawl is partial",
    INCOMPLETE.length && `${new Intl.ListFormat("en").format(INCOMPLETE)} incomplete`,
    failures && `${counted(failures, "page")} failed`,
    LAST_RUN && LAST_RUN.outcome !== "finished" && `last run: ${LAST_RUN.outcome}`,
  ].filter(Boolean);
  const when = LAST_RUN ? `, last on ${day(LAST_RUN.started_at)}` : "";
  if (flaws.length) line.dataset.tone = "incomplete";
  refill(line, [`${share} read${when}`, ...flaws].join(" · "), " · ",
    h("a", { href: "#coverage" }, "details"));
}

const plainRow = (...cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));

function runRow(run) {
  const given = Object.entries(run.arguments).map(([name, value]) => `${name}=${value}`);
  return plainRow(String(run.run), run.started_at, run.outcome,
    figure(run.requests), h("code", {}, given.join(" ")));
}

function unreadTable(pages) {
  return table("Pages not read in full", ["Page", "What is missing"], pages.map((page) =>
    h("tr", {}, h("td", { class: "title" }, itemLink(page, page.name)),
      h("td", {}, page.words.map((words) => h("div", {}, words))))));
}

function gapEntry({ part, count, holds, why, matters, remedy }) {
  return h("li", {},
    h("div", {}, h("b", {}, part), ` · ${counted(count, "gap")} `,
      matters ? badge("could hide a backport", "missing") : badge("does not affect the gate", "note")),
    h("div", {}, `Not read: ${holds}, because ${why}.`),
    h("div", { class: "muted" }, withCode(remedy)));
}

function coverageView() {
  const { counts, doubts, gaps, runs } = CRAWL;
  const tiles = {
    "Pull requests on the site": CRAWL.pulls_on_site,
    "Selected and read": (counts.pull ?? 0) - (counts.followed ?? 0),
    "Only followed": counts.followed ?? 0,
    "Issue pages": counts.issue ?? 0,
    "Commit pages": counts.commit ?? 0,
    "Incomplete pull requests": CRAWL.incomplete.pull ?? 0,
    "Incomplete issues": CRAWL.incomplete.issue ?? 0,
    "Incomplete commits": CRAWL.incomplete.commit ?? 0,
    "Failed pages": CRAWL.failures,
  };
  return [
    heading("Coverage"),
    doubts.length
      ? h("div", { class: "notice" }, h("b", {}, "This crawl is partial: "), `${doubts.join("; ")}.`,
        CRAWL.remedies.map((line) => h("div", {}, withCode(line))))
      : h("p", {}, "Every pull request that the site counted was read."),
    h("dl", { class: "tiles" }, Object.entries(tiles).map(([name, count]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, count === null ? "unknown" : figure(count))))),
    h("h3", {}, "Gaps"),
    h("p", { class: "muted" }, "A gap is a part of a page that was not read. The rest of the page is stored, ",
      "and its record is marked incomplete. A failed page was not read at all, and the next crawl tries it again."),
    gaps.length
      ? h("section", { "aria-label": "Gaps" }, h("ul", { class: "entries" }, gaps.map(gapEntry)))
      : h("p", {}, "No stored page has a gap."),
    UNREAD_PAGES.length > 0 && [
      h("h3", {}, "Pages not read in full"),
      paged(UNREAD_PAGES, "page", unreadTable, { size: 20, quiet: true }),
    ],
    h("h3", {}, "Latest runs"),
    table("Runs", ["Run", "Started", "Outcome", "Requests", "Arguments"], runs.map(runRow)),
    h("p", { class: "muted" }, `Written by prcrawl ${CRAWL.version}.`),
  ];
}
