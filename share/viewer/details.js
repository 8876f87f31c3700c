// The panel beside the graph.

const addressOf = (box) => `#node=${encodeURIComponent(box.name)}`;

function linkTo(box, text = titleOf(box)) {
  const click = (event) => {
    event.preventDefault();
    goTo(box);
  };
  return html("a", { href: addressOf(box), click }, text);
}

function listOf(rows, style = "") {
  const present = rows.filter((row) => row && row[1]);
  return present.length > 0 && html("dl", { class: style }, present.map(([key, value]) => [html("dt", {}, key), html("dd", {}, value)]));
}

const section = (title, content) => (content && content.length !== 0 ? [html("h2", {}, title), content] : []);

function histogramOf(counts) {
  const most = Math.max(...counts, 1);
  const bars = counts.map((number, i) => {
    const height = number && Math.max(number / most, 0.03);
    return svg("rect", { x: i, y: 1 - height, width: 0.85, height });
  });
  return svg("svg", { class: "histogram", viewBox: `0 0 ${counts.length} 1`, preserveAspectRatio: "none" }, bars);
}

function figuresOf(weight) {
  const words = [`from ${brief(weight.min)} to ${brief(weight.max)}`, `mean ${brief(weight.mean)}`];
  if (weight.zeros > 0.001) words.push(`${percent(weight.zeros)} zeros`);
  if (weight.nonFinite) words.push(`${count(weight.nonFinite)} not finite`);
  return [histogramOf(weight.histogram), html("small", {}, words.join(", "))];
}

function describeValue(value, neighbours, word) {
  const shown = [...new Set(neighbours)].slice(0, 12);
  const links = shown.map((box, i) => [i ? ", " : `${word} `, linkTo(box)]);
  return html("div", { class: "value" },
    html("b", {}, value.name),
    html("code", {}, value.type || "of unknown type", value.value && ` = ${value.value}`),
    value.histogram && figuresOf(value),
    value.problem && html("p", { class: "invalid" }, value.problem),
    html("small", {}, links, new Set(neighbours).size > shown.length && ", …"));
}

function sharesOf(box) {
  const share = (key) => (box === root || box.total[key] === 0 ? "" : `  (${percent(box.total[key] / root.total[key])})`);
  const row = (label, key) => box.total[key] > 0 && [label, COLOURINGS[key].words(box.total[key]) + share(key)];
  return [row("Parameters", "parameters"), row("Cost", "macs"), row("Time", "ms")];
}

function describeNode(box) {
  const inputs = box.inputs.map((value) =>
    value ? describeValue(value, value.source ? [value.source] : [], "from") : html("div", { class: "value" }, html("small", {}, "left out")));
  const outputs = box.outputs.filter(Boolean).map((value) => describeValue(value, value.readers, "to"));
  return [
    html("h1", {}, box.op?.split("::").pop() ?? (box.kind === "input" ? "Input" : "Output")),
    html("p", {}, linkTo(box)),
    box.invalid && html("p", { class: "invalid" }, `Invalid: ${box.invalid}`),
    box.unsupported && html("p", { class: "unsupported" }, "onnxkit cannot run this operator."),
    box.quantised && html("p", { class: "quantised" }, `Quantised: ${box.quantised}`),
    box.change && html("p", { class: "changed" }, [`This node is ${box.change}.`, ...box.changes].join("\n")),
    listOf([
      ["Domain", box.op?.split("::").at(-2)],
      ...sharesOf(box),
      ["Kernel", box.kernel],
      "error" in box && ["Own error", percent(box.ownError)],
      "error" in box && ["With inherited", percent(box.error)],
    ]),
    section("Attributes", listOf((box.attributes ?? []).map(([name, value]) => [name, html("code", {}, value)]))),
    section("Inputs", inputs),
    section("Outputs", outputs),
    section("Description", box.doc && html("p", {}, box.doc)),
  ];
}

function describeGroup(group, colouring) {
  const nodes = model.boxes.filter((box) => box.op && pathTo(placeOf(box)).includes(group));
  const counts = new Map();
  for (const { op } of nodes) counts.set(op, (counts.get(op) ?? 0) + 1);
  const operators = [...counts].sort((a, b) => b[1] - a[1]).map(([op, number]) => [html("a", { click: () => searchFor(op) }, op.split("::").pop()), count(number)]);
  const flagged = (flag) => listOf(nodes.filter((box) => box[flag]).slice(0, 30).map((box) => [linkTo(box), box.op]), "ranking");
  const key = COLOURINGS[colouring].words ? colouring : "macs";
  const largest = nodes.filter((box) => box[key] > 0).sort((a, b) => b[key] - a[key]).slice(0, 6);
  const heading = (flag) => `${count(group.total[flag])} ${flag}`;
  return [
    html("h1", {}, titleOf(group)),
    group.name && html("p", {}, linkTo(group, group.name)),
    group !== state.top && html("p", {}, html("a", { click: () => enter(group) }, "Show this group alone")),
    listOf([["Nodes", count(group.total.nodes)], ...sharesOf(group), ...(group === root ? model.facts : [])]),
    group === root && model.problems.map((problem) => html("p", { class: "invalid" }, problem)),
    FLAGS.filter((flag) => flag !== "quantised").map((flag) => section(heading(flag), flagged(flag))),
    section(`${COLOURINGS[key].label}: the largest`, listOf(largest.map((box) => [linkTo(box), COLOURINGS[key].words(box[key])]), "ranking")),
    section("Operators", listOf(operators, "ranking")),
    group === root && section("Keys", listOf(KEY_HELP)),
  ];
}

function showDetails(box, colouring) {
  const content = box.kind === "group" ? describeGroup(box, colouring) : describeNode(box);
  byId("details").replaceChildren(html("div", {}, content));
  byId("details").scrollTop = 0;
}
