// One pull request: its state, gaps, graph, and every relation with its evidence.

const TIES_A_PAGE = 20;

function evidenceList(evidence = []) {
  return h("ul", { class: "evidence" }, evidence.map(([url, text, rule]) =>
    h("li", {}, siteLink(url, rule), " ", text && h("q", {}, text))));
}

function tieSummary(tie) {
  return h("div", {},
    itemLink(tie, h("b", {}, tie.name)), " ", h("bdi", {}, tie.title), " ",
    tie.notes ? badge(tie.notes.join(", "), "note") : badge(tie.state),
    tie.unread && h("span", { class: "muted" }, " not crawled"));
}

function groupList(group) {
  const draw = (ties) => h("ul", { class: "ties" },
    ties.map((tie) => h("li", {}, tieSummary(tie), evidenceList(tie.evidence))));
  return h("section", { "data-relation": group.relation },
    h("h3", { tabindex: -1 }, `${group.heading} (${figure(group.ties.length)})`),
    paged(group.ties, "relation", draw, { size: TIES_A_PAGE, quiet: true }));
}

function relations(pull) {
  if (!pull.groups) return h("p", { class: "muted" }, "No relation was found in what was read.");
  const lists = new Map(pull.groups.map((group) => [group, groupList(group)]));
  const caption = h("figcaption", {});
  const actions = {
    explain: (group, tie) => refill(caption,
      h("div", { class: "muted" }, group.heading), tieSummary(tie), evidenceList(tie.evidence)),
    list: (group) => lists.get(group).querySelector("h3").focus(),
  };
  const telling = ({ relation }) => ["backport_of", "reverts"].includes(relation);
  const first = pull.groups.find(telling) ?? pull.groups[0];
  actions.explain(first, first.ties[0]);

  const canvas = h("div", {});
  let drawnWidth = 0;
  new ResizeObserver((_, observer) => {
    if (!canvas.isConnected) return observer.disconnect();
    if (canvas.clientWidth === drawnWidth) return;
    drawnWidth = canvas.clientWidth;
    requestAnimationFrame(() => refill(canvas, graph(pull, drawnWidth, actions)));
  }).observe(canvas);
  return [h("figure", {}, canvas, caption), [...lists.values()]];
}

function gapNotice(pull) {
  const draw = (gaps) => h("ul", {}, gaps.map(([words, url]) => h("li", {}, siteLink(url, words))));
  return pull.gaps && h("div", { class: "notice" },
    h("b", {}, "Incomplete: this story may lack something."),
    paged(pull.gaps, "gap", draw, { size: 5, quiet: true }));
}

function storyView(pull) {
  const facts = [
    pull.base && [pull.head && h("code", {}, pull.head), " into ", h("code", {}, pull.base)],
    pull.created_at && `opened ${day(pull.created_at)}${pull.author ? ` by ${pull.author}` : ""}`,
    pull.closed_at && `${pull.state === "merged" ? "merged" : "closed"} ${day(pull.closed_at)}`,
    pull.milestone && `milestone ${pull.milestone}`,
    pull.fetched_at && `read ${day(pull.fetched_at)}`,
    pull.labels?.map((label) => badge(label, "label")),
    siteLink(pull.url, "Open on GitHub"),
  ];
  return [
    heading(h("span", { class: "muted" }, pull.name), " ", h("bdi", {}, pull.title)),
    h("p", { class: "facts" }, badge(pull.state ?? "unknown"),
      facts.map((fact) => fact && h("span", {}, fact))),
    pull.verdicts?.map((verdict) => h("p", { class: "notice verdict" }, verdict)),
    gapNotice(pull),
    outstandingNotice(pull),
    relations(pull),
    pull.doubt && h("p", { class: "muted" }, pull.doubt),
    pull.body && h("section", {}, h("h3", {}, "Description"), h("pre", {}, pull.body),
      pull.body_cut && h("p", { class: "muted" },
        `${counted(pull.body_cut, "more character")} in pulls.jsonl and `,
        siteLink(pull.url, "on GitHub"))),
  ];
}
