// Frames that were computed beforehand. A control is offered only the values that leave every other as it is.
/** @import { Camera, Frame, State, View } from "./frame" */
import { ANGLES, fromAngles, turnBetween } from "./algebra.js";
import { inflate, Session } from "./session.js";

const isSame = (a, b) =>
  typeof a === "number" && typeof b === "number"
    ? Math.abs(a - b) < 1e-6
    : JSON.stringify(a) === JSON.stringify(b);
const turnApart = (a, b) => turnBetween(fromAngles(a), fromAngles(b)).angle;
const anglesOf = (state) => Object.fromEntries(ANGLES.map((name) => [name, state[name]]));
const least = (items, cost) => items.map((item) => [cost(item), item]).sort((a, b) => a[0] - b[0])[0]?.[1];

/** @param {Frame} frame @returns {Set<string>} The traits that the user can see or set in it. */
function shownTraits({ controls, rows, state }) {
  const set = controls.flat().flatMap((control) => control.trait ?? Object.keys(control.state ?? {}));
  const pointed = rows.flat().map((panel) => panel.pick ?? panel.pen);
  return new Set([...set, ...pointed, ...ANGLES].filter((trait) => trait in state));
}

export class RecordedSession extends Session {
  held = {}; // a turn that the user is dragging: it moves freely, and snaps to its frame when they let go
  nearby = new Map();

  /** @param {{ frames: Frame[], view: View, camera: Camera }} recording */
  constructor({ frames, view, camera }, blobs) {
    super();
    this.stored = frames.map((frame) => ({ frame, state: frame.state, shown: shownTraits(frame) }));
    this.blobs = blobs;
    // Also what is hidden now, so that it is as it was left when it shows again.
    this.wanted = { ...frames[0].state };
    this.look({ view, camera });
    this.show(this.stored[0]);
    if (frames.length > 1) {
      this.notice = `This page replays ${frames.length} stored frames, and greys out what they lack. In Jupyter every setting is live.`;
      this.reset = () => this.show(this.stored[0]);
    }
  }

  get state() {
    return { ...this.frame.state, ...this.held };
  }

  get turns() {
    const { state } = this.frame;
    return "yaw" in state && this.varying(ANGLES).some((other) => turnApart(other.state, state) > 1e-6);
  }

  /** The stored frames that differ from this one, as far as the user can tell, in `traits` alone. */
  varying(traits) {
    const key = traits.join();
    if (!this.nearby.has(key)) {
      const fixed = [...this.current.shown].filter((trait) => !traits.includes(trait));
      const agrees = ({ state, shown }) =>
        fixed.every((t) => !shown.has(t) || isSame(state[t], this.current.state[t]));
      this.nearby.set(key, this.stored.filter(agrees));
    }
    return this.nearby.get(key);
  }

  matching(changes) {
    const traits = Object.keys(changes);
    return this.varying(traits).filter(({ state, shown }) =>
      traits.every((t) => shown.has(t) && isSame(state[t], changes[t])),
    );
  }

  choices(trait) {
    const values = this.varying([trait]).flatMap(({ state, shown }) =>
      shown.has(trait) ? [state[trait]] : [],
    );
    return values.filter((value, i) => values.findIndex((other) => isSame(value, other)) === i);
  }

  offers(changes) {
    return this.matching(changes).length > 0;
  }

  randomTurn() {
    const others = this.varying(ANGLES).filter(({ state }) => turnApart(state, this.frame.state) > 1e-6);
    return others.length ? anglesOf(others[Math.floor(Math.random() * others.length)].state) : {};
  }

  set(changes, { held = false } = {}) {
    const wanted = { ...this.wanted, ...changes };
    const surprises = ({ state, shown }) => [...shown].filter((t) => !isSame(state[t], wanted[t])).length;
    const next = held
      ? least(this.varying(ANGLES), ({ state }) => turnApart(state, wanted))
      : least(this.matching(changes), surprises);
    this.show(next ?? this.current, held ? changes : {});
  }

  settle() {
    this.show(this.current);
  }

  show(next, held = {}) {
    if (next !== this.current) {
      this.frame = inflate(next.frame, this.blobs);
      this.nearby.clear();
    }
    this.current = next;
    this.held = held;
    for (const trait of next.shown) this.wanted[trait] = next.state[trait];
    this.notify();
  }
}
