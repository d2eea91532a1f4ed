// The searchable list of pull requests.

const MARKS = ["backport", "backported", "revert", "reverted", "restored", "incomplete"];

const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const markBadges = (pull) => (pull.marks ?? []).map((mark) => badge(mark));

function searchText(pull) {
  if (!pull.text) {
    const { name, title, author, base, head, labels, milestone, body, groups = [] } = pull;
    const shas = groups
      .filter((group) => ["has_commit", "merged_as"].includes(group.relation))
      .flatMap((group) => group.neighbours.map((neighbour) => neighbour.id.split("@").pop()));
    const parts = [name, title, author, base, head, labels, milestone, body, shas];
    pull.text = parts.join("\n").toLowerCase();
  }
  return pull.text;
}

function pullRow(pull) {
  return h("tr", {},
    h("td", { class: "name" }, pull.name),
    h("td", { class: "title" },
      itemLink(pull, h("bdi", {}, pull.title ?? "(title not read)")), " ", markBadges(pull)),
    h("td", {}, badge(pull.state ?? "unknown")),
    h("td", {}, h("code", {}, pull.base)),
    h("td", {}, pull.author),
    h("td", { class: "name" }, day(pull.created_at)));
}

function pullsView(query) {
  const menus = {
    state: ["State", ["open", "draft", "merged", "closed"]],
    is: ["Is", MARKS],
    base: ["Base branch", distinct(PULLS.map((pull) => pull.base))],
    label: ["Label", distinct(PULLS.flatMap((pull) => pull.labels))],
  };
  const results = (words, paging) => {
    const { state, is, base, label } = Object.fromEntries(query);
    const found = PULLS.filter((pull) =>
      (!state || pull.state === state || (state === "open" && pull.state === "draft")) &&
      (!is || pull.marks?.includes(is)) &&
      (!base || pull.base === base) &&
      (!label || pull.labels?.includes(label)) &&
      (!words.length || matches(words, pull.name, searchText(pull))));
    const headers = ["Number", "Title", "State", "Base", "Author", "Opened"];
    const draw = (shown) => table("Pull requests", headers, shown.map(pullRow));
    return paged(found, "pull request", draw, paging);
  };
  const hint = "Title, #number, author, branch, SHA, description";
  return [heading("Pull requests"), filtered("pulls", query, hint, menus, results)];
}
