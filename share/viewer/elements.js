// Making elements, and wording numbers. Names from the model only ever become text nodes.

const SVG = document.getElementById("canvas").namespaceURI;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(3).filter((child) => child || child === ""));
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
const byId = (id) => document.getElementById(id);

const brief = (number) => (number === null ? "none" : String(Number(number.toPrecision(3))));
const count = (number) => number.toLocaleString("en");
const percent = (share) => (share > 1e6 ? "not finite" : `${Number((100 * share).toPrecision(2))}%`);

function abbreviated(number) {
  const step = Math.min(Math.floor(Math.log10(Math.max(number, 1) * 1.0005) / 3), 5);
  return brief(number / 1000 ** step) + ["", " k", " M", " G", " T", " P"][step];
}
