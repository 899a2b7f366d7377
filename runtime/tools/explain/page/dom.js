// Builders of elements. Strings become text nodes, so no name or line of source is ever read as markup.
const data = JSON.parse(document.getElementById("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => html("p", { class: "note" }, text);
const cards = (items) => html("div", { class: "cards" }, items.map((item) => html("div", { class: "card" }, item)));
const range = (count) => Array.from({ length: count }, (_, i) => i);
const colour = (index, lightness = 75) => `hsl(${(210 + index * 137.5) % 360} 65% ${lightness}%)`;
const byteCount = (bytes) => (bytes < 1024 ? `${bytes} B` : `${+(bytes / 1024).toFixed(1)} KiB`);
