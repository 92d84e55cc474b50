// Markers, arrows and arcs over a globe. Each has a dark casing, so it reads on any field and in any theme.
import { aboutAxis, angleBetween, apply, clamp, cross, plus, rowOf, times } from "./algebra.js";

const CASING = "rgba(16, 20, 28, 0.8)";
const pointsOf = (flat) => Array.from({ length: flat.length / 3 }, (_, i) => rowOf(flat, i));
const steps = (count, at) => Array.from({ length: count + 1 }, (_, i) => at(i / count));
const straight = (a, b) =>
  steps(Math.ceil(Math.hypot(...plus(a, times(b, -1))) / 0.04) || 1, (t) =>
    plus(times(a, 1 - t), times(b, t)),
  );

function greatCircle(a, b) {
  const angle = angleBetween(a, b);
  return steps(Math.ceil(angle / 0.03) || 1, (t) => apply(aboutAxis(cross(a, b), t * angle), a));
}

// Adds the visible stretches of a curve to `path`, lifting the pen at the map's seam. Returns its pixels.
function trace(path, lens, points) {
  const pixels = points.map((point) => lens.project(point));
  pixels.forEach((pixel, i) => {
    const last = pixels[i - 1];
    pixel.joined =
      pixel.seen && last?.seen && !(lens.view === "map" && Math.abs(pixel.x - last.x) > lens.width / 2);
    if (pixel.seen) path[pixel.joined ? "lineTo" : "moveTo"](pixel.x, pixel.y);
  });
  return pixels;
}

function arrowhead(path, pixels, width) {
  const tip = pixels.at(-1),
    tail = pixels.at(-2);
  if (!tip.joined) return;
  if (Math.hypot(tip.x - pixels[0].x, tip.y - pixels[0].y) < width)
    return path.arc(tip.x, tip.y, width / 2, 0, 7); // seen end on
  const heading = Math.atan2(tip.y - tail.y, tip.x - tail.x);
  const size = Math.min(3 + 2.2 * width, 0.45 * Math.hypot(tip.x - pixels[0].x, tip.y - pixels[0].y));
  const barb = (turn) => [tip.x - size * Math.cos(heading + turn), tip.y - size * Math.sin(heading + turn)];
  path.moveTo(...barb(0.5));
  path.lineTo(tip.x, tip.y);
  path.lineTo(...barb(-0.5));
}

// Each shape adds itself to a path, and returns the pixels where its labels belong.
const SHAPES = {
  Markers: (path, lens, { points, size }) =>
    pointsOf(points).map((point) => {
      const pixel = lens.project(point);
      if (pixel.seen) {
        path.moveTo(pixel.x + size, pixel.y);
        path.arc(pixel.x, pixel.y, size, 0, 2 * Math.PI);
      }
      return pixel;
    }),
  Arrows: (path, lens, { points, vectors, width }) =>
    pointsOf(points).map((point, i) => {
      const pixels = trace(path, lens, straight(point, plus(point, rowOf(vectors, i))));
      arrowhead(path, pixels, width);
      const [tail, tip] = [pixels[0], pixels.at(-1)]; // a label beside a level arrow would hide its shaft
      return Math.abs(tip.x - tail.x) > Math.abs(tip.y - tail.y) + 2
        ? { ...tip, y: tip.y - 15, centred: true }
        : tip;
    }),
  Arcs: (path, lens, { starts, ends }) =>
    pointsOf(starts).map((start, i) => trace(path, lens, greatCircle(start, rowOf(ends, i)))),
  Polyline(path, lens, { points, filled }) {
    const corners = pointsOf(points);
    if (filled) corners.push(corners[0]);
    return trace(
      path,
      lens,
      corners.slice(1).flatMap((corner, i) => straight(corners[i], corner)),
    );
  },
};

/** @param {CanvasRenderingContext2D} context @param {import("./lens.js").Lens} lens @param {import("./frame").Mark[]} marks */
export function drawMarks(context, lens, marks) {
  if (lens.view === "globe") {
    const glass = Object.assign(Object.create(lens), {
      project: (point) => ({ ...lens.project(point), seen: true }),
    });
    context.globalAlpha = 0.4;
    drawVisible(
      context,
      glass,
      marks.filter((mark) => mark.see_through).map((mark) => ({ ...mark, labels: [] })),
    );
    context.globalAlpha = 1;
  }
  drawVisible(context, lens, marks);
}

function drawVisible(context, lens, marks) {
  const texts = [];
  context.lineCap = context.lineJoin = "round";
  for (const mark of marks) {
    const path = new Path2D(),
      pixels = SHAPES[mark.kind](path, lens, mark);
    const colour = mark.colour === "ink" ? "#fff" : mark.colour,
      solid = mark.kind === "Markers" && !mark.hollow;
    const width = mark.width ?? (solid ? 0.1 : 2);
    context.fillStyle = colour;
    if (mark.filled && pixels.slice(1).every((pixel) => pixel.joined)) {
      context.globalAlpha = 0.3;
      context.fill(path);
      context.globalAlpha = 1;
    }
    context.setLineDash(mark.dashed ? [4, 6] : []);
    for (const [strokeStyle, lineWidth] of [
      [CASING, width + Math.min(width || 2, 2) + (solid ? 2 : 0)],
      [colour, width],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
    }
    if (solid) context.fill(path);
    for (const [i, text] of (mark.labels ?? []).entries()) {
      if (pixels[i]?.seen) texts.push({ ...pixels[i], text, gap: (mark.size ?? 4) + 5 });
    }
  }
  context.setLineDash([]);
  Object.assign(context, {
    font: `600 12px ${getComputedStyle(context.canvas).fontFamily}`,
    textBaseline: "middle",
    strokeStyle: CASING,
    lineWidth: 3.5,
    fillStyle: "#fff",
  });
  const taken = [];
  for (const { x, y, text, gap, centred } of texts) {
    if (x < -2 || x > lens.width + 2 || y < -17 || y > lens.height + 2) continue;
    const { width } = context.measureText(text),
      beside = x + gap + width < lens.width ? x + gap : x - gap - width;
    const left = centred ? clamp(x - width / 2, 2, lens.width - width - 2) : beside,
      top = clamp(y, 8, lens.height - 8);
    if (taken.some((box) => Math.abs(box.top - top) < 12 && left < box.right && box.left < left + width))
      continue;
    taken.push({ left, right: left + width, top });
    context.strokeText(text, left, top);
    context.fillText(text, left, top);
  }
}
