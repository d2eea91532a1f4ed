// Shows the view that the address names, and listens to the keyboard.

const VIEWS = new Map([["pulls", pullsView], ["backports", backportsView], ["coverage", coverageView]]);
const main = document.querySelector("main");
const siteTitle = document.title;
let lastList = "#pulls";
let lastStory = null;

function pullAt(place) {
  const id = /^\d+$/.test(place) ? `${CRAWL.repo}#${place}` : place.replace(/\/(\d+)$/, "#$1");
  return PULL_BY_ID.get(id.toLowerCase());
}

function route() {
  const [, place, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash);
  const name = place || "pulls";
  const [view, pull] = [VIEWS.get(name), pullAt(name)];
  if (view) refill(main, view(new URLSearchParams(query)));
  else if (pull) refill(main, storyView(pull));
  else refill(main, heading("Not in this report"), h("p", {}, `The crawl holds no pull request #${name}.`));
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  }
  document.title = `${main.querySelector("h2").textContent} · ${siteTitle}`;
}

const isList = (hash) => /^(#(pulls|backports|coverage)(\?|$)|#?$)/.test(hash);

addEventListener("hashchange", ({ oldURL }) => {
  const left = new URL(oldURL).hash;
  if (isList(left)) [lastList, lastStory] = [left || "#pulls", location.hash];
  route();
  // On returning to a list, focus the row that the reader had opened.
  const row = isList(location.hash) &&
    [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === lastStory);
  scrollTo(0, 0);
  (row || main.querySelector("h2")).focus();
});

function stepThroughRows(step) {
  const rows = [...main.querySelectorAll("tbody .title a")];
  const at = rows.findIndex((link) => link.closest("tr").contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.focus();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const search = main.querySelector("[type=search]");
  if (target === search && (key === "Enter" || key === "ArrowDown")) stepThroughRows(1);
  else if (target.matches("input, select")) return;
  else if (key === "/" && search) search.focus();
  else if (key === "j" || key === "k") stepThroughRows(key === "j" ? 1 : -1);
  else if (key === "Escape" && !isList(location.hash)) location.hash = lastList;
  else return;
  event.preventDefault();
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});

showStanding(document.getElementById("standing"));
route();
