// The matrix of originals by release branch.

const ORIGINALS = section("backports");
// What `prcrawl backports` selects and says for each `--branch`. The key "" stands for none.
const SELECTIONS = new Map(section("selections").map((selection) => [selection.branch, selection]));
const ORIGINAL_BY_ID =
  new Map(SELECTIONS.get("").rows.map(([at]) => [ORIGINALS[at].id.toLowerCase(), ORIGINALS[at]]));
// In the address, `status=missing` means all that `--missing` selects. This value means only the status `missing`.
const NOT_FOUND = "not-found";

const statusNamed = (value) => (value === NOT_FOUND ? "missing" : value);
const branchName = (branch) => (branch === CRAWL.unnamed_branch ? "no branch named" : branch);
const statusBadge = (status) => h("span", { title: CRAWL.statuses[status] }, badge(status));

function cellContent(cell) {
  return [
    statusBadge(cell.status),
    cell.backports.map((each) => [itemLink(each, each.name), " "]),
    cell.waiver && badge("waived"),
    !cell.asked && cell.status !== "merged" && h("span", { class: "muted" }, "not requested"),
    cell.explanation && h("div", { class: "why" }, cell.explanation, " ",
      cell.evidence && siteLink(cell.evidence, "evidence")),
  ];
}

function matrixRow(row, branches) {
  const column = (branch) => {
    const cell = row.cells.find((each) => each.branch === branch);
    return cell
      ? h("td", { "data-branch": branchName(branch) }, h("div", {}, cellContent(cell)))
      : h("td", { class: "muted wide" }, "–");
  };
  return h("tr", {},
    h("th", { scope: "row", class: "title" },
      itemLink(row, h("b", {}, row.name), " ", h("bdi", {}, row.title ?? "(not read)")), " ",
      row.state !== "merged" && badge(row.state),
      row.note && h("div", { class: "why" }, row.note)),
    branches.map(column));
}

// Notices for a pull request's page, one for each branch on which it fails the gate.
function outstandingNotice(pull) {
  const cells = ORIGINAL_BY_ID.get(pull.id.toLowerCase())?.cells.filter((cell) => cell.outstanding) ?? [];
  return cells.map((cell) => h("div", { class: "notice" },
    h("b", {}, branchName(cell.branch), " "), cellContent(cell)));
}

// The rows of a selection, each with only the cells that the selection and the status keep.
function selectedRows(selection, status) {
  const exact = status === "missing" ? null : statusNamed(status);
  return (status === "missing" ? selection.missing : selection.rows)
    .map(([at, columns]) => ({
      ...ORIGINALS[at],
      cells: ORIGINALS[at].cells.filter((cell) => columns.includes(cell.branch) && (!exact || cell.status === exact)),
    }))
    .filter((row) => !exact || row.cells.length);
}

// A search finds an original by its own fields, or by the number of one of its backports.
const searchable = (row) => ({
  ...(PULL_BY_ID.get(row.id.toLowerCase()) ?? row),
  copies: row.cells.flatMap((cell) => cell.backports.map((each) => each.id)),
});

function gateNotice(selection, status) {
  const [verdict, ...more] = selection.lines;
  const hidden = status && status !== "missing" &&
    selectedRows(selection, "missing").flatMap((row) => row.cells)
      .filter((cell) => cell.status !== statusNamed(status)).length;
  return h("div", { class: "notice gate", "data-tone": selection.has_passed ? "passed" : "failed" },
    h("b", {}, verdict), more.map((line) => h("div", {}, withCode(line))),
    selection.oldest_read && h("div", {}, `The oldest relevant read was at ${selection.oldest_read}.`),
    selection.uncounted.map((line) => h("div", {}, line)),
    selection.uncounted.length > 0 && selection.branch &&
      h("a", { href: "#backports?status=missing" }, "Show what is missing on all branches"),
    hidden && h("div", {}, `The status filter hides ${figure(hidden)} that the gate fails on.`));
}

const statusLegend = () => legend("What each status means",
  Object.entries(CRAWL.statuses).map(([status, meaning]) => [badge(status), meaning]));

function backportsView(query) {
  const statusOption = (status) => (status === "missing" ? [NOT_FOUND, "missing, with no backport found"] : status);
  const menus = {
    branch: ["Branch", "All branches", [...SELECTIONS.keys()].filter(Boolean)],
    status: ["Status", "All statuses",
      [["missing", "all that fail the gate (--missing)"], ...Object.keys(CRAWL.statuses).map(statusOption)]],
  };
  const results = (typed, paging) => {
    const { branch = "", status } = Object.fromEntries(query);
    const selection = SELECTIONS.get(branch);
    if (!selection) return h("p", { class: "notice" }, `This report has no branch ${branch}.`);
    if (selection.refusal) return refusal(selection.refusal);
    // An old project has dozens of branches, and a page of originals uses a few.
    const draw = (rows) => {
      const used = new Set(rows.flatMap((row) => row.cells.map((cell) => cell.branch)));
      const branches = CRAWL.branches.filter((name) => used.has(name));
      return table("Backports", ["Original", ...branches.map(branchName)],
        rows.map((row) => matrixRow(row, branches)));
    };
    const list = (found) => paged(found, "original", draw, paging);
    return [gateNotice(selection, status), search(selectedRows(selection, status), typed, list, searchable)];
  };
  return [
    heading("Backports"),
    CRAWL.gate_options && h("p", { class: "muted" }, "Judged with ", h("code", {}, CRAWL.gate_options)),
    ORIGINALS.length || SELECTIONS.size > 1
      ? [filtered("backports", query, "Words, number or URL", menus, results), statusLegend()]
      : [h("p", {}, "The crawl found no backport, and no request for one."), gateNotice(SELECTIONS.get(""))],
  ];
}
