// Panning and zooming.

const canvas = byId("canvas");
const camera = { x: 0, y: 0, scale: 1 };

function moveCamera(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  byId("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

/** The point of the window stays where it is. */
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(camera.scale * factor, 0.02), 4);
  const ratio = scale / camera.scale;
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

/** What does not fit at the `least` scale is shown from its top. */
function fit({ width, height }, least = 0.02) {
  const margin = 24;
  const [roomX, roomY] = [canvas.clientWidth - 2 * margin, canvas.clientHeight - 2 * margin];
  const scale = Math.min(Math.max(roomY / height, least), Math.max(roomX / width, least / 2), 1.25);
  moveCamera(margin + (roomX - width * scale) / 2, margin + Math.max(roomY - height * scale, 0) / 2, scale);
}

/** Moves only if the middle of the area's top is out of sight, or too small to read. */
function bringIntoView({ x, y, height }) {
  const top = y - height / 2;
  const [shownX, shownY] = [camera.x + x * camera.scale, camera.y + top * camera.scale];
  const isSeen = shownX > 60 && shownX < canvas.clientWidth - 60 && shownY > 20 && shownY < canvas.clientHeight - 80;
  if (isSeen && camera.scale > 0.5) return;
  const scale = Math.max(camera.scale, 0.9);
  moveCamera(canvas.clientWidth / 2 - x * scale, canvas.clientHeight / 3 - top * scale, scale);
}

function zoomAt(factor, { clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  zoom(factor, clientX - left, clientY - top);
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
  if (event.ctrlKey || event.metaKey) zoomAt(Math.exp(-Math.max(Math.min(event.deltaY * unit, 25), -25) / 120), event);
  else moveCamera(camera.x - event.deltaX * unit, camera.y - event.deltaY * unit);
}, { passive: false });

const pointers = new Map();
let dragged = 0;

canvas.addEventListener("pointerdown", (event) => {
  pointers.set(event.pointerId, event);
  dragged = 0;
});
addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  if (other) zoomAt(distance(event, other) / Math.max(distance(before, other), 1), other);
  else moveCamera(camera.x + event.clientX - before.clientX, camera.y + event.clientY - before.clientY);
  dragged += distance(event, before);
  pointers.set(event.pointerId, event);
});
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
// The end of a drag is no click.
canvas.addEventListener("click", (event) => dragged > 4 && event.stopPropagation(), { capture: true });
