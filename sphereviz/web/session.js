// Where frames come from: a kernel (kernel.js) or a recording (recording.js).
/** @import { Camera, Frame, State, View } from "./frame" */

const ARRAYS = { u1: Uint8Array, i4: Int32Array, f4: Float32Array };

export const typedArray = (name, { buffer, byteOffset, byteLength }) =>
  new ARRAYS[name.slice(0, 2)](buffer.slice(byteOffset, byteOffset + byteLength));

// A frame with its arrays in place of their names.
export function inflate(thing, blobs) {
  if (Array.isArray(thing)) return thing.map((item) => inflate(item, blobs));
  if (thing === null || typeof thing !== "object") return thing;
  if (thing.blob) return blobs.get(thing.blob);
  return Object.fromEntries(Object.entries(thing).map(([key, value]) => [key, inflate(value, blobs)]));
}

export class Session {
  listeners = new Set();
  /** @type {Frame} */
  frame = null;
  /** @type {View} */
  view = "globe";
  /** @type {Camera} */
  camera = [0, 20, 1];
  error = null;
  notice = "";
  /** @type {"live" | "working" | "lost"} It is lost if Python has not even taken a request. */
  link = "live";
  /** @type {((file: File) => void) | undefined} */
  upload;
  /** @type {(() => void) | undefined} Goes back to the first state. */
  reset;

  subscribe(listener) {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  notify() {
    for (const listener of this.listeners) listener();
  }

  /** @returns {State} What the user has asked for, which may be ahead of the frame. */
  get state() {
    return this.frame.state;
  }

  /** Whether a drag turns the scene. */
  get turns() {
    return "yaw" in this.frame.state;
  }

  get busy() {
    return false;
  }

  /**
   * @param {State} _changes
   * @param {{ held?: boolean }} [_how] `held` while the user has not let go of a turn.
   */
  set(_changes, _how) {}

  /** The user has let go of what they were dragging. */
  settle() {}

  /** @param {{ view?: View, camera?: Camera }} changes */
  look(changes) {
    Object.assign(this, changes).notify();
  }

  /** @returns {unknown[] | null} The values that a trait can take while the others stay, or null for any. */
  choices(_trait) {
    return null;
  }

  /** @param {State} _changes */
  offers(_changes) {
    return true;
  }

  /** @param {State} drawn The random turn that Python proposes. */
  randomTurn(drawn) {
    return drawn;
  }
}
