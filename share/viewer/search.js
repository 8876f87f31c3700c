// Finding nodes, groups, tensors and operators.

const entries = [
  ...model.boxes.filter((box) => box.name).map((box) => ({ name: box.name, kind: box.op ?? box.kind, box })),
  ...model.values.map((value) => ({ name: value.name, kind: value.type, box: value.source ?? value.readers[0] })),
].filter((entry) => entry.box);

/** Whole names come first, then whole operators, then names that hold all the words. */
function matchesOf(text) {
  const bare = (name) => name.toLowerCase().replace(/^\/|\/$/g, "");
  const wanted = bare(text.trim());
  const words = wanted.split(/\s+/);
  const ranks = [[], [], [], []];
  for (const entry of entries) {
    const name = bare(entry.name);
    const op = entry.kind === entry.box.op ? entry.kind.toLowerCase() : "";
    const tests = [entry.name === text, name === wanted, op === wanted, words.every((word) => name.includes(word) || op.includes(word))];
    ranks[tests.indexOf(true)]?.push(entry);
  }
  const seen = new Set();
  return ranks.flat().filter(({ box }) => !seen.has(box) && seen.add(box));
}

const finder = { matches: [], current: 0 };

function choose(match) {
  byId("results").hidden = true;
  canvas.focus();
  goTo(match.box);
}

function showMatches() {
  const { matches, current } = finder;
  const shown = matches.slice(0, Math.max(60, current + 1));
  const rows = shown.map((match, i) =>
    html("li", { class: i === current ? "current" : "", mousedown: (event) => (event.preventDefault(), choose(match)) },
      match.name, html("small", {}, match.kind)));
  const rest = matches.length ? `and ${count(matches.length - shown.length)} more` : "Nothing has that name.";
  if (matches.length === 0 || matches.length > shown.length) rows.push(html("li", {}, html("small", {}, rest)));
  byId("results").replaceChildren(...rows);
  byId("results").hidden = !byId("search").value;
  rows[current]?.scrollIntoView({ block: "nearest" });
}

function searchFor(text) {
  byId("search").value = text;
  byId("search").focus();
  Object.assign(finder, { matches: text.trim() ? matchesOf(text) : [], current: 0 });
  showMatches();
}

function stepThroughMatches(step) {
  const { length } = finder.matches;
  if (length) finder.current = (finder.current + step + length) % length;
  return finder.matches[finder.current];
}

byId("search").addEventListener("input", (event) => searchFor(event.target.value));
byId("search").addEventListener("blur", () => (byId("results").hidden = true));
byId("search").addEventListener("keydown", (event) => {
  event.stopPropagation();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stepThroughMatches(step);
    showMatches();
  }
  if (event.key === "Enter" && finder.matches.length) choose(finder.matches[finder.current]);
  if (event.key === "Escape") canvas.focus();
});
