// Frames from the kernel, over Jupyter's own connection, with one request in flight.
import { inflate, Session, typedArray } from "./session.js";

const CHUNK = 2 ** 21; // the Jupyter server drops the connection at a message of 10 MB
const PATIENCE_MS = 700;
const REFINE_MS = 60;
const KEEP_MS = 2000; // of rest, after which the picture that is saved with the notebook is drawn again
const KEEP_WHILE_FOLLOWING_MS = 30_000;

export class KernelSession extends Session {
  blobs = new Map();
  waiting = {}; // what the user has changed since the request in flight was sent
  flying = null;
  unsaved = false;
  savedAt = 0;
  patience = null;

  constructor(model) {
    super();
    this.model = model;
    model.on("change:_packet", () => this.receive());
    model.on("msg:custom", ({ taken }) => this.acknowledge(taken));
    model.on("comm_live_update", () => this.reconnect());
    const follow = () => super.look({ view: model.get("view"), camera: model.get("camera") });
    model.on("change:view", follow);
    model.on("change:camera", follow);
    follow();
  }

  get state() {
    if (this.link === "lost") return this.frame.state; // a picture that turned under old answers would lie
    return { ...this.frame.state, ...this.flying?.changes, ...this.waiting };
  }

  get busy() {
    return Boolean((this.flying && !this.flying.keep) || this.sending || Object.keys(this.waiting).length);
  }

  look(changes) {
    for (const [name, value] of Object.entries(changes)) this.model.set(name, value);
    this.model.save_changes();
    this.unsaved = true;
    this.advance();
  }

  set(changes) {
    Object.assign(this.waiting, changes);
    this.advance();
    this.notify();
  }

  upload = async (file) => {
    this.sending = { name: file.name, size: file.size, offset: 0, data: await file.arrayBuffer() };
    this.advance();
    this.notify();
  };

  // Sends the next request, unless one is in flight: its reply will call this again.
  advance() {
    clearTimeout(this.idle);
    if (this.flying) {
      if (Object.keys(this.waiting).length) this.wait();
    } else if (this.sending) {
      const { data, ...upload } = this.sending;
      this.sending =
        upload.offset + CHUNK < upload.size ? { ...this.sending, offset: upload.offset + CHUNK } : null;
      this.ask({ upload }, [data.slice(upload.offset, upload.offset + CHUNK)]);
    } else if (Object.keys(this.waiting).length) {
      this.ask({ changes: this.waiting });
      this.waiting = {};
    } else if (this.incomplete) {
      this.ask({});
    } else if (!this.error && this.listeners.size) {
      const [request, delay] = this.chore();
      if (request) this.idle = setTimeout(() => this.ask(request), delay);
    }
  }

  /** @returns {[object?, number?]} What to ask for if the user rests, and after how many milliseconds. */
  chore() {
    const { unfinished, again_after } = this.frame;
    if (unfinished) return [{ refine: true }, REFINE_MS];
    if (this.unsaved && (!again_after || Date.now() > this.savedAt + KEEP_WHILE_FOLLOWING_MS))
      return [{ keep: true }, KEEP_MS];
    return again_after ? [{ refine: true }, 1000 * again_after] : [];
  }

  ask(request, buffers = []) {
    this.flying = { ...request, id: Math.random().toString(36).slice(2), have: [...this.blobs.keys()] };
    this.model.send(this.flying, undefined, buffers);
    this.taken = false;
    this.unsaved = !request.keep;
    if (request.keep) this.savedAt = Date.now();
    else if (!request.refine) this.wait(); // nobody is waiting for a chore
  }

  wait() {
    this.patience ||= setTimeout(() => this.setLink(this.taken ? "working" : "lost"), PATIENCE_MS);
  }

  acknowledge(id) {
    if (id !== this.flying?.id) return;
    this.taken = true;
    if (this.link === "lost") this.setLink("working");
  }

  // The kernel has gone, or has come back. Only an answer tells which.
  reconnect() {
    this.setLink("lost");
    this.ask({});
  }

  stop() {
    clearTimeout(this.idle);
    clearTimeout(this.patience);
  }

  setLink(link) {
    this.link = link;
    this.notify();
  }

  receive() {
    const { frame, blobs, reply, error } = this.model.get("_packet");
    if (!frame) return;
    if (reply === this.flying?.id) {
      clearTimeout(this.patience);
      [this.flying, this.patience, this.link] = [null, null, "live"];
      if (error) this.sending = null;
    }
    // The kernel leaves out the arrays that the asker had. After a reload, or in a second tab, ask again.
    /** @type {[string, ArrayLike<number>][]} */
    const arrays = Object.entries(blobs).map(([name, data]) => [
      name,
      this.blobs.get(name) ?? (data && typedArray(name, data)),
    ]);
    this.incomplete = arrays.some(([, array]) => !array);
    if (!this.incomplete) {
      this.blobs = new Map(arrays);
      this.frame = inflate(JSON.parse(frame), this.blobs);
    }
    this.error = error;
    this.advance();
    this.notify();
  }
}
