// Colours, Scalars and Labels as node colours, readouts and legends.
/** @import { Field } from "./frame" */
import { clamp, rowOf } from "./algebra.js";
import { box, formatNumber, html } from "./dom.js";

const coloured = new WeakMap();
const entryColour = (palette, i) => `rgb(${rowOf(palette, i)})`;

/** @param {Field} field @returns {Uint8Array} Premultiplied RGBA, with all but the `spotlight` class faded. */
export function nodeColours(field, spotlight) {
  const { kind, values, palette, limits } = field,
    lit = field.names?.indexOf(spotlight) ?? -1;
  const key = `${lit} ${limits} ${palette}`;
  if (coloured.get(values)?.key === key) return coloured.get(values).rgba;
  const count = 10 * 4 ** field.rank + 2,
    rgba = new Uint8Array(4 * count),
    table = palette ?? values;
  for (let i = 0; i < count; i++) {
    let entry = kind === "Colours" ? i : (values[i] ?? NaN);
    if (kind === "Scalars")
      entry = Math.round(255 * clamp((entry - limits[0]) / (limits[1] - limits[0]), 0, 1));
    if (!(entry >= 0 && 3 * entry < table.length)) continue;
    const alpha = lit < 0 || entry === lit ? 1 : 0.12;
    for (let c = 0; c < 3; c++) rgba[4 * i + c] = table[3 * entry + c] * alpha;
    rgba[4 * i + 3] = 255 * alpha;
  }
  coloured.set(values, { key, rgba });
  return rgba;
}

// Enough to tell values apart within the limits, however far from zero those are.
/** @param {number[]} limits */
const digitsFor = ([low, high]) =>
  clamp(3 + Math.floor(Math.log10(Math.max(-low, high) / (high - low))), 3, 7);

/** @param {Field} field @param {number} node */
export function readout({ kind, values, palette, names, name, limits }, node) {
  const value = values[node];
  if (kind === "Colours") return `RGB ${rowOf(values, node).join(", ")}`;
  if (kind === "Scalars")
    return Number.isNaN(value ?? NaN)
      ? ""
      : `${name} ${formatNumber(value, Math.min(7, 1 + digitsFor(limits)))}`.trim();
  return value >= 0 && 3 * value < palette.length ? (names[value] ?? `label ${value}`) : "";
}

/** @param {Field} field */
export function colourBar({ name, limits: [low, high], palette }) {
  const stops = Array.from({ length: 18 }, (_, i) => entryColour(palette, 15 * i));
  const digits = digitsFor([low, high]);
  return [
    html("div", { class: "sv-ramp", style: { background: `linear-gradient(90deg, ${stops})` } }),
    box(
      "ramp-ends",
      ...[formatNumber(low, digits), name, formatNumber(high, digits)].map((text) => html("span", {}, text)),
    ),
  ];
}

export const swatch = (colour, text, events = {}) =>
  html("span", { class: "sv-key", ...events }, html("i", { style: { background: colour } }), text);

// Pointing at an entry picks its class out on every globe.
export const classKeys = ({ names, palette }, onSpotlight) =>
  names.flatMap((name, i) =>
    name
      ? swatch(entryColour(palette, i), name, {
          onpointerenter: () => onSpotlight(name),
          onpointerleave: () => onSpotlight(null),
        })
      : [],
  );
