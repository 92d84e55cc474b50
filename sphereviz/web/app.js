// Lays a session's frame out as a card, and keeps it up to date.
import { ChartPanel, TablePanel } from "./chart.js";
import { CONTROLS, segments } from "./controls.js";
import { box, html, rebuild, setText } from "./dom.js";
import { classKeys } from "./fields.js";
import { GlobePanel, zoomed } from "./globe.js";
import { Motion } from "./motion.js";
import { paintsInSoftware } from "./painter.js";

const PANELS = { Globe: GlobePanel, Chart: ChartPanel, Table: TablePanel };
const NARROWEST = { globe: 105, inside: 170, map: 230, other: 200 }; // pixels, below which a row wraps
const GUTTER = 12;
const FRUGAL_MS = 60;
const STATUS = {
  working: "Working…",
  lost: "This picture is not live: Python does not answer. If the kernel is not just busy, run this cell again.",
};

// Splits a row into lines that fit, the shorter ones first, and gives each panel its share of its line.
function shares(row, view, width) {
  const need = row.reduce((sum, spec) => sum + NARROWEST[spec.kind === "Globe" ? (spec.view ? "globe" : view) : "other"], 0);
  const lines = Math.min(row.length, Math.ceil(need / width));
  return Array.from({ length: lines }, (_, i) => {
    const line = row.slice(Math.floor((i * row.length) / lines), Math.floor(((i + 1) * row.length) / lines));
    return line.map((spec) => spec.span / line.reduce((sum, { span }) => sum + span, 0));
  }).flat();
}

// What a control is built from. A button follows its description, so a slider beside it keeps the pointer.
const shapeOf = (control) => (control.kind === "Button" ? control.kind : control);

export class App {
  spotlight = null;
  paintedAt = 0;
  panels = [];
  controls = [];

  constructor(element, session) {
    this.session = session;
    this.motion = new Motion(session, () => this.invalidate());
    this.parts = Object.fromEntries(
      ["title", "hint", "controls", "error", "rows", "message", "notice", "tooltip", "status"].map((name) => [name, box(name)]),
    );
    const { title, hint, controls, error, rows, message, notice, tooltip, status } = this.parts;
    status.setAttribute("role", "status");
    error.setAttribute("role", "alert");
    tooltip.hidden = true;
    this.views = segments([["Globe", "globe"], ["Map", "map"], ["Inside", "inside"]], (view) => session.look({ view }));
    this.zoom = segments([["−", 1 / 1.4], ["+", 1.4]], (factor) => session.look({ camera: zoomed(session.camera, factor) }));
    this.zoom.node.title = "Zoom. Or pinch, or scroll with Ctrl held.";
    this.tools = box("tools", this.zoom.node, this.views.node);
    this.root = box("card", box("header", box("heading", title, hint), this.tools), controls, error, box("picture", rows, status), message, notice, tooltip);
    this.root.dataset.lmSuppressShortcuts = true; // keys belong to the sliders, not to the notebook
    this.root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
    element.append(this.root);
    this.unsubscribe = session.subscribe(() => this.invalidate());
    this.resizes = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width !== this.width) this.invalidate();
      this.width = contentRect.width;
    });
    this.resizes.observe(rows);
    // A scene that plays out of sight would keep the kernel busy for nothing.
    this.sight = new IntersectionObserver((entries) => entries.at(-1).isIntersecting || (this.motion.playing && this.motion.pause()));
    this.sight.observe(this.root);
  }

  invalidate() {
    this.root.setAttribute("aria-busy", true);
    this.request ||= requestAnimationFrame(() => {
      this.request = 0;
      let problem = this.session.error;
      try {
        if (this.session.frame) this.render();
      } catch (error) {
        problem = String(error);
      }
      setText(this.parts.error, problem ?? "");
      setText(this.parts.notice, this.session.notice);
      setText(this.parts.status, STATUS[this.session.link] ?? "");
      this.root.dataset.link = this.session.link;
      this.root.setAttribute("aria-busy", this.session.busy || !this.session.frame);
    });
  }

  render() {
    const { session, width } = this, { frame } = session;
    // With no graphics card, painting takes the cores that the models need. So while they run, only the globe
    // in hand moves, and less often.
    if (frame === this.frame && session.busy && paintsInSoftware() && this.inHand?.lens) {
      if (performance.now() < this.paintedAt + FRUGAL_MS) return this.invalidate();
      this.paintedAt = performance.now();
      this.controls.forEach((control) => control.refresh());
      return this.inHand.paint();
    }
    if (frame !== this.frame) this.adopt(frame);
    this.views.refresh(session.view);
    this.zoom.refresh(null, () => session.view !== "map");
    this.controls.forEach((control) => control.refresh());
    if (!width) return;
    frame.rows.forEach((row, r) => {
      const widths = shares(row, session.view, width);
      const tightest = Math.min(...row.map((spec, c) => (spec.kind === "Globe" ? widths[c] / spec.span : 1)));
      this.panels[r].cells.forEach(({ node, panel, kind }, c) => {
        const share = kind === "Globe" ? tightest * row[c].span : widths[c]; // globes match across wrapped lines
        node.style.width = `${Math.floor(1e4 * widths[c]) / 100}%`;
        panel.paint(Math.max(40, Math.floor(width * share - GUTTER)));
      });
    });
  }

  adopt(frame) {
    const { parts } = this;
    this.frame = frame;
    for (const name of ["title", "hint", "message"]) setText(parts[name], frame[name]);
    this.tools.hidden = !frame.rows.flat().some((spec) => spec.kind === "Globe" && !spec.view);
    rebuild(parts.controls, frame.controls.map((line) => line.map(shapeOf)), () => {
      this.controls = [];
      return frame.controls.map((line, r) => box("line-of-controls", line.map((spec, c) => {
        this.controls.push(CONTROLS[spec.kind](() => this.frame.controls[r][c], this));
        return this.controls.at(-1).node;
      })));
    });
    rebuild(parts.rows, frame.rows.map((row) => row.map((spec) => spec.kind)), () => {
      const old = this.panels; // a panel that stays keeps its pointer capture and its picture
      this.panels = frame.rows.map((row, r) => ({
        legend: box("legend"),
        cells: row.map(({ kind }, c) => (old[r]?.cells[c]?.kind === kind ? old[r].cells[c] : this.cell(kind))),
      }));
      return this.panels.flatMap(({ cells, legend }) => [box("row", cells.map((cell) => cell.node)), legend]);
    });
    frame.rows.forEach((row, r) => this.fillRow(row, this.panels[r]));
    if (!this.inHand?.canvas.isConnected) this.inHand = this.panels[0].cells.find((cell) => cell.kind === "Globe")?.panel;
  }

  cell(kind) {
    const panel = new PANELS[kind](this), title = box("panel-title"), caption = box("caption");
    return { kind, panel, title, caption, node: box("panel", title, panel.body, caption) };
  }

  fillRow(row, { cells, legend }) {
    const titled = row.some((spec) => spec.title);
    row.forEach((spec, c) => {
      setText(cells[c].title, spec.title || (titled ? "\u00a0" : ""));
      cells[c].title.title = spec.title;
      setText(cells[c].caption, spec.caption);
      cells[c].panel.update(spec);
    });
    const labelled = row.filter((spec) => spec.legend && spec.field.names?.length);
    const keys = new Map(labelled.map(({ field }) => [`${field.names} ${field.palette}`, field]));
    const onSpotlight = (name) => {
      this.spotlight = name;
      this.invalidate();
    };
    rebuild(legend, [...keys.keys()], () => [...keys.values()].flatMap((field) => classKeys(field, onSpotlight)));
  }

  // Shows the value under the pointer, and the same place on the other globes.
  point(at) {
    const { tooltip } = this.parts;
    tooltip.hidden = !at;
    for (const { panel } of this.panels.flatMap((row) => row.cells)) panel.echo?.(at?.panel === panel ? null : at?.world);
    if (!at) return;
    const card = this.root.getBoundingClientRect();
    tooltip.replaceChildren(html("b", {}, at.value), ` node ${at.node}`);
    tooltip.style.left = `${Math.min(at.event.clientX - card.left + 12, card.width - tooltip.offsetWidth - 6)}px`;
    tooltip.style.top = `${at.event.clientY - card.top - 32}px`;
  }

  destroy() {
    this.motion.stop();
    this.resizes.disconnect();
    this.sight.disconnect();
    this.unsubscribe();
    cancelAnimationFrame(this.request);
    this.root.remove();
  }
}
