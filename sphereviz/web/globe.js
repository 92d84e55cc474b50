// A panel that draws a field, and turns the pointer into drags, picks and readouts.
import {
  apply,
  carrying,
  clamp,
  compose,
  DEGREE,
  dot,
  fromAngles,
  IDENTITY,
  rowOf,
  toAngles,
  transpose,
} from "./algebra.js";
import { box, cssColour, html, rebuild } from "./dom.js";
import { colourBar, nodeColours, readout } from "./fields.js";
import { facing, Lens } from "./lens.js";
import { drawMarks } from "./marks.js";
import { meshOf, nearestNode } from "./mesh.js";
import { paintLayers } from "./painter.js";

const ASPECT = { globe: 1, inside: 1.5, map: 2 };

/** @param {import("./frame").Camera} camera @param {number} factor */
export const zoomed = ([longitude, latitude, zoom], factor) => [
  longitude,
  latitude,
  clamp(zoom * factor, 0.5, 200),
];

export class GlobePanel {
  nudge = [0, 0, 1]; // how far the user has moved a camera that has a focus

  /** @type {{ last: PointerEvent, moved: boolean, turned?: boolean }} */
  grip;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvas = html("canvas", {
      role: "img",
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => (this.grip ? this.drag(event) : this.hover(event)),
      onpointerup: (event) => this.release(event),
      onpointercancel: () => this.release(),
      onpointerleave: () => app.point(null),
      onwheel: (event) => this.pinch(event),
    });
    this.cursor = box("cursor");
    this.bar = box("bar");
    this.score = box("score");
    this.body = box("body", box("stage", this.canvas, this.cursor), this.bar, this.score);
  }

  get view() {
    return this.spec.view ?? this.app.session.view;
  }

  get draws() {
    return Boolean(this.spec.pen) && !this.app.session.choices(this.spec.pen);
  }

  /** @param {import("./frame").Panel} spec */
  update(spec) {
    if (String(spec.focus) !== String(this.spec?.focus)) this.nudge = [0, 0, this.nudge[2]];
    this.spec = spec;
    const { field, score } = spec,
      scale = spec.legend && field.kind === "Scalars";
    this.canvas.setAttribute("aria-label", spec.title || "A field on the sphere");
    rebuild(this.bar, scale && [field.name, field.limits, field.palette], () =>
      scale ? colourBar(field) : [],
    );
    rebuild(this.score, score, () => (score ? scoreParts(score) : []));
  }

  /** `room` is the width on offer. The height is at most `grow` times the one asked for, and then times `fit`. */
  resize(room, grow, fit) {
    const { view } = this;
    this.height = Math.floor(fit * Math.min(grow * this.spec.height, room / ASPECT[view]));
    this.width = view === "map" ? 2 * this.height : Math.floor(Math.min(room, 2 * this.height));
    Object.assign(this.canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
  }

  /** The frame's marks, and those of the browser: the stroke being drawn, and the nodes that can be picked.
   * @returns {import("./frame").Mark[]} */
  get marks() {
    const {
      spec,
      app: { session },
    } = this;
    const strokes = spec.pen
      ? [...session.state[spec.pen].slice(session.frame.state[spec.pen].length), this.stroke]
      : [];
    /** @type {import("./frame").Mark[]} */
    const ink = strokes
      .filter((stroke) => stroke?.length > 1)
      .map((stroke) => ({ kind: "Polyline", points: stroke.flat(), colour: "ink", width: 6 }));
    const spots = this.pickable?.length > 1 ? this.pickable.flatMap(({ point }) => point) : [];
    /** @type {import("./frame").Mark} */
    const dots = { kind: "Markers", points: spots, colour: "ink", size: 1.6 };
    return [...(spots.length ? [dots] : []), ...spec.marks, ...ink];
  }

  /** The nodes that a stored page has frames for, or nothing if any will do. */
  get pickable() {
    const { pick, field } = this.spec;
    const nodes = /** @type {number[]} */ (pick && this.app.session.choices(pick));
    // A node keeps its number at every finer rank.
    const rankOf = (node) => Math.max(field.rank, Math.ceil(Math.log2(Math.max(node - 1, 10) / 10) / 2));
    return nodes?.map((node) => ({ node, point: rowOf(meshOf(rankOf(node)).points, node) }));
  }

  paint() {
    const { spec, view, canvas, app, width, height, marks } = this,
      { session } = app;
    let pose = spec.turned ? transpose(spec.turned.flat()) : IDENTITY;
    if (spec.follows) pose = compose(fromAngles(session.state), pose);
    let { camera } = session;
    if (spec.focus) {
      const [longitude, latitude] = facing(apply(pose, spec.focus));
      camera = [longitude + this.nudge[0], latitude + this.nudge[1], spec.zoom * this.nudge[2]];
    }
    const layers = [spec.backdrop, spec.field].filter(Boolean).map((field) => ({
      rank: field.rank,
      rgba: nodeColours(field, app.spotlight),
      smooth: Boolean(field.smooth),
      edges: (field === spec.field && spec.edges) || null,
    }));
    const lens = new Lens(view, width, height, camera, pose),
      ratio = Math.min(devicePixelRatio * app.screen.zoom, 2.5);
    this.lens = lens;
    const ownMarks = marks.filter((mark) => !spec.marks.includes(mark));
    const look = [
      JSON.stringify([lens, ratio, spec.edges, ownMarks]),
      ...layers.map((layer) => layer.rgba),
      ...spec.marks,
    ];
    if (look.length === this.look?.length && look.every((part, i) => part === this.look[i])) return;
    this.look = look;
    Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
    const isPointed = (spec.pick && !session.turns && this.pickable?.length !== 1) || this.draws;
    canvas.style.cursor = isPointed ? "crosshair" : "";
    const context = canvas.getContext("2d");
    paintLayers(context, lens, layers);
    context.scale(ratio, ratio);
    drawMarks(context, lens, marks);
  }

  under({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect(),
      { zoom } = this.app.screen;
    return this.lens.unproject((clientX - left) / zoom, (clientY - top) / zoom);
  }

  hover(event) {
    if (!this.lens) return;
    const { world, field, hit } = this.under(event);
    if (!hit) return this.app.point(null);
    const node = nearestNode(this.spec.field.rank, field);
    this.app.point({ panel: this, event, world, value: readout(this.spec.field, node), node });
  }

  // Shows where the pointer is on a neighbouring panel.
  echo(world) {
    const { lens } = this;
    const pixel =
      world && lens?.project(apply(transpose(lens.toCamera), apply(transpose(lens.toWorld), world)));
    const shown =
      pixel?.seen && pixel.x >= 0 && pixel.x <= lens.width && pixel.y >= 0 && pixel.y <= lens.height;
    Object.assign(
      this.cursor.style,
      shown ? { display: "block", left: `${pixel.x}px`, top: `${pixel.y}px` } : { display: "none" },
    );
  }

  press(event) {
    if (event.button || !this.lens) return;
    event.preventDefault();
    this.canvas.setPointerCapture(event.pointerId);
    this.grip = { last: event, moved: false };
    this.app.inHand = this;
    if (this.draws) this.stroke = [this.penAt(event)];
  }

  drag(event) {
    const { grip, lens, app } = this,
      { session } = app;
    const right = event.clientX - grip.last.clientX,
      down = event.clientY - grip.last.clientY;
    if (!grip.moved && Math.hypot(right, down) < 4) return;
    app.point(null);
    if (this.stroke) {
      this.stroke.push(this.penAt(event));
      app.invalidate();
    } else if (session.turns && !event.shiftKey && !this.spec.focus) {
      const turn = carrying(this.under(grip.last).world, this.under(event).world);
      app.motion.stop();
      session.set(toAngles(compose(turn, fromAngles(session.state))), { held: true });
      grip.turned = true;
    } else if (lens.view !== "map") {
      const step = 1 / lens.scale / DEGREE / app.screen.zoom;
      this.moveCamera(([longitude, latitude, zoom]) => [
        longitude - right * step,
        clamp(latitude + down * step, -90, 90),
        zoom,
      ]);
    }
    Object.assign(grip, { last: event, moved: true });
  }

  release(event) {
    const { grip, spec } = this,
      { session } = this.app;
    this.grip = null;
    if (this.stroke) session.set({ [spec.pen]: [...session.state[spec.pen], this.stroke] });
    this.stroke = null;
    if (grip?.turned) session.settle();
    if (!grip || grip.moved || !event || !spec.pick) return;
    const { field, hit } = this.under(event);
    const stored = this.pickable?.sort((a, b) => dot(b.point, field) - dot(a.point, field))[0];
    if (hit) session.set({ [spec.pick]: stored?.node ?? nearestNode(spec.field.rank, field) });
  }

  penAt(event) {
    return this.under(event).field.map((x) => Number(x.toFixed(3)));
  }

  // A plain wheel scrolls the notebook. A pinch arrives as a wheel with Ctrl.
  pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.moveCamera((camera) => zoomed(camera, Math.exp(-clamp(event.deltaY, -25, 25) / 100)));
  }

  moveCamera(move) {
    const { session } = this.app;
    if (this.spec.focus) this.nudge = move(this.nudge);
    else session.look({ camera: move(session.camera) });
    this.app.invalidate();
  }
}

function scoreParts({ text, label, fraction, colour }) {
  const fill = html("i", {
    style: { width: `${100 * clamp(fraction, 0, 1)}%`, background: cssColour(colour) },
  });
  return [
    box("figure", html("b", {}, text), html("span", {}, label)),
    ...(fraction === null ? [] : [box("meter", fill)]),
  ];
}
