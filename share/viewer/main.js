// What is shown and selected, and the ways to change it.

const state = { top: root, selected: null, colouring: "operator", size: null };

function redraw() {
  state.size = drawScene(state.top, state.colouring);
  highlight(state.selected && placeOf(state.selected));
  const crumbs = pathTo(state.top).map((box) => html("a", { click: () => enter(box) }, box.lines[0]));
  byId("breadcrumb").replaceChildren(...crumbs);
}

function select(box) {
  state.selected = box;
  highlight(box && placeOf(box));
  showDetails(box ?? state.top, state.colouring);
  history.replaceState(null, "", box?.name ? addressOf(box) : "#");
}

/** An operator's bodies open with it. The middle of the box's top stays in its place. */
function toggle(box) {
  if (!box?.children.length || !drawn.has(box)) return;
  const before = drawn.get(box);
  box.isOpen = !box.isOpen;
  if (box.op) for (const body of box.children) body.isOpen = body.children.length > 0;
  redraw();
  const after = drawn.get(box);
  const rise = before.y - before.height / 2 - (after.y - after.height / 2);
  moveCamera(camera.x + (before.x - after.x) * camera.scale, camera.y + rise * camera.scale);
}

function enter(box) {
  if (box.layout === undefined) return;
  state.top = box;
  redraw();
  fit(state.size, 0.8);
  select(null);
}

function goTo(box) {
  const place = placeOf(box);
  const around = pathTo(place).slice(0, -1);
  if (!around.includes(state.top)) state.top = root;
  for (const outer of around) outer.isOpen = true;
  redraw();
  if (drawn.has(place)) bringIntoView(drawn.get(place));
  select(box);
}

/** Down and up follow the arrows, and go into and out of open groups where there is none. */
function move(across, down) {
  const from = state.selected && placeOf(state.selected);
  if (!drawn.has(from)) return goTo(state.top.children[0] ?? root);
  const here = drawn.get(from);
  const offset = (box) => ({ x: drawn.get(box).x - here.x, y: drawn.get(box).y - here.y });
  const distance = (box) => Math.hypot(offset(box).x, (across ? 4 : 1) * offset(box).y);
  const wired = drawnArrows.filter((arrow) => (down > 0 ? arrow.from : arrow.to) === from).map((arrow) => (down > 0 ? arrow.to : arrow.from));
  const beside = from.parent.children.filter((box) => offset(box).x * across > 1);
  const [nearest] = (across ? beside : wired.filter(Boolean)).sort((a, b) => distance(a) - distance(b));
  const inside = down > 0 && from.isOpen ? from.children[0] : null;
  const next = inside ?? nearest ?? (down && from.parent !== state.top ? from.parent : from);
  bringIntoView(drawn.get(next));
  select(next);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

function leave() {
  const left = state.top;
  if (!left.parent) return select(null);
  enter(left.parent);
  goTo(left);
}

const KEYS = {
  "/": () => byId("search").select(),
  n: () => finder.matches.length && goTo(stepThroughMatches(1).box),
  ArrowUp: () => move(0, -1),
  ArrowDown: () => move(0, 1),
  ArrowLeft: () => move(-1, 0),
  ArrowRight: () => move(1, 0),
  Enter: () => toggle(state.selected),
  o: () => state.selected && enter(state.selected),
  Escape: leave,
  "+": () => zoom(1.25),
  "=": () => zoom(1.25),
  "-": () => zoom(0.8),
  f: () => fit(state.size),
  t: switchTheme,
};
const KEY_HELP = [
  ["/ and N", "Find, and find the next"],
  ["Arrows", "Follow the graph"],
  ["Enter", "Open or close a group, as a double click does"],
  ["O and Esc", "Show a group alone, and go back"],
  ["+ − F", "Zoom, as Ctrl and the wheel do, and fit"],
  ["T", "Light or dark"],
];

function followAddress() {
  const name = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("node");
  const [match] = name ? matchesOf(name) : [];
  if (match) goTo(match.box);
}

/** Closes the widest of the innermost open groups, until the overview can be read without panning sideways. */
function narrowOverview() {
  const legibleScale = 0.5;
  const room = Math.max(canvas.clientWidth / legibleScale, 1.25 * model.layouts[root.layout].width);
  const widest = ({ places }) => places.filter((place) => place.level).sort((a, b) => b.width - a.width)[0];
  for (let level = arrange(root); level.width > room; level = arrange(root)) {
    let place = widest(level);
    while (widest(place.level)) place = widest(place.level);
    place.child.isOpen = false;
  }
}

function offerColourings() {
  const { total } = root;
  const isOffered = (key) => key === "operator" || (key === "change" ? total.added + total.removed + total.changed : total[key]) > 0;
  const offered = Object.keys(COLOURINGS).filter(isOffered);
  byId("colouring").append(...offered.map((key) => html("option", { value: key }, COLOURINGS[key].label)));
  byId("colouring").value = state.colouring = offered[0];
  byId("colouring").addEventListener("change", (event) => {
    state.colouring = event.target.value;
    redraw();
    select(state.selected);
  });
}

addEventListener("keydown", (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  const isForControl = event.target.closest("select") || (event.key === "Enter" && event.target.closest("a, button"));
  if (!action || isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", followAddress);
canvas.addEventListener("click", (event) => select(boxAt(event.target) ?? null));
canvas.addEventListener("dblclick", (event) => event.target.closest(".toggle") || toggle(boxAt(event.target)));
byId("fit").addEventListener("click", KEYS.f);
byId("theme").addEventListener("click", switchTheme);

document.title = model.title;
offerColourings();
narrowOverview();
redraw();
fit(state.size, 0.8);
showDetails(root, state.colouring);
followAddress();
