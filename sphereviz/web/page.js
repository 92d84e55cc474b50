// The entry point of an exported page: every request is answered by the nearest recorded frame.
import { ANGLES, angleBetween, fromAngles, rowOf, turnBetween } from "./algebra.js";
import { App } from "./app.js";
import { meshOf } from "./mesh.js";
import { Session, inflate, typedArray } from "./session.js";

class RecordedSession extends Session {
  held = {}; // what the user is dragging: it moves freely, and snaps to the frame when they let go

  constructor({ frames, view, camera }, blobs) {
    super();
    Object.assign(this, { frames, blobs, view, camera, frame: inflate(frames[0], blobs) });
    this.values = Object.fromEntries(Object.keys(frames[0].state).map((trait) => [trait, [...new Set(frames.map((f) => f.state[trait]))]]));
    if (frames.length > 1) {
      this.notice = `This page needs no Python: it shows the nearest of ${frames.length} precomputed frames. In Jupyter, every frame is computed live.`;
    }
  }

  get state() {
    return { ...this.frame.state, ...this.held };
  }

  varies(trait) {
    return (ANGLES.includes(trait) ? ANGLES : [trait]).some((name) => this.values[name].length > 1);
  }

  offers(trait, value) {
    return this.values[trait].includes(value);
  }

  look(changes) {
    Object.assign(this, changes).notify();
  }

  // How far a recorded state is from the wanted one in a trait, from 0 to about 1.
  gap(trait, wanted, recorded) {
    const [a, b] = [wanted[trait], recorded[trait]];
    if (this.turns && ANGLES.includes(trait)) return turnBetween(fromAngles(wanted), fromAngles(recorded)).angle / Math.PI / 3;
    if (a === b || typeof a !== "number" || typeof b !== "number") return Number(String(a) !== String(b));
    const picker = this.frame.rows.flat().find((spec) => spec.pick === trait);
    if (!picker) return Math.abs(a - b) / (Math.max(...this.values[trait]) - Math.min(...this.values[trait]) || 1);
    const { points } = meshOf(picker.field.rank);
    return angleBetween(rowOf(points, a), rowOf(points, b)) / Math.PI || 1;
  }

  set(changes, { held = false } = {}) {
    const wanted = { ...this.state, ...changes };
    const costs = this.frames.map(({ state }) =>
      Object.keys(state).reduce((sum, trait) => sum + this.gap(trait, wanted, state) * (trait in changes ? 1e4 : 1), 0),
    );
    const nearest = this.frames[costs.indexOf(Math.min(...costs))];
    if (nearest !== this.nearest) this.frame = inflate(nearest, this.blobs);
    this.nearest = nearest;
    this.held = held ? { ...this.held, ...changes } : {};
    this.notify();
  }

  settle() {
    this.held = {};
    this.notify();
  }
}

async function unpack(text) {
  const characters = atob(text), packed = new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let offset = bytes.indexOf(10) + 1;
  const index = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const blobs = Object.entries(index.sizes).map(([name, size]) => [name, typedArray(name, bytes.subarray(offset, (offset += size)))]);
  return new RecordedSession(index, new Map(blobs));
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.onchange = () => document.documentElement.setAttribute("theme", darkness.matches ? "dark" : "light");
darkness.onchange();
new App(document.querySelector("main"), await unpack(document.getElementById("recording").textContent));
