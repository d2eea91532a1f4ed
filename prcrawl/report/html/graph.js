// A pull request's relations, drawn: what acts on it to the left, what it acts on to the right.

const BOX = { height: 42, gap: 6, heading: 22, between: 10, padding: 9 };
const WIDE_ENOUGH = 760;
// The most boxes that a group gets. The last box of a larger group links to its full list.
const MOST_DRAWN = { backport_of: 8, reverts: 8, other: 4 };
const FONT = "13px system-ui, sans-serif";

const ruler = document.createElement("canvas").getContext("2d");
const letters = new Intl.Segmenter();

function fitted(text, width, font = FONT) {
  ruler.font = font;
  if (ruler.measureText(text).width <= width) return text;
  let kept = "";
  for (const { segment } of letters.segment(text)) {
    if (ruler.measureText(`${kept}${segment}…`).width > width) break;
    kept += segment;
  }
  return `${kept}…`;
}

function box(x, y, width, name, about, title) {
  const room = width - 2 * BOX.padding;
  const bold = fitted(name, room, `600 ${FONT}`);
  const rest = room - ruler.measureText(bold).width - 7;
  const left = x + BOX.padding;
  return [
    svg("rect", { x, y, width, height: BOX.height, rx: 6 }),
    svg("text", { x: left, y: y + 17 }, svg("tspan", { class: "strong" }, bold),
      about && rest > 20 && svg("tspan", { dx: 7, class: "about" }, fitted(about, rest))),
    svg("text", { x: left, y: y + 34 }, fitted(title ?? "", room)),
  ];
}

function drawnNeighbours(group) {
  const most = MOST_DRAWN[group.relation] ?? MOST_DRAWN.other;
  const shown = group.neighbours.length > most ? group.neighbours.slice(0, most - 1) : group.neighbours;
  return [shown, group.neighbours.length - shown.length];
}

function columnHeight(groups) {
  return groups.reduce((height, group) => {
    const [shown, more] = drawnNeighbours(group);
    const boxes = shown.length + (more ? 1 : 0);
    return height + BOX.heading + boxes * (BOX.height + BOX.gap) + BOX.between;
  }, 0);
}

// `wire(y)` is the path from the pull request to a box at that height, ending level.
function column(groups, x, top, width, wire, { choose, isChosen, list }) {
  let y = top;
  return groups.map((group) => {
    const label = fitted(`${group.heading} (${figure(group.neighbours.length)})`, width, `600 ${FONT}`);
    const parts = [svg("text", { x, y: y + 15, class: "strong about" }, label)];
    y += BOX.heading;
    const add = (attributes, inferred, ...words) => {
      const arrow = { [group.outgoing ? "marker-end" : "marker-start"]: `url(#to-${group.relation})` };
      const d = wire(y + BOX.height / 2);
      parts.push(
        svg("path", { d, class: inferred ? "wire inferred" : "wire", ...arrow }),
        svg("a", attributes, box(x, y, width, ...words)));
      y += BOX.height + BOX.gap;
    };
    const [shown, more] = drawnNeighbours(group);
    for (const neighbour of shown) {
      const about = neighbour.notes?.join(", ") ?? neighbour.state;
      let wasChosen = false;
      const attributes = {
        href: storyAddress(neighbour.id) ?? webAddress(neighbour.url), rel: "noreferrer", tabindex: 0,
        "aria-label": [`${group.heading} ${neighbour.name}`, about, neighbour.title]
          .filter(Boolean).join(", "),
        class: isChosen(neighbour) ? "chosen" : null,
        onfocus: ({ currentTarget }) => choose(group, neighbour, currentTarget),
        onpointerdown: () => (wasChosen = isChosen(neighbour)),
        // The first click or tap shows the evidence, and the next one follows the link.
        onclick: (event) => {
          if (wasChosen || !event.detail || event.ctrlKey || event.metaKey) return;
          event.preventDefault();
          choose(group, neighbour, event.currentTarget);
        },
      };
      add(attributes, neighbour.notes?.includes("inferred"), neighbour.name, about, neighbour.title);
    }
    if (more) {
      const onclick = (event) => (event.preventDefault(), list(group));
      add({ href: location.hash, class: "more", onclick }, false,
        `${figure(more)} more`, null, "All are listed below");
    }
    y += BOX.between;
    return svg("g", { "data-relation": group.relation }, parts);
  });
}

// The layout for a wide window. The hub is the pull request's own box.
function twoSided(groups, width, actions) {
  const sides = [groups.filter((group) => !group.outgoing), groups.filter((group) => group.outgoing)];
  const height = Math.max(...sides.map(columnHeight)) + 4;
  const side = width * 0.335;
  const hub = { x: width * 0.415, y: (height - BOX.height) / 2, width: width * 0.17 };
  const fan = (from, to) => (y) => {
    const [bend, lead] = [(from + to) / 2, Math.sign(to - from) * 9];
    return `M${from},${height / 2} h${lead} C${bend},${height / 2} ${bend},${y} ${to - lead},${y} H${to}`;
  };
  const draw = (own, x, wire) => column(own, x, (height - columnHeight(own)) / 2, side, wire, actions);
  const columns = [
    draw(sides[0], 2, fan(hub.x, side + 2)),
    draw(sides[1], width - side - 2, fan(hub.x + hub.width, width - side - 2)),
  ];
  return { height, hub, columns };
}

// The layout for a narrow window. Each direction has its own vertical line, to show where an arrow starts.
function stacked(groups, width, actions) {
  const [indent, top] = [46, BOX.height + 12];
  const [outgoing, incoming] = [true, false].map((way) => groups.filter((group) => !!group.outgoing === way));
  const wireAt = (x) => (y) => `M${x},${BOX.height + 2} V${y - 8} q0,8 8,8 H${indent}`;
  const room = width - indent - 2;
  const columns = [
    column(outgoing, indent, top, room, wireAt(26), actions),
    column(incoming, indent, top + columnHeight(outgoing), room, wireAt(12), actions),
  ];
  return { height: top + columnHeight(groups), hub: { x: 2, y: 2, width: width - 4 }, columns };
}

function graph(pull, width, actions) {
  const layout = width >= WIDE_ENOUGH ? twoSided : stacked;
  const { height, hub, columns } = layout(pull.groups, width, actions);
  const arrows = distinct(pull.groups.map((group) => group.relation)).map((relation) =>
    svg("marker", {
      id: `to-${relation}`, "data-relation": relation, orient: "auto-start-reverse",
      markerUnits: "userSpaceOnUse", markerWidth: 9, markerHeight: 8, refX: 9, refY: 4,
    }, svg("path", { d: "M0,0 L9,4 L0,8 z" })));
  const label = `Relations of ${pull.name}`;
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": label },
    svg("defs", {}, arrows), columns,
    svg("g", { class: "hub" }, box(hub.x, hub.y, hub.width, pull.name, pull.state, pull.title)));
}
