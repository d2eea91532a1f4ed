// The searchable list of pull requests.

const MARKS = ["backport", "backported", "partly backported", "revert", "reverted", "partly reverted",
  "restored", "incomplete"];

const markBadges = (pull) => (pull.marks ?? []).map((mark) => badge(mark));

function pullRow(pull) {
  return h("tr", {},
    h("td", { class: "name" }, pull.name),
    h("td", { class: "title" },
      itemLink(pull, h("bdi", {}, pull.title ?? "(title not read)")), " ", markBadges(pull)),
    h("td", {}, badge(pull.state ?? "unknown")),
    RELEASES.length > 0 && h("td", { class: "wide" }, releaseLinks(pull)),
    h("td", { class: "wide" }, h("code", {}, pull.base)),
    h("td", { class: "wide" }, pull.author),
    h("td", { class: "name wide" }, day(pull.created_at)));
}

function pullsView(query) {
  const menus = {
    state: ["State", "All states", ["open", "draft", "merged", "closed"]],
    is: ["Is", "All kinds", MARKS],
    base: ["Base branch", "All bases", distinct(PULLS.map((pull) => pull.base))],
    label: ["Label", "All labels", distinct(PULLS.flatMap((pull) => pull.labels))],
    ...(RELEASES.length && { tag: ["Release", "All releases", RELEASES.map((release) => release.name)] }),
  };
  const results = (typed, paging) => {
    const { state, is, base, label, tag } = Object.fromEntries(query);
    if (RELEASE_BY_NAME.get(tag)?.refusal) return refusal(RELEASE_BY_NAME.get(tag).refusal);
    const found = PULLS.filter((pull) =>
      (!state || statesOf(pull).includes(state)) &&
      (!is || pull.marks?.includes(is)) &&
      (!base || pull.base === base) &&
      (!label || pull.labels?.includes(label)) &&
      (!tag || releasesOf(pull).includes(tag)));
    const wide = [RELEASES.length && "Release", "Base", "Author", "Opened"].filter(Boolean);
    const headers = ["Number", "Title", "State", ...wide.map((name) => h("span", { class: "wide" }, name))];
    const draw = (shown) => table("Pull requests", headers, shown.map(pullRow));
    return search(found, typed, (matches) => paged(matches, "pull request", draw, paging));
  };
  const hint = "Words, number, URL, author:…";
  return [heading("Pull requests"), filtered("pulls", query, hint, menus, results)];
}
