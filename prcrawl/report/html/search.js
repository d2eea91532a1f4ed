// Reads what is typed into a search box, in the forms that GitHub's own search takes.

const lower = (values) => [values].flat().filter(Boolean).map((value) => value.toLowerCase());
const statesOf = (pull) => (pull.state === "draft" ? ["draft", "open"] : [pull.state]);

// The values that `name:value` is compared with.
const QUALIFIERS = new Map(Object.entries({
  author: ({ author }) => author && [author, `@${author}`, author.replace(/(.*)\[bot\]$/, "app/$1"),
    author.replace(/\[bot\]$/, "")],
  label: (pull) => pull.labels,
  base: (pull) => pull.base,
  head: ({ head }) => head && [head, head.split(":").pop()],
  milestone: (pull) => pull.milestone,
  tag: releasesOf,
  state: statesOf,
  is: (pull) => ["pr", ...statesOf(pull), ...(pull.marks ?? [])],
}));

function searchText(pull) {
  if (!pull.text) {
    const { name, title, author, base, head, labels, milestone, body, groups = [] } = pull;
    const shas = groups
      .filter((group) => ["has_commit", "merged_as"].includes(group.relation))
      .flatMap((group) => group.neighbours.map((neighbour) => neighbour.id.split("@").pop()));
    const copies = (pull.landings ?? []).map((landing) => landing.commits);
    const parts = [name, title, author && `@${author}`, base, head, labels, milestone, body, shas, copies];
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
function scorer(word) {
  const [, minus, name, value] = /^(-?)([a-z]+):(.*)$/s.exec(word) ?? [];
  if (QUALIFIERS.has(name)) {
    return (pull) => Number(!value || lower(QUALIFIERS.get(name)(pull)).includes(value) !== Boolean(minus));
  }
  const isNamed = (pull, id) => [pull.id, ...(pull.copies ?? [])].some((each) => each.toLowerCase() === id);
  const id = idNamed(word);
  if (id) return (pull) => Number(isNamed(pull, id));
  const text = /\/commit\/([0-9a-f]{7,})/.exec(word)?.[1] ?? word;
  const numbered = idNamed(`#${word}`);
  return (pull) => {
    if (numbered && isNamed(pull, numbered)) return 100;
    if (!searchText(pull).includes(text)) return 0;
    return pull.title?.toLowerCase().includes(text) ? 2 : 1;
  };
}

// The items that match every word, best first. Quotes keep several words together.
function search(items, typed, pullOf = (item) => item) {
  const words = typed.toLowerCase().replace(/[“”]/g, '"').match(/(?:[^\s"]|"[^"]*"?)+/g);
  if (!words) return items;
  const scorers = words.map((word) => scorer(word.replaceAll('"', "")));
  const score = (pull) => scorers.reduce((product, scoreWord) => product && product * scoreWord(pull), 1);
  return items.map((item) => [score(pullOf(item)), item])
    .filter(([points]) => points).sort(([a], [b]) => b - a).map(([, item]) => item);
}
