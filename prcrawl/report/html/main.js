// Shows the view that the address names, and listens to the keyboard.

const VIEWS = new Map(Object.entries({
  pulls: pullsView, backports: backportsView, releases: releasesView, coverage: coverageView,
}));
const PLACES_KEPT = 50;
const main = document.querySelector("main");
const siteTitle = document.title;
// The views that the reader has left, by address, each with its elements, scroll position and focus.
const places = new Map();
// The address and position at which each list was left. The history keeps them over a reload.
const lists = history.state?.lists ?? {};
let lastList = history.state?.lastList ?? "#pulls";
let focused = null;

const parseAddress = (hash) => {
  const [, name, query] = /^#?([^?]*)\??(.*)$/s.exec(hash);
  return { name: name || "pulls", query: new URLSearchParams(query) };
};
const isList = (hash) => VIEWS.has(parseAddress(hash).name);
const tabOf = (hash) => [...document.querySelectorAll("nav a")]
  .find((tab) => parseAddress(tab.hash).name === parseAddress(hash).name);

// An address is `#12`, or `#owner/name/12` for a pull request of another repository.
function pullAt(name) {
  const id = /^\d+$/.test(name) ? `${CRAWL.repo}#${name}` : name.replace(/\/(\d+)$/, "#$1");
  return PULL_BY_ID.get(id.toLowerCase());
}

function draw() {
  const { name, query } = parseAddress(location.hash);
  const [view, pull] = [VIEWS.get(name), pullAt(name)];
  if (view) return view(query);
  if (name === "notes") return notesView(query);
  if (pull) return storyView(pull);
  return [heading("Not in this report"), h("p", {}, `The crawl holds no pull request #${name}.`)];
}

function show(content) {
  refill(main, content);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab === tabOf(location.hash) ? "page" : null;
  }
  document.title = `${main.querySelector("h2").textContent} · ${siteTitle}`;
}

// This also gives the history entry a state, so that returning with Back differs from following a link.
const keepPlace = () => history.replaceState({ top: scrollY, lists, lastList }, "");

function leave(hash) {
  const left = main.querySelector(".scroll")?.scrollLeft;
  places.set(hash, { content: [...main.children], top: scrollY, left, focused });
  if (places.size > PLACES_KEPT) places.delete(places.keys().next().value);
  if (!isList(hash)) return;
  tabOf(hash).href = lastList = hash;
  lists[parseAddress(hash).name] = { hash, top: scrollY };
}

function returnTo(top = 0) {
  scrollTo(0, top);
  keepPlace();
}

addEventListener("hashchange", ({ oldURL }) => {
  leave(new URL(oldURL).hash || "#pulls");
  const hash = location.hash || "#pulls";
  const place = isList(hash) || history.state ? places.get(hash) : undefined;
  places.delete(hash);
  show(place?.content ?? draw());
  (place?.focused?.isConnected ? place.focused : main.querySelector("h2")).focus({ preventScroll: true });
  main.querySelector(".scroll")?.scrollTo(place?.left ?? 0, 0);
  const list = Object.values(lists).find((left) => left.hash === hash);
  returnTo((place ?? list ?? history.state)?.top);
});
main.addEventListener("focusin", ({ target }) => (focused = target));
// The tab of the open view must not drop its filters.
document.querySelector("nav").addEventListener("click", (event) => {
  if (event.target.ariaCurrent) event.preventDefault();
});
// This keeps the position over a reload, or a visit to the site.
addEventListener("scrollend", keepPlace);

function stepThroughRows(step) {
  const rows = [...main.querySelectorAll("tbody .title a")];
  const at = rows.findIndex((link) => link.closest("tr").contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.focus();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const box = main.querySelector("[type=search]");
  if (target === box && (key === "Enter" || key === "ArrowDown")) stepThroughRows(1);
  else if (target.matches("input, select")) return;
  else if (key === "/" && box) box.focus();
  else if (key === "j" || key === "k") stepThroughRows(key === "j" ? 1 : -1);
  else if (key === "Escape" && !isList(location.hash)) location.hash = lastList;
  else return;
  event.preventDefault();
});

const root = document.documentElement.dataset;

// Reads the chosen theme, after saving `chosen`. A browser may refuse storage to a local file.
function storedTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("prcrawl-theme", chosen);
    return localStorage.getItem("prcrawl-theme") ?? "";
  } catch {
    return chosen ?? "";
  }
}

document.getElementById("theme").addEventListener("click", () => {
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = storedTheme(isDark ? "light" : "dark");
});

root.theme = storedTheme();
history.scrollRestoration = "manual";
showCoverageLine(document.getElementById("coverage-line"));
for (const { hash } of Object.values(lists)) tabOf(hash).href = hash;
show(draw());
returnTo(history.state?.top);
