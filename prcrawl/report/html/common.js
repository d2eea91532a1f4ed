"use strict";
// What all views are built from. Text only ever enters the page as a text node or an attribute.

const PAGE_SIZE = 50;

// Reads one of the named sections that data.py writes, and frees its text.
function section(name) {
  const holder = document.getElementById(`data-${name}`);
  holder.remove();
  return JSON.parse(holder.textContent);
}

const [CRAWL] = section("crawl");
const PULLS = section("pulls");
const PULL_BY_ID = new Map(PULLS.map((pull) => [pull.id.toLowerCase(), pull]));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

// `h("a", { href }, "words")` makes an element. Children may be nested lists, and falsy ones are skipped.
const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (element, ...children) => (element.replaceChildren(), fill(element, {}, children));

const figure = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const day = (time) => time?.slice(0, 10);
const badge = (words, tone = words) => words && h("span", { class: "badge", "data-tone": tone }, words);
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));
const heading = (...words) => h("h2", { tabindex: -1 }, words);

// Addresses on the crawled site are stored as paths. The file leaves out an origin that was
// `base_url`, so the reader gives that as `?site=`. Only http(s) URLs become links.
const SITE = CRAWL.origin || (new URLSearchParams(location.search).get("site") ?? "").replace(/\/$/, "");

function webAddress(url) {
  const whole = url?.startsWith("/") ? SITE + url : url;
  return /^https?:\/\//i.test(whole ?? "") ? whole : null;
}

function siteLink(url, ...words) {
  const href = webAddress(url);
  return href ? h("a", { href, class: "out", rel: "noreferrer" }, words) : h("span", {}, words);
}

function storyAddress(id) {
  const pull = PULL_BY_ID.get(id.toLowerCase());
  return pull && (pull.name.startsWith("#") ? pull.name : `#${pull.id.replace("#", "/")}`);
}

// Links to the item's page in the report if it has one, or else to the site.
function itemLink(item, ...words) {
  const href = storyAddress(item.id);
  return href ? h("a", { href }, words) : siteLink(item.url, words);
}

const refusal = (words) => h("p", { class: "notice refusal" }, withCode(words));
const legend = (title, entries) => [
  h("h3", {}, title),
  h("dl", { class: "legend" }, entries.map(([name, meaning]) => [h("dt", {}, name), h("dd", {}, meaning)])),
];

function table(label, headers, rows) {
  const head = h("tr", {}, headers.map((name) => h("th", { scope: "col" }, name)));
  const grid = h("table", {}, h("thead", {}, head), h("tbody", {}, rows));
  const region = h("div", { class: "scroll", role: "region", "aria-label": label }, grid);
  const hint = h("p", { class: "muted sideways", hidden: "" }, "Scroll sideways for more columns →");
  new ResizeObserver(() => requestAnimationFrame(() => {
    hint.hidden = region.scrollWidth <= region.clientWidth;
  })).observe(region);
  return [hint, region];
}

// Draws one page of `items` at a time. `turned` is called with each page that is opened.
// With `quiet`, a list that fits on one page has no pager.
function paged(items, noun, draw, { size = PAGE_SIZE, page = 1, turned, quiet = false } = {}) {
  const last = Math.max(1, Math.ceil(items.length / size));
  const body = h("div", {});
  const status = h("span", { role: "status" });
  const turn = (to) => {
    show(to);
    turned?.(page);
  };
  const back = h("button", { type: "button", onclick: () => turn(page - 1) }, "Previous");
  const next = h("button", { type: "button", onclick: () => turn(page + 1) }, "Next");
  const jump = h("input", {
    type: "number", min: 1, max: last, "aria-label": `Page, of ${last}`,
    onchange: () => turn(jump.valueAsNumber),
  });
  function show(to) {
    page = Math.min(last, Math.max(1, Math.trunc(to) || 1));
    const start = (page - 1) * size;
    const shown = items.slice(start, start + size);
    const span = last > 1 ? `${figure(start + 1)}–${figure(start + shown.length)} of ` : "";
    status.textContent = span + counted(items.length, noun);
    jump.value = page;
    // A button that is really disabled would drop the keyboard's focus.
    back.setAttribute("aria-disabled", page === 1);
    next.setAttribute("aria-disabled", page === last);
    refill(body, shown.length > 0 && draw(shown));
  }
  show(page);
  const pager = h("div", { class: "pager" }, status, last > 1 && h("span", {}, back, jump, next));
  return h("div", {}, (last > 1 || !quiet) && pager, body);
}

// A search box and menus above `results()`, with their values kept in the address.
// A menu is its label, the words for no choice, and options: values, or pairs of value and words.
function filtered(view, query, hint, menus, results) {
  const holder = h("div", {});
  const remember = (name, value) => {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(history.state, "", `#${view}${query.size ? "?" : ""}${query}`);
  };
  const draw = () => {
    const page = Number(query.get("page"));
    refill(holder, results(query.get("q") ?? "", { page, turned: (to) => remember("page", to > 1 && to) }));
  };
  const oninput = ({ target }) => {
    query.delete("page");
    remember(target.name, target.value);
    draw();
  };
  const input = h("input", {
    type: "search", name: "q", value: query.get("q"), placeholder: hint, oninput,
  });
  const selects = Object.entries(menus).map(([name, [label, all, values]]) => {
    const chosen = query.get(name);
    const options = new Map(values.map((value) => (Array.isArray(value) ? value : [value, value])));
    if (chosen && !options.has(chosen)) options.set(chosen, chosen);
    const select = h("select", { name, oninput },
      [["", all], ...options].map(([value, words]) => h("option", { value }, words)));
    select.value = chosen ?? "";
    return h("label", {}, label, select);
  });
  draw();
  const box = h("label", { class: "search" }, h("span", {}, "Search ", h("kbd", {}, "/")), input);
  return [h("div", { class: "filters", role: "search" }, box, selects), holder];
}
