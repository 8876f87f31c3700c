// The data that lib/drawing/page.cpp writes, with its numbers turned into links.
//
// A box is a group, an operator, an input or an output. One of the kind "inner" is a node that is
// written inside its readers, and has no place of its own. A value is a tensor.

const model = JSON.parse(document.getElementById("model").textContent);
const root = model.boxes[0];

for (const value of model.values) value.readers = [];
for (const box of model.boxes) {
  const linked = (numbers = []) => numbers.map((number) => model.values[number] ?? null);
  box.inputs = linked(box.inputs);
  box.outputs = linked(box.outputs);
  box.children = (box.children ?? []).map((number) => model.boxes[number]);
  for (const child of box.children) child.parent = box;
  for (const value of box.inputs) value?.readers.push(box);
  for (const value of box.outputs) if (value) value.source = box;
}
root.lines = [model.title];

/** The box that is drawn for this one. */
function placeOf(box) {
  while (box?.kind === "inner") box = box.outputs.find((value) => value?.readers.length)?.readers[0];
  return box ?? root;
}

/** From the root down to the box. */
const pathTo = (box) => (box ? [...pathTo(box.parent), box] : []);

const titleOf = (box) => (box.kind === "group" ? box.lines[0] : box.name);

const SUMMED = ["macs", "parameters", "ms"];
const FLAGS = ["invalid", "unsupported", "quantised", "added", "removed", "changed"];

// Each box gets the totals of all inside it, and the largest error there.
for (const box of model.boxes) {
  box.total = Object.fromEntries([...SUMMED, ...FLAGS, "nodes", "ownError"].map((key) => [key, 0]));
}
for (const box of model.boxes.filter((box) => box.op)) {
  if (box.change) box[box.change] = true;
  const around = pathTo(placeOf(box));
  for (const { total } of box.kind === "inner" ? [...around, box] : around) {
    for (const key of SUMMED) total[key] += box[key] ?? 0;
    for (const key of FLAGS) total[key] += box[key] ? 1 : 0;
    total.nodes += 1;
    total.ownError = Math.max(total.ownError, box.ownError ?? 0);
  }
}
