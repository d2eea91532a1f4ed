// One pull request: its state, gaps, graph, and every relation with its evidence.

const NEIGHBOURS_PER_PAGE = 20;
const EVIDENCE_IN_CAPTION = 2;
const [RULES] = section("rules");

function evidenceList(evidence = []) {
  return h("ul", { class: "evidence" }, evidence.map(([url, text, rule]) =>
    h("li", { title: RULES[rule] }, siteLink(url, rule), " ", text && h("q", {}, text))));
}

function neighbourSummary(neighbour) {
  return h("div", {},
    itemLink(neighbour, h("b", {}, neighbour.name)), " ", h("bdi", {}, neighbour.title), " ",
    neighbour.notes ? badge(neighbour.notes.join(", "), "note") : badge(neighbour.state),
    neighbour.unread && h("span", { class: "muted" }, " not crawled"),
    neighbour.own_state && h("div", { class: "muted" }, neighbour.own_state));
}

function groupList(group) {
  const draw = (neighbours) => h("ul", { class: "entries" },
    neighbours.map((neighbour) =>
      h("li", {}, neighbourSummary(neighbour), evidenceList(neighbour.evidence))));
  return h("section", { "data-relation": group.relation },
    h("h3", { tabindex: -1 }, `${group.heading} (${figure(group.neighbours.length)})`),
    paged(group.neighbours, "relation", draw, { size: NEIGHBOURS_PER_PAGE, quiet: true }));
}

function relations(pull) {
  if (!pull.groups) return h("p", { class: "muted" }, "No relation was found in what was read.");
  const lists = new Map(pull.groups.map((group) => [group, groupList(group)]));
  const caption = h("figcaption", {});
  let chosen;
  const actions = {
    isChosen: (neighbour) => neighbour === chosen,
    choose: (group, neighbour, box) => {
      chosen = neighbour;
      box?.ownerSVGElement.querySelector(".chosen")?.classList.remove("chosen");
      box?.classList.add("chosen");
      refill(caption,
        h("div", { class: "muted" }, group.heading, h("span", { class: "hint" }, " · click a box for its evidence, and again to open it")),
        neighbourSummary(neighbour), evidenceList(neighbour.evidence?.slice(0, EVIDENCE_IN_CAPTION)),
        neighbour.evidence?.length > EVIDENCE_IN_CAPTION && h("div", { class: "evidence" },
          `${figure(neighbour.evidence.length - EVIDENCE_IN_CAPTION)} more in the list below`));
    },
    list: (group) => lists.get(group).querySelector("h3").focus(),
  };
  const isBackportOrRevert = ({ relation }) => ["backport_of", "reverts"].includes(relation);
  const first = pull.groups.find(isBackportOrRevert) ?? pull.groups[0];
  actions.choose(first, first.neighbours[0]);

  const canvas = h("div", {});
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (!canvas.isConnected || canvas.clientWidth === drawnWidth) return;
    drawnWidth = canvas.clientWidth;
    requestAnimationFrame(() => refill(canvas, graph(pull, drawnWidth, actions)));
  }).observe(canvas);
  const evidence = pull.groups.flatMap((group) => group.neighbours).flatMap((neighbour) => neighbour.evidence ?? []);
  const rules = distinct(evidence.map(([, , rule]) => rule)).map((rule) => [rule, RULES[rule]]);
  return [h("figure", {}, canvas, caption), [...lists.values()], legend("What each rule read", rules)];
}

function gapNotice(pull) {
  return pull.gaps && h("div", { class: "notice" },
    h("b", {}, "Incomplete: "), "parts of its page were not read. ", h("a", { href: "#coverage" }, "What this means"),
    h("ul", {}, pull.gaps.map(([words, url]) => h("li", {}, siteLink(url, words)))));
}

function storyView(pull) {
  const facts = [
    pull.base && [pull.head && h("code", {}, pull.head), " into ", h("code", {}, pull.base)],
    pull.created_at && `opened ${day(pull.created_at)}${pull.author ? ` by ${pull.author}` : ""}`,
    pull.closed_at && `${pull.state === "merged" ? "merged" : "closed"} ${day(pull.closed_at)}`,
    pull.milestone && `milestone ${pull.milestone}`,
    pull.fetched_at && `read ${day(pull.fetched_at)}`,
    pull.labels?.map((label) => badge(label, "label")),
    webAddress(pull.url) && siteLink(pull.url, "Open on GitHub"),
  ];
  return [
    heading(h("span", { class: "muted" }, pull.name), " ", h("bdi", {}, pull.title)),
    h("p", { class: "facts" }, badge(pull.state ?? "unknown"),
      facts.map((fact) => fact && h("span", {}, fact))),
    pull.verdicts?.map((verdict) => h("p", { class: "notice verdict" }, verdict)),
    pull.shipped && h("p", { class: "notice shipped", "data-tone": "merged" },
      h("b", {}, pull.shipped[0]), " ", pull.shipped[1]),
    outstandingNotice(pull),
    gapNotice(pull),
    relations(pull),
    pull.warning && h("p", { class: "muted" }, pull.warning),
    pull.body && h("section", {}, h("h3", {}, "Description"), h("pre", {}, pull.body),
      pull.body_cut && h("p", { class: "muted" },
        `${counted(pull.body_cut, "more character")} in pulls.jsonl and `,
        siteLink(pull.url, "on GitHub"))),
  ];
}
