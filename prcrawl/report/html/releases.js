// What `prcrawl notes` lists for each release, and for what each branch has not released.

const RELEASES = section("releases");
const RELEASE_BY_NAME = new Map(RELEASES.map((release) => [release.name, release]));
const NOTES_LISTS = {
  changes: "Pull requests",
  commits: "Commits without a pull request",
  cancelled: "Reverted within the range",
  skipped: "Left out by release.yml",
};

for (const { name, lists } of RELEASES) {
  for (const entry of lists?.changes ?? []) {
    const pull = PULL_BY_ID.get(entry.id.toLowerCase());
    if (pull) (pull.listedIn ??= []).push(name);
    for (const { id } of entry.by ?? []) {
      const carrier = PULL_BY_ID.get(id.toLowerCase());
      if (carrier) (carrier.carriedTo ??= []).push(name);
    }
  }
}

const releasesOf = (pull) => pull.listedIn ?? [];
const notesLink = (name) => h("a", { href: `#notes?${new URLSearchParams({ of: name })}` }, name);
const itemLinks = (items) => items.map((item) => [" ", itemLink(item, item.name)]);

// The releases whose notes list a pull request, or name it as what carried another one.
const releaseLinks = (pull) => [
  releasesOf(pull).map((name) => h("div", {}, notesLink(name))),
  distinct(pull.carriedTo ?? []).map((name) => h("div", { class: "muted" }, "a copy in ", notesLink(name))),
];

function entryRow(entry) {
  return h("tr", {},
    h("td", { class: "name" }, entry.name),
    h("td", { class: "title" }, itemLink(entry, h("bdi", {}, entry.title ?? "(no title)")), " ",
      entry.is_partial && badge("only in part", "partial"),
      entry.by && h("div", { class: "why" }, "through", itemLinks(entry.by)),
      entry.reverted_by && h("div", { class: "why" }, "with a revert by", itemLinks(entry.reverted_by))));
}

function notesView(query) {
  const release = RELEASE_BY_NAME.get(query.get("of"));
  if (!release) return [heading("Not in this report"), h("p", {}, `It has no release ${query.get("of")}.`)];
  if (release.refusal) return [heading(release.name), refusal(release.refusal)];
  const lists = Object.entries(NOTES_LISTS).filter(([name]) => release.lists[name].length);
  return [
    heading(release.name),
    h("p", { class: "muted" }, "As listed by ", h("code", {}, `prcrawl notes ${release.old ?? ""}..${release.new}`)),
    lists.length ? lists.map(([name, title]) => h("section", { "data-list": name },
      h("h3", {}, `${title} (${figure(release.lists[name].length)})`),
      table(title, ["Change", "Title"], release.lists[name].map(entryRow)))) : h("p", {}, "No changes."),
  ];
}

function releaseRow({ name, branches, old, lists, refusal: why }) {
  return h("tr", {},
    h("th", { scope: "row", class: "title" }, notesLink(name)),
    h("td", { class: "wide" }, h("code", {}, branches.join(", "))),
    why ? h("td", { colspan: 3, class: "why" }, "Not known: ", withCode(why)) : [
      h("td", { class: "wide" }, old ?? "the start"),
      h("td", {}, figure(lists.changes.length)),
      h("td", {}, figure(lists.commits.length)),
    ]);
}

function releasesView(query) {
  if (!RELEASES.length) {
    return [heading("Releases"), h("p", {}, "This crawl does not show which release has a change. ",
      "A crawl with a clone reads the tags: ", h("code", {}, CRAWL.git_crawl))];
  }
  const results = (typed, paging) => {
    const branch = query.get("branch");
    const found = RELEASES.filter((release) =>
      (!branch || release.branches.includes(branch)) &&
      release.name.toLowerCase().includes(typed.trim().toLowerCase()));
    const wide = ["Branches", "Since"].map((name) => h("span", { class: "wide" }, name));
    const draw = (shown) => table("Releases", ["Release", ...wide, "Pull requests", "Commits"], shown.map(releaseRow));
    return paged(found, "row", draw, paging);
  };
  const menus = { branch: ["Branch", "All branches", distinct(RELEASES.flatMap((release) => release.branches))] };
  return [
    heading("Releases"),
    h("p", { class: "muted" }, "Each row counts what ", h("code", {}, "prcrawl notes"),
      " lists. A backport counts as its original, and commits are those without a pull request."),
    filtered("releases", query, "Name of a tag", menus, results),
  ];
}
