// Charts and tables.
import { clamp, rowOf } from "./algebra.js";
import { box, cssColour, formatNumber, html, rebuild, svg } from "./dom.js";
import { swatch } from "./fields.js";

const LOWEST = 84; // pixels: a lower chart would be all axes

export function roundTicks(low, high, count) {
  const rough = (high - low) / count,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((m) => m * power >= 0.99 * rough),
    first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step + 0);
}

function fitted(values, margin) {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b)),
    high = finite.reduce((a, b) => Math.max(a, b));
  const pad = (high - low) * margin || (low === high ? Math.abs(low) / 10 || 1 : 0);
  return [low === 0 ? 0 : low - pad, high + pad];
}

// Gives every bar its left, right, base and top.
export function placeBars(series, stacked) {
  const bars = series.filter((s) => s.kind === "Bars"),
    heights = new Map();
  return new Map(
    bars.map((s, k) => {
      const slot = 0.84 * (Math.abs(s.x[1] - s.x[0]) || 1),
        width = stacked ? slot : slot / bars.length;
      return [
        s,
        Array.from(s.x, (x, i) => {
          const pile = `${x} ${s.y[i] < 0}`,
            base = (stacked && heights.get(pile)) || 0,
            left = x - slot / 2 + (stacked ? 0 : k * width);
          heights.set(pile, base + s.y[i]);
          return { left, right: left + width, base, top: base + s.y[i], value: s.y[i] };
        }),
      ];
    }),
  );
}

const LETTER = 6; // pixels, about

/** Of some texts at pixels {x, y}, those that do not run into an earlier one. `x` is the left end. */
export function uncrowded(texts) {
  const kept = [];
  const collide = (a, b) =>
    Math.abs(a.y - b.y) < 11 &&
    a.x < b.x + LETTER * b.text.length + 2 &&
    b.x < a.x + LETTER * a.text.length + 2;
  for (const text of texts) if (!kept.some((other) => collide(text, other))) kept.push(text);
  return kept;
}

const tickText = (x, y, anchor, text, extra = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...extra }, text);

function cartesianAxes(spec, xs, ys, width, height) {
  const warp = spec.log_y ? (y) => (y > 0 ? Math.log10(y) : NaN) : (y) => y;
  const [x0, x1] = spec.x_range ?? fitted(xs, 0.02),
    [y0, y1] = spec.y_range?.map(warp) ?? fitted(ys.map(warp), 0.06);
  let yTicks = roundTicks(Math.min(y0, y1), Math.max(y0, y1), Math.max(2, height / 42));
  if (spec.log_y)
    yTicks =
      y1 - y0 < 1.5 ? roundTicks(10 ** y0, 10 ** y1, 4) : yTicks.filter(Number.isInteger).map((y) => 10 ** y);
  const yTexts = spec.y_ticks.length ? spec.y_ticks : yTicks.map((y) => [y, formatNumber(y)]);
  const left = 10 + 6.5 * Math.max(2, ...yTexts.map(([, text]) => text.length)) + (spec.y_label ? 16 : 0);
  const right = width - 14,
    top = 8,
    bottom = height - (spec.x_label ? 34 : 20);
  const X = (x) => left + ((x - x0) / (x1 - x0)) * (right - left),
    Y = (y) => bottom - ((warp(y) - y0) / (y1 - y0)) * (bottom - top);
  const xTicks = spec.x_ticks.length
    ? spec.x_ticks
    : roundTicks(x0, x1, Math.max(2, width / 70)).map((x) => [x, formatNumber(x)]);
  const grid = [
    ...(spec.y_ticks.length ? [] : yTicks).map((y) =>
      svg("line", { x1: left, x2: right, y1: Y(y), y2: Y(y), class: y ? "sv-grid" : "sv-axis" }),
    ),
    ...uncrowded(yTexts.map(([y, text]) => ({ x: 0, y: Y(y) + 4, text }))).map(({ y, text }) =>
      tickText(left - 6, y, "end", text),
    ),
    ...uncrowded(
      xTicks.map(([x, text]) => ({ x: X(x) - (LETTER * text.length) / 2, y: 0, text, centre: X(x) })),
    ).map(({ centre, text }) => tickText(centre, bottom + 15, "middle", text)),
    tickText((left + right) / 2, height - 4, "middle", spec.x_label),
    tickText(-(top + bottom) / 2, 11, "middle", spec.y_label, { transform: "rotate(-90)" }),
  ];
  return { X, Y, grid, left, right, top, bottom };
}

function polarAxes(spec, xs, ys, width, height) {
  const reach = spec.x_range?.[1] ?? fitted([0, ...xs.map((x, i) => Math.hypot(x, ys[i]))], 0.12)[1];
  const cx = width / 2,
    cy = height / 2,
    radius = Math.min(cx, cy) - 8,
    scale = radius / reach;
  const grid = [
    ...[...roundTicks(0, reach, 3), reach].map((r) =>
      svg("circle", { cx, cy, r: r * scale, class: "sv-grid" }),
    ),
    ...[0, 30, 60, 90, 120, 150].map((turn) =>
      svg("line", {
        x1: cx - radius,
        x2: cx + radius,
        y1: cy,
        y2: cy,
        class: "sv-grid",
        transform: `rotate(${turn} ${cx} ${cy})`,
      }),
    ),
  ];
  return {
    X: (x) => cx + x * scale,
    Y: (y) => cy - y * scale,
    grid,
    left: 0,
    right: width,
    top: 0,
    bottom: height,
  };
}

const pixelsOf = (s, { X, Y }) => Array.from(s.x, (x, i) => [X(x ?? NaN), Y(s.y[i] ?? NaN)]);
const isDrawable = (pixel) => pixel?.every(Number.isFinite);
const hoverText = (name, value) => svg("title", {}, `${name} ${formatNumber(value)}`.trim());

/** @type {Record<string, (series: any, axes: any, colour: string, bars: Map<unknown, any[]>) => SVGElement[]>} */
const SERIES = {
  Line(s, axes, colour) {
    const pixels = pixelsOf(s, axes),
      [from, to] = pixels.slice(-2);
    const d = pixels
      .map((p, i) => (isDrawable(p) ? `${isDrawable(pixels[i - 1]) ? "L" : "M"}${p}` : ""))
      .join("");
    const line = svg("path", {
      d,
      class: "sv-line",
      style: { stroke: colour },
      "stroke-dasharray": s.dashed ? "4 5" : undefined,
    });
    if (!s.arrow || !isDrawable(to)) return [line];
    const heading = (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;
    return [
      line,
      svg("path", {
        d: "M3,0L-8,5V-5Z",
        style: { fill: colour },
        transform: `translate(${to}) rotate(${heading})`,
      }),
    ];
  },
  Dots(s, axes, colour) {
    const dots = pixelsOf(s, axes).flatMap(([cx, cy], i) => (isDrawable([cx, cy]) ? [{ cx, cy, i }] : []));
    const look = {
      r: s.size,
      opacity: s.opacity,
      class: s.size > 3 ? "sv-dot" : "",
      style: { fill: colour },
    };
    const tags = dots
      .filter(({ i }) => s.labels[i])
      .map(({ cx, cy, i }) => ({ x: cx + s.size + 3, y: cy + 4, text: s.labels[i] }));
    return [
      ...dots.map(({ cx, cy, i }) => svg("circle", { cx, cy, ...look }, hoverText(s.name, s.y[i]))),
      ...uncrowded(tags).map(({ x, y, text }) => tickText(x, y, "start", text, { class: "sv-tag" })),
    ];
  },
  Cells: (s, { X, Y }) =>
    Array.from(s.x, (x, i) => {
      const [left, right, top, bottom] = [X(x - 0.5), X(x + 0.5), Y(s.y[i] - 0.5), Y(s.y[i] + 0.5)];
      const shape = {
        x: left,
        width: right - left,
        y: Math.min(top, bottom),
        height: Math.abs(bottom - top),
      };
      return svg(
        "rect",
        { ...shape, class: "sv-cell", fill: `rgb(${rowOf(s.fills, i)})` },
        hoverText("", s.values[i]),
      );
    }),
  Bars: (s, { X, Y, top, bottom }, colour, bars) =>
    bars.get(s).map((bar) => {
      const ends = [bar.base, bar.top].map((y) =>
        Number.isFinite(Y(y)) ? clamp(Y(y), top, bottom) : bottom,
      );
      const shape = {
        x: X(bar.left),
        width: X(bar.right) - X(bar.left),
        y: Math.min(...ends),
        height: Math.abs(ends[0] - ends[1]),
      };
      return svg("rect", { ...shape, rx: 1, style: { fill: colour } }, hoverText(s.name, bar.value));
    }),
  Rule(s, { X, Y, left, right, top, bottom }, colour) {
    const upright = s.x !== null,
      at = upright ? X(s.x) : Y(s.y ?? NaN);
    if (!Number.isFinite(at)) return [];
    return [
      svg("path", {
        d: upright ? `M${at},${top}V${bottom}` : `M${left},${at}H${right}`,
        style: { stroke: colour },
        "stroke-dasharray": "3 4",
      }),
      upright ? tickText(at + 4, bottom - 5, "start", s.label) : tickText(right, at - 5, "end", s.label),
    ];
  },
};

export class ChartPanel {
  keys = box("legend");
  plot = box("plot");
  body = box("body", this.plot, this.keys);

  /** @param {import("./frame").Panel} spec */
  update(spec) {
    this.spec = spec;
    const named = spec.series.filter((s) => s.name).map((s) => [cssColour(s.colour), s.name]);
    rebuild(this.keys, named, () => named.map(([colour, name]) => swatch(colour, name)));
  }

  resize(width, grow, fit) {
    const { height, polar } = this.spec;
    this.width = width;
    this.height = Math.floor(
      Math.max(LOWEST, fit * clamp((polar ? 1 : 0.45) * width, height, grow * height)),
    );
    this.plot.style.height = `${this.height}px`;
  }

  paint() {
    const { spec, width, height } = this,
      { series } = spec;
    if (this.painted?.spec === spec && this.painted.width === width && this.painted.height === height) return;
    this.painted = { spec, width, height };
    const bars = placeBars(series, spec.stacked);
    const reach = (axis, ends) =>
      series.flatMap(
        (s) => bars.get(s)?.flatMap(ends) ?? (s.kind === "Rule" ? [s[axis]] : Array.from(s[axis])),
      );
    const xs = reach("x", (bar) => [bar.left, bar.right]),
      ys = reach("y", (bar) => [bar.base, bar.top]);
    const axes = (spec.polar ? polarAxes : cartesianAxes)(spec, xs, ys, width, height);
    const shapes = series.flatMap((s) => SERIES[s.kind](s, axes, cssColour(s.colour), bars));
    this.plot.replaceChildren(
      svg("svg", { width, height, role: "img", "aria-label": spec.title }, axes.grid, shapes),
    );
  }
}

export class TablePanel {
  body = box("body");

  update({ header, rows }) {
    const line = (tag, cells) =>
      html(
        "tr",
        {},
        cells.map((cell) => html(tag, {}, String(cell))),
      );
    rebuild(this.body, [header, rows], () => [
      html(
        "table",
        {},
        header.length > 0 && line("th", header),
        rows.map((row) => line("td", row)),
      ),
    ]);
  }

  resize() {}

  paint() {}
}
