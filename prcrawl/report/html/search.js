// Reads what is typed into a search box, in the forms that GitHub's own search takes.

const lower = (values) => [values].flat().filter(Boolean).map((value) => value.toLowerCase());
const statesOf = (pull) => (pull.state === "draft" ? ["draft", "open"] : [pull.state]);

const hasGroup = (pull, relation) => pull.groups?.some((group) => group.relation === relation && group.outgoing);

// What a qualifier's value is compared with. Several values, with commas between them, mean any one.
const FIELDS = {
  author: ({ author }) => author && [author, `@${author}`, author.replace(/(.*)\[bot\]$/, "app/$1"),
    author.replace(/\[bot\]$/, "")],
  assignee: (pull) => pull.assignees,
  label: (pull) => pull.labels,
  base: (pull) => pull.base,
  milestone: (pull) => pull.milestone,
  repo: (pull) => pull.id.split("#")[0],
  tag: releasesOf,
};
// On GitHub, a merged pull request is closed too.
const searchStates = (pull) => [...statesOf(pull), pull.state === "merged" ? "closed" : "unmerged"];
const MISSING = ["label", "milestone", "assignee"];
// The qualifiers with a fixed set of values: that set, and those that a pull request has.
const choices = () => ({
  is: [["pr", "open", "closed", "merged", "unmerged", "draft", ...MARKS],
    (pull) => ["pr", ...searchStates(pull), ...(pull.marks ?? [])]],
  state: [["open", "closed", "merged", "draft"], searchStates],
  type: [["pr"], () => ["pr"]],
  draft: [["true", "false"], (pull) => [String(pull.state === "draft")]],
  linked: [["issue"], (pull) => (hasGroup(pull, "closes") ? ["issue"] : [])],
  no: [MISSING, (pull) => MISSING.filter((name) => !lower(FIELDS[name](pull)).length)],
});
const DATES = {
  created: (pull) => pull.created_at,
  closed: (pull) => pull.closed_at,
  merged: (pull) => pull.state === "merged" && pull.closed_at,
};
// These do not filter. They say where the words are looked for, and the order.
const SETTINGS = { in: ["title", "body"], sort: ["created-desc", "created-asc"] };

class SearchError extends Error {}

function checkValues(name, values, known) {
  if (values.every((value) => known.includes(value))) return;
  throw new SearchError(`“${name}:${values}” is not known here. ${name}: takes ${known.join(", ")}.`);
}

function dateTest(name, value) {
  const [, sign = "", first, last] =
    /^([<>]=?)?(\d{4}-\d\d-\d\d|\*)(?:\.\.(\d{4}-\d\d-\d\d|\*))?$/.exec(value) ?? [];
  if (!first) throw new SearchError(`${name}: takes a day such as 2025-01-31, >=DAY, <DAY or DAY..DAY.`);
  return (pull) => {
    const date = day(DATES[name](pull) || undefined);
    if (!date) return false;
    if (last) return (first === "*" || date >= first) && (last === "*" || date <= last);
    if (date === first) return sign === "" || sign.endsWith("=");
    return sign.startsWith(date < first ? "<" : ">");
  };
}

// Returns a function that says whether a pull request meets `name:value`.
function qualifierTest(name, value) {
  const values = value.split(",");
  if (value === "@me") throw new SearchError("A report does not know who @me is. Give a login.");
  if (name === "tag") {
    const refused = RELEASES.find((release) => release.refusal && values.includes(release.name.toLowerCase()));
    if (refused) throw new SearchError(refused.refusal);
  }
  if (name === "head") {
    return ({ head }) => lower([head, head?.split(":").pop()]).some((branch) => branch.startsWith(value));
  }
  if (Object.hasOwn(DATES, name)) return dateTest(name, value);
  if (Object.hasOwn(FIELDS, name)) {
    return (pull) => lower(FIELDS[name](pull)).some((own) => own === value || values.includes(own));
  }
  if (!Object.hasOwn(choices(), name)) {
    const names = Object.keys({ ...FIELDS, head: null, ...choices(), ...DATES, ...SETTINGS }).sort();
    throw new SearchError(
      `The qualifier “${name}:” is not known here. Put it in quotes to look for the text, or use ${names.join(", ")}.`);
  }
  const [known, valuesOf] = choices()[name];
  checkValues(name, values, known);
  return (pull) => valuesOf(pull).some((own) => values.includes(own));
}

function searchText(pull) {
  if (!pull.text) {
    const { name, title, author, base, head, labels, milestone, body, groups = [] } = pull;
    const shas = groups
      .filter((group) => ["has_commit", "merged_as"].includes(group.relation))
      .flatMap((group) => group.neighbours.map((neighbour) => neighbour.id.split("@").pop()));
    const parts = [name, title, author && `@${author}`, base, head, labels, milestone, body, shas, pull.copied_as];
    pull.text = parts.join("\n").toLowerCase();
  }
  return pull.text;
}

// The id that `#969`, `owner/name#969` or a pull request's URL names.
function idNamed(word) {
  const [, repo, number] =
    /([^/]+\/[^/]+)\/(?:pull|issues)\/(\d+)(?:$|[/?#.])/.exec(word) ?? /^([^/]+\/[^/]+)?#(\d+)$/.exec(word) ?? [];
  return number && `${repo ?? CRAWL.repo}#${number}`.toLowerCase();
}

// Returns a function that scores a pull request for one word: 0 is no match, and more is better.
function wordScorer(word, within) {
  const isNamed = (pull, id) => [pull.id, ...(pull.copies ?? [])].some((each) => each.toLowerCase() === id);
  const id = idNamed(word);
  if (id) return (pull) => Number(isNamed(pull, id));
  const text = /\/commit\/([0-9a-f]{7,})/.exec(word)?.[1] ?? word;
  const numbered = idNamed(`#${word}`);
  if (within) return (pull) => Number(within.some((field) => pull[field]?.toLowerCase().includes(text)));
  return (pull) => {
    if (numbered && isNamed(pull, numbered)) return 100;
    if (!searchText(pull).includes(text)) return 0;
    return pull.title?.toLowerCase().includes(text) ? 2 : 1;
  };
}

// Splits what was typed into terms. Quotes keep several words together, and make them plain text.
function readTerms(typed) {
  const words = typed.replace(/[“”]/g, '"').match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
  return words.flatMap((word, at) => {
    if (word === "OR") throw new SearchError("OR is not known here. A comma means either one, as in label:a,b.");
    if (word === "AND" || word === "NOT") return [];
    // `--flag`, a URL and `std::vector` are plain text.
    const [, minus, name, value] = /^(-(?=[^-]))?(?:([a-z][a-z-]*):(?![:/]|$))?(.*)$/s.exec(word.toLowerCase());
    return { name, value: value.replaceAll('"', ""), isNegated: Boolean(minus) || words[at - 1] === "NOT" };
  });
}

// The items that match every term, best first.
function matching(items, terms, pullOf) {
  const settings = {};
  for (const { name, value } of terms.filter((term) => Object.hasOwn(SETTINGS, term.name))) {
    settings[name] = [...(settings[name] ?? []), ...value.split(",")];
    checkValues(name, settings[name], SETTINGS[name]);
  }
  const scorers = terms.filter((term) => !Object.hasOwn(SETTINGS, term.name)).map(({ name, value, isNegated }) => {
    const score = name ? qualifierTest(name, value) : wordScorer(value, settings.in);
    return (pull) => Number(isNegated ? !score(pull) : score(pull));
  });
  const found = items.map((item) => ({ item, pull: pullOf(item) }))
    .map(({ item, pull }) => ({ item, pull, points: scorers.reduce((all, score) => all && all * score(pull), 1) }))
    .filter(({ points }) => points);
  const way = settings.sort?.includes("created-asc") ? 1 : -1;
  const byDate = (a, b) => way * (a.pull.created_at ?? "").localeCompare(b.pull.created_at ?? "");
  return found.sort(settings.sort ? byDate : (a, b) => b.points - a.points).map(({ item }) => item);
}

// Draws the matches with `list`, or says what was not understood, since any list would then be wrong.
function search(items, typed, list, pullOf = (item) => item) {
  try {
    const terms = readTerms(typed);
    return list(terms.length ? matching(items, terms, pullOf) : items);
  } catch (error) {
    if (error instanceof SearchError) return refusal(error.message);
    throw error;
  }
}
