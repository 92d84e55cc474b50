// Strings always go in as text nodes, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const box = (name, ...children) => html("div", { class: `sv-${name}` }, ...children);

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

// Rebuilds a node's children only when `key` changes, so that what the pointer is on stays put.
export function rebuild(node, key, build) {
  const text = JSON.stringify(key);
  if (node.builtFor !== text) node.replaceChildren(...build());
  node.builtFor = text;
}

export const cssColour = (colour) => (colour === "ink" ? "var(--sv-ink)" : colour);

export function formatNumber(x, digits = 4) {
  if (x === null || Number.isNaN(x)) return "no data";
  const short = Number(x.toPrecision(digits)),
    size = Math.abs(short);
  return (size && (size < 1e-3 || size >= 1e6) ? short.toExponential() : String(short)).replace(/^-/, "−");
}
