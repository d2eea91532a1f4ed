// The matrix of originals by release branch.

const ORIGINALS = section("backports");
const ORIGINAL_BY_ID = new Map(ORIGINALS.map((row) => [row.id.toLowerCase(), row]));
const OUTSTANDING = "asked for, not merged";

const isOutstanding = (cell) => cell.asked && cell.status !== "merged";

function cellContent(cell) {
  const needsReason = ["failed", "missing", "unknown"].includes(cell.status);
  return [
    h("span", { title: cell.why }, badge(cell.status)),
    cell.backports.map((each) => [itemLink(each, each.name), " "]),
    needsReason && h("div", { class: "why" }, cell.why, " ",
      cell.evidence && siteLink(cell.evidence, "evidence")),
  ];
}

function matrixRow(row, branches) {
  const cells = branches.map((branch) => row.cells.find((cell) => cell.branch === branch));
  return h("tr", {},
    h("th", { scope: "row", class: "title" },
      itemLink(row, h("b", {}, row.name), " ", h("bdi", {}, row.title ?? "(not read)")), " ",
      row.state !== "merged" && badge(row.state),
      row.note && h("div", { class: "why" }, row.note)),
    cells.map((cell) => h("td", {}, cell ? cellContent(cell) : h("span", { class: "muted" }, "–"))));
}

// Notices for a pull request's page, one for each requested backport that is not merged.
function outstandingNotice(pull) {
  const cells = ORIGINAL_BY_ID.get(pull.id.toLowerCase())?.cells.filter(isOutstanding) ?? [];
  return cells.map((cell) => h("div", { class: "notice" },
    h("b", {}, `Backport to ${cell.branch} `), cellContent(cell)));
}

function backportsView(query) {
  const menus = {
    branch: ["Branch", CRAWL.branches],
    status: ["Status", [OUTSTANDING, ...CRAWL.statuses]],
  };
  const results = (words, paging) => {
    const { branch, status } = Object.fromEntries(query);
    const fits = (cell) =>
      (!branch || cell.branch === branch) &&
      (!status || (status === OUTSTANDING ? isOutstanding(cell) : cell.status === status));
    const found = ORIGINALS.filter((row) =>
      (!(branch || status) || row.cells.some(fits)) &&
      matches(words, row.name, `${row.name} ${row.title ?? ""}`.toLowerCase()));
    // An old project has dozens of branches, and a page of originals uses a few.
    const draw = (rows) => {
      const used = new Set(rows.flatMap((row) => row.cells.map((cell) => cell.branch)));
      const branches = branch ? [branch] : CRAWL.branches.filter((name) => used.has(name));
      return table("Backports", ["Original", ...branches], rows.map((row) => matrixRow(row, branches)));
    };
    return paged(found, "original", draw, paging);
  };
  return [
    heading("Backports"),
    CRAWL.doubts.length > 0 && h("p", { class: "notice" },
      "Some pull requests were not read, so more backports may have been requested or made: ",
      `${CRAWL.doubts.join("; ")}.`),
    ORIGINALS.length
      ? filtered("backports", query, "Title or #number of the original", menus, results)
      : h("p", {}, "The crawl found no backport, and no request for one."),
  ];
}
