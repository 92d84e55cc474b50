// Where frames come from: a kernel (widget.js) or a recording (page.js). A subclass adds `state`, `view`,
// `camera`, set(changes, {held}) for traits, and look(changes) for the view and the camera.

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
  frame = null;
  error = null;
  notice = "";
  link = "live"; // or "working" on a long request, or "lost" if Python has not even taken it

  subscribe(listener) {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  notify() {
    this.listeners.forEach((listener) => listener());
  }

  get turns() {
    return "yaw" in this.frame.state;
  }

  get busy() {
    return false;
  }

  // Whether a control can do anything, and whether one of its options can.
  varies() {
    return true;
  }

  offers() {
    return true;
  }

  // The user has let go of what they were dragging.
  settle() {}
}
