// Lays a session's frame out as a card, and keeps it up to date.
import { ChartPanel, TablePanel } from "./chart.js";
import { CONTROLS, segments } from "./controls.js";
import { box, html, rebuild, setText } from "./dom.js";
import { classKeys } from "./fields.js";
import { GlobePanel, zoomed } from "./globe.js";
import { Layout } from "./layout.js";
import { Motion } from "./motion.js";
import { paintsInSoftware } from "./painter.js";
import { FullScreen } from "./screen.js";

const PANELS = { Globe: GlobePanel, Chart: ChartPanel, Table: TablePanel };
const PARTS = ["title", "hint", "controls", "error", "rows", "message", "notice", "tooltip", "status"];
const FRUGAL_MS = 60;
const MARGIN = 26; // pixels of the pane that a card leaves free
const STATUS = {
  working: "Working…",
  lost: "This picture is not live: Python does not answer. If the kernel is not just busy, run this cell again.",
};

// What a control is built from. A button follows its description, so a slider beside it keeps the pointer.
const shapeOf = (control) => (control.kind === "Button" ? control.kind : control);

export class App {
  spotlight = null;
  paintedAt = 0;
  panels = [];
  controls = [];
  request = 0;
  /** How many times taller than they ask its pictures may be, where there is room. */
  grow = 1;
  /** Scroll its first picture into view, if the pane cuts it off. */
  revealsItself = false;
  /** @type {GlobePanel} The globe that was last dragged. */
  inHand;

  /**
   * @param {HTMLElement} element
   * @param {import("./session.js").Session} session
   * @param {() => number} paneHeight In pixels.
   */
  constructor(element, session, paneHeight) {
    this.session = session;
    this.paneHeight = paneHeight;
    this.motion = new Motion(session, this.invalidate);
    this.parts = Object.fromEntries(PARTS.map((name) => [name, box(name)]));
    this.root = box("card");
    this.outer = box("frame", this.root);
    this.layout = new Layout(this.root);
    this.screen = new FullScreen(this.outer, this.root, this.invalidate);
    this.views = segments(
      [
        ["Globe", "globe"],
        ["Map", "map"],
        ["Inside", "inside"],
      ],
      (view) => session.look({ view }),
    );
    this.zoom = segments(
      [
        ["−", 1 / 1.4],
        ["+", 1.4],
      ],
      (factor) => session.look({ camera: zoomed(session.camera, factor) }),
    );
    this.zoom.node.title = "Zoom. Or pinch, or scroll with Ctrl held.";
    this.assemble();
    element.append(this.outer);

    this.unsubscribe = session.subscribe(this.invalidate);
    addEventListener("resize", this.invalidate);
    this.resizes = new ResizeObserver(
      () => this.parts.rows.clientWidth !== this.space?.width && this.invalidate(),
    );
    this.resizes.observe(this.parts.rows);
    // A scene that plays out of sight would keep the kernel busy for nothing.
    this.sight = new IntersectionObserver((entries) => {
      if (this.motion.playing && !entries.at(-1).isIntersecting && !this.screen.isOn) this.motion.pause();
    });
    this.sight.observe(this.root);
  }

  assemble() {
    const { root, session } = this;
    const { title, hint, controls, error, rows, message, notice, tooltip, status } = this.parts;
    status.setAttribute("role", "status");
    error.setAttribute("role", "alert");
    tooltip.hidden = true;
    const reset =
      session.reset && html("button", { type: "button", onclick: () => this.reset() }, "Start again");
    const tools = box("tools", this.zoom.node, this.views.node, this.screen.button);
    const header = box("header", box("heading", title, hint), tools);
    root.append(
      header,
      controls,
      error,
      box("picture", rows, status),
      message,
      box("footer", notice, reset),
      tooltip,
    );
    root.dataset.lmSuppressShortcuts = "true"; // keys belong to the sliders, not to the notebook
    root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  }

  reset() {
    this.motion.stop();
    this.session.reset();
  }

  invalidate = () => {
    this.root.ariaBusy = "true";
    this.request ||= requestAnimationFrame(() => {
      const { session, parts, root } = this;
      this.request = 0;
      setText(parts.error, session.error ?? "");
      setText(parts.notice, session.notice);
      setText(parts.status, STATUS[session.link] ?? "");
      parts.notice.parentElement.hidden = !session.notice;
      try {
        if (session.frame) this.render();
      } catch (error) {
        setText(parts.error, String(error));
      }
      root.dataset.link = session.link;
      root.setAttribute("aria-busy", String(session.busy || !session.frame || this.request > 0));
    });
  };

  render() {
    const { session, screen } = this;
    const isNew = session.frame !== this.frame;
    if (isNew) this.adopt(session.frame);
    this.views.refresh(session.view);
    this.zoom.refresh(null, () => session.view !== "map");
    for (const control of this.controls) control.refresh();
    // With no graphics card, painting takes the cores that the models need. So while they run, only the globe
    // in hand moves, and less often.
    if (!isNew && session.busy && paintsInSoftware() && this.inHand?.lens) return this.paintFrugally();

    screen.apply();
    const room = screen.isOn ? innerHeight / screen.zoom : this.paneHeight() - MARGIN;
    const space = {
      view: session.view,
      width: this.parts.rows.clientWidth,
      room,
      grow: screen.isOn ? 2 : this.grow,
    };
    if (!space.width) return;
    const cells = this.panels.map((row) => row.cells);
    if (isNew || JSON.stringify(space) !== JSON.stringify(this.space)) this.layout.arrange(cells, space);
    this.space = space;
    for (const { panel } of cells.flat()) panel.paint();
    if (this.revealsItself) this.reveal();
  }

  paintFrugally() {
    if (performance.now() < this.paintedAt + FRUGAL_MS) return this.invalidate();
    this.paintedAt = performance.now();
    this.inHand.paint();
  }

  reveal() {
    const { top } = this.root.getBoundingClientRect();
    if (top > 0 && top < innerHeight) this.root.scrollIntoView({ block: "nearest" });
    this.revealsItself = false;
  }

  /** @param {import("./frame").Frame} frame */
  adopt(frame) {
    const { parts } = this;
    this.frame = frame;
    for (const name of ["title", "hint", "message"]) setText(parts[name], frame[name]);
    const hasViews = frame.rows.flat().some((spec) => spec.kind === "Globe" && !spec.view);
    this.zoom.node.hidden = this.views.node.hidden = !hasViews;
    rebuild(
      parts.controls,
      frame.controls.map((line) => line.map(shapeOf)),
      () => {
        this.controls = [];
        return frame.controls.map((line, r) =>
          box(
            "line-of-controls",
            line.map((spec, c) => {
              this.controls.push(CONTROLS[spec.kind](() => this.frame.controls[r][c], this));
              return this.controls.at(-1).node;
            }),
          ),
        );
      },
    );
    rebuild(
      parts.rows,
      frame.rows.map((row) => row.map((spec) => spec.kind)),
      () => {
        const old = this.panels; // a panel that stays keeps its pointer capture and its picture
        this.panels = frame.rows.map((row, r) => ({
          legend: box("legend"),
          cells: row.map(({ kind }, c) =>
            old[r]?.cells[c]?.kind === kind ? old[r].cells[c] : this.cell(kind),
          ),
        }));
        return this.panels.flatMap(({ cells, legend }) => [
          box(
            "row",
            cells.map((cell) => cell.node),
          ),
          legend,
        ]);
      },
    );
    for (const [r, row] of frame.rows.entries()) this.fillRow(row, this.panels[r]);
    if (!this.inHand?.canvas.isConnected)
      this.inHand = this.panels[0].cells.find((cell) => cell.kind === "Globe")?.panel;
  }

  cell(kind) {
    const panel = new PANELS[kind](this),
      title = box("panel-title"),
      caption = box("caption");
    return { kind, panel, title, caption, node: box("panel", title, panel.body, caption) };
  }

  fillRow(row, { cells, legend }) {
    const titled = row.some((spec) => spec.title);
    row.forEach((spec, c) => {
      setText(cells[c].title, spec.title || (titled ? "\u00a0" : ""));
      cells[c].spec = spec;
      setText(cells[c].caption, spec.caption);
      cells[c].panel.update(spec);
    });
    const labelled = row.filter((spec) => spec.legend && spec.field.names?.length);
    const keys = new Map(labelled.map(({ field }) => [`${field.names} ${field.palette}`, field]));
    const onSpotlight = (name) => {
      this.spotlight = name;
      this.invalidate();
    };
    rebuild(legend, [...keys.keys()], () =>
      [...keys.values()].flatMap((field) => classKeys(field, onSpotlight)),
    );
  }

  // Shows the value under the pointer, and the same place on the other globes.
  point(at) {
    const { tooltip } = this.parts;
    tooltip.hidden = !at;
    for (const { panel } of this.panels.flatMap((row) => row.cells))
      panel.echo?.(at?.panel === panel ? null : at?.world);
    if (!at) return;
    const card = this.root.getBoundingClientRect(),
      { zoom } = this.screen;
    tooltip.replaceChildren(html("b", {}, at.value), ` node ${at.node}`);
    tooltip.style.left = `${Math.min((at.event.clientX - card.left) / zoom + 12, card.width / zoom - tooltip.offsetWidth - 6)}px`;
    tooltip.style.top = `${(at.event.clientY - card.top) / zoom - 32}px`;
  }

  destroy() {
    this.motion.stop();
    this.resizes.disconnect();
    this.sight.disconnect();
    this.unsubscribe();
    cancelAnimationFrame(this.request);
    removeEventListener("resize", this.invalidate);
    this.outer.remove();
  }
}
