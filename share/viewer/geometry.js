// Where things are. Graphviz has laid out each level with its boxes closed. To make room for one
// that is open, the level is stretched along the rows and columns which that box lies in.

const FRAME = { side: 18, top: 36, bottom: 16 };

/** A map of one axis under which each span grows to at least its `size`, and nothing shrinks. */
function stretch(spans) {
  const stops = [...new Set(spans.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
  const pieces = stops.slice(1).map((to, i) => {
    const over = spans.filter((span) => span.from <= stops[i] && span.to >= to);
    const slope = Math.max(1, ...over.map((span) => span.size / (span.to - span.from)));
    return { from: stops[i], to, slope };
  });
  const gain = (at, { from, to, slope }) => (Math.min(Math.max(at, from), to) - from) * (slope - 1);
  return (at) => pieces.reduce((sum, piece) => sum + gain(at, piece), at);
}

/** Its ends move with their boxes, and what lies between follows the stretch. */
function curveOf([from, to, ...numbers], places, across, down) {
  const points = [];
  for (let i = 0; i < numbers.length; i += 2) points.push([numbers[i], numbers[i + 1]]);
  const onBox = ([x, y], { closed, ...place }, side) => [
    place.x + (x - closed.x) * Math.min(place.width / closed.width, 2),
    place.y + (place.level ? (side * place.height) / 2 : y - closed.y),
  ];
  const moved = points.map(([x, y]) => [across(x), down(y)]);
  const last = points.length - 1;
  for (const [end, next, place] of [[0, 1, places[from]], [last, last - 1, places[to]]]) {
    moved[end] = onBox(points[end], place, end ? -1 : 1);
    moved[next] = moved[end].map((at, axis) => at + points[next][axis] - points[end][axis]);
  }
  return moved;
}

/** The level inside a box: its size, a place for each child and stub, and its arrows. */
function arrange(box) {
  const layout = model.layouts[box.layout];
  const places = layout.boxes.map(([x, y, width, height], i) => {
    const child = box.children[i];
    const place = { closed: { x, y, width, height }, width, height, child, stub: box.stubs[i - box.children.length] };
    if (!child?.isOpen) return place;
    place.level = arrange(child);
    place.width = Math.max(place.level.width + 2 * FRAME.side, width + 2 * FRAME.side);
    place.height = Math.max(place.level.height + FRAME.top + FRAME.bottom, height);
    return place;
  });
  const along = (centre, size) =>
    stretch(places.filter((place) => place.level).map(({ closed, ...place }) => ({
      from: closed[centre] - closed[size] / 2,
      to: closed[centre] + closed[size] / 2,
      size: place[size],
    })));
  const [across, down] = [along("x", "width"), along("y", "height")];
  for (const place of places) {
    const { x, y, width, height } = place.closed;
    place.x = place.level ? (across(x - width / 2) + across(x + width / 2)) / 2 : across(x);
    place.y = place.level ? (down(y - height / 2) + down(y + height / 2)) / 2 : down(y);
  }
  const carried = new Map(box.arrows.map(([from, to, value]) => [`${from} ${to}`, model.values[value]]));
  const arrows = layout.arrows
    .filter(([from, to, ...points]) => carried.has(`${from} ${to}`) && points.length > 0)
    .map((arrow) => ({
      from: places[arrow[0]],
      to: places[arrow[1]],
      value: carried.get(`${arrow[0]} ${arrow[1]}`),
      points: curveOf(arrow, places, across, down),
    }));
  return { width: across(layout.width), height: down(layout.height), places, arrows };
}
