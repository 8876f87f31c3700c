// Drawing the boxes that are open. The classes are those of Graphviz's own SVG.

const COLOURINGS = {
  ownError: { label: "Error", words: percent },
  change: { label: "Changes" },
  ms: { label: "Time", words: (ms) => `${brief(ms)} ms` },
  operator: { label: "Operators" },
  macs: { label: "Cost", words: (macs) => `${abbreviated(macs)} MACs` },
  parameters: { label: "Parameters", words: abbreviated },
};

/** For each box that is drawn: its element, and its centre and size in the scene. */
const drawn = new Map();
let drawnArrows = [];

const rectangle = ({ width, height }, more) => svg("rect", { x: -width / 2, y: -height / 2, width, height, ...more });

function textLines(lines, { height }) {
  const top = -height / 2 + (height - 14 * lines.length) / 2 + 11;
  return lines.map((line, i) => svg("text", { y: top + 14 * i, class: i ? "line" : "title" }, line));
}

function toggleButton(box, { width, height }) {
  const click = (event) => {
    event.stopPropagation();
    toggle(box);
  };
  return svg("g", { class: "toggle", transform: `translate(${width / 2 - 13} ${13 - height / 2})`, click },
    svg("title", {}, box.isOpen ? "Close" : "Open"),
    rectangle({ width: 26, height: 26 }),
    svg("text", { y: 5 }, box.isOpen ? "−" : "+"));
}

/** The words at a box's corner: its figure in the colouring, or else what is the matter with it. */
function badgeOf(box, colouring) {
  const { total } = box;
  const { words } = COLOURINGS[colouring];
  const counted = (flag) => (box.kind === "group" ? `${count(total[flag])} ${flag}` : flag);
  const fault = ["invalid", "unsupported"].find((flag) => total[flag]);
  if (fault) return { text: counted(fault), flag: fault };
  if (words) return total[colouring] > 0 && { text: words(total[colouring]) };
  if (colouring === "change") return { text: FLAGS.slice(3).filter((flag) => total[flag]).map(counted).join(", ") };
  return total.quantised > 0 && { text: counted("quantised"), flag: "quantised" };
}

function drawClosed(box, place, colouring, largest) {
  const flags = FLAGS.filter((flag) => box.total[flag]);
  const classes = ["node", box.kind, box.family?.replace(" ", "-") ?? "", ...flags];
  const opens = box.children.length > 0;
  const badge = badgeOf(box, colouring);
  const element = svg("g", { class: classes.join(" ") },
    svg("title", {}, titleOf(box)),
    opens && rectangle(place, { rx: 6, transform: "translate(3 3)" }),
    rectangle(place, { rx: box.op || opens ? 6 : 16, class: "body" }),
    textLines(box.lines, place),
    opens && toggleButton(box, place),
    badge && svg("text", { class: `badge ${badge.flag ?? ""}`, x: place.width / 2, y: -place.height / 2 - 3 }, badge.text));
  if (COLOURINGS[colouring].words && (box.op || box.total.nodes)) {
    const heat = Math.sqrt(Math.min(box.total[colouring] / largest, 1) || 0);
    element.style.setProperty("--tint", heat ? "#f2541b" : "#8b95a5");
    element.style.setProperty("--strength", `${4 + 62 * heat}%`);
  }
  return element;
}

function drawOpen(box, place, origin, colouring, largest) {
  const corner = { x: -place.level.width / 2, y: FRAME.top - place.height / 2 };
  const inside = drawLevel(place.level, { x: origin.x + place.x + corner.x, y: origin.y + place.y + corner.y }, colouring, largest);
  inside.setAttribute("transform", `translate(${corner.x} ${corner.y})`);
  return svg("g", { class: "cluster" },
    rectangle(place, { rx: 9, class: "body" }),
    svg("g", { class: "bar" },
      rectangle(place, { height: 28 }),
      svg("text", { class: "title", x: 12 - place.width / 2, y: 19 - place.height / 2 }, box.lines[0])),
    toggleButton(box, place),
    inside);
}

function drawStub({ stub, ...place }) {
  const value = model.values[stub.value];
  const click = (event) => {
    event.stopPropagation();
    goTo(stub.leaves ? value.readers.find((reader) => !drawn.has(reader)) ?? value.readers[0] : value.source);
  };
  return svg("g", { class: "stub", click }, svg("title", {}, `${value.name}\n${value.type}`), rectangle(place, { rx: 10 }), textLines(stub.lines, place));
}

/** A shape is written where it changes. */
function deservesLabel({ from, value }) {
  const source = from.child;
  if (!source?.op) return source?.total.nodes > 0 && !from.level;
  return source.family !== "sizes" && !source.inputs.some((input) => input?.source && input.type === value.type);
}

function drawArrow(arrow, labelled) {
  const [start, ...rest] = arrow.points.map((point) => point.map((at) => at.toFixed(1)).join(" "));
  const [x, y] = arrow.points[0];
  const hasLabel = deservesLabel(arrow) && !labelled.has(arrow.from) && labelled.add(arrow.from);
  const element = svg("g", { class: "edge" },
    svg("title", {}, `${arrow.value.name}\n${arrow.value.type}`),
    svg("path", { d: `M${start}C${rest.join(" ")}` }),
    hasLabel && svg("text", { x: x + 7, y: y + 15 }, arrow.value.label));
  drawnArrows.push({ element, from: arrow.from.child, to: arrow.to.child });
  return element;
}

function drawLevel({ places, arrows }, origin, colouring, largest) {
  const labelled = new Set();
  const elements = places.map((place) => {
    const box = place.child;
    let element;
    if (!box) element = drawStub(place);
    else element = place.level ? drawOpen(box, place, origin, colouring, largest) : drawClosed(box, place, colouring, largest);
    element.setAttribute("transform", `translate(${place.x} ${place.y})`);
    if (box) drawn.set(box, { element, ...place, x: origin.x + place.x, y: origin.y + place.y });
    return element;
  });
  return svg("g", {}, arrows.map((arrow) => drawArrow(arrow, labelled)), elements);
}

/** Returns the scene's size. Heat is relative to the largest closed box. */
function drawScene(top, colouring) {
  const closedIn = (box) => box.children.flatMap((child) => (child.isOpen ? closedIn(child) : [child]));
  const largest = closedIn(top).reduce((most, box) => Math.max(most, box.total[colouring] ?? 0), 0);
  const level = arrange(top);
  drawn.clear();
  drawnArrows = [];
  byId("scene").setAttribute("class", `by-${colouring}`);
  byId("scene").replaceChildren(drawLevel(level, { x: 0, y: 0 }, colouring, largest));
  return level;
}

function highlight(selected) {
  for (const [box, { element }] of drawn) element.classList.toggle("selected", box === selected);
  for (const { element, from, to } of drawnArrows) element.classList.toggle("near", !!selected && (from === selected || to === selected));
}

function boxAt(target) {
  const element = target.closest(".node, .bar")?.closest(".node, .cluster");
  return [...drawn].find(([, place]) => place.element === element)?.[0];
}
