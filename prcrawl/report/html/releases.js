// Which release first had each pull request, as a clone shows it.

const RELEASES = section("releases");

// A release is a tag or words such as "unreleased on main". Git allows no space in a tag.
const isTag = (name) => !name.includes(" ");
const releasesOf = (pull) => (pull.landings ?? []).map((landing) => landing.release);

// A pull request's first tags, or only `chosen`, each with the branches that lack some of the change.
function firstTags(pull, chosen) {
  return distinct(releasesOf(pull)).filter((name) => !chosen || name === chosen).map((name) =>
    h("div", {}, h("span", { class: isTag(name) ? null : "muted" }, name), " ",
      pull.landings.filter(({ release, caveat }) => release === name && caveat).map(({ branch, caveat }) =>
        badge(isTag(name) ? `${caveat} on ${branch}` : caveat, caveat))));
}

const cloneAdvice = () => ["A crawl with a clone reads the tags: ", h("code", {}, CRAWL.git_crawl)];

function releaseRow(release) {
  const href = `#pulls?${new URLSearchParams({ tag: release.name })}`;
  const caveats = Object.entries(release.caveats).map(([words, count]) => badge(`${figure(count)} ${words}`, words));
  return h("tr", {},
    h("th", { scope: "row", class: "title" }, h("a", { href }, h("b", {}, release.name))),
    h("td", {}, h("code", {}, release.branches.join(", "))),
    h("td", {}, figure(release.pulls), " ", caveats));
}

function releasesView(query) {
  if (!RELEASES.length) {
    return [heading("Releases"), h("p", {}, "This crawl does not show which release has a change. ", cloneAdvice())];
  }
  const results = (typed, paging) => {
    const branch = query.get("branch");
    const found = RELEASES.filter((release) =>
      (!branch || release.branches.includes(branch)) &&
      release.name.toLowerCase().includes(typed.trim().toLowerCase()));
    const draw = (shown) => table("Releases", ["First tag", "Branches", "Pull requests"], shown.map(releaseRow));
    return paged(found, "row", draw, paging);
  };
  const menus = { branch: ["Branch", "All branches", distinct(RELEASES.flatMap((release) => release.branches))] };
  const unplaced = PULLS.filter((pull) => pull.state === "merged" && pull.name.startsWith("#") && !pull.shipped);
  return [
    heading("Releases"),
    h("p", { class: "muted" }, "On each branch, a pull request counts under the first tag that holds its change."),
    CRAWL.doubts.length > 0 && h("p", { class: "notice" },
      "The crawl is partial, so a release may hold more pull requests than are counted here."),
    unplaced.length > 0 && h("p", { class: "notice" },
      `Not counted: ${counted(unplaced.length, "merged pull request")} that no clone has shown on a `,
      "long-lived branch. ", cloneAdvice()),
    filtered("releases", query, "Name of a tag", menus, results),
  ];
}
