// The anywidget entry point: frames come from the kernel, over Jupyter's own connection.
import { App } from "./app.js";
import { Session, inflate, typedArray } from "./session.js";

const CHUNK = 2 ** 21; // the Jupyter server drops the connection at a message of 10 MB
const PATIENCE_MS = 700;
const IDLE_MS = 60;
const GRACE_MS = 1000; // moving a cell removes its view and soon makes another

class LiveSession extends Session {
  blobs = new Map();
  waiting = {}; // what the user has changed since the request in flight was sent
  flying = null;

  constructor(model) {
    super();
    this.model = model;
    model.on("change:_packet", () => this.receive());
    model.on("msg:custom", ({ taken }) => this.acknowledge(taken));
    model.on("comm_live_update", () => this.reconnect());
    for (const name of ["view", "camera"]) model.on(`change:${name}`, () => this.notify());
  }

  get view() {
    return this.model.get("view");
  }

  get camera() {
    return this.model.get("camera");
  }

  get state() {
    if (this.link === "lost") return this.frame.state; // a picture that turned under old answers would lie
    return { ...this.frame.state, ...this.flying?.changes, ...this.waiting };
  }

  get busy() {
    return Boolean(this.flying || this.sending);
  }

  look(changes) {
    for (const [name, value] of Object.entries(changes)) this.model.set(name, value);
    this.model.save_changes();
  }

  set(changes) {
    Object.assign(this.waiting, changes);
    this.advance();
    this.notify();
  }

  async upload(file) {
    this.sending = { name: file.name, size: file.size, offset: 0, data: await file.arrayBuffer() };
    this.advance();
    this.notify();
  }

  // Sends the next request, unless one is in flight: its reply will call this again.
  advance() {
    clearTimeout(this.idle);
    if (this.flying) return Object.keys(this.waiting).length && this.wait();
    if (this.sending) {
      const { data, ...upload } = this.sending;
      this.sending = upload.offset + CHUNK < upload.size ? { ...this.sending, offset: upload.offset + CHUNK } : null;
      this.ask({ upload }, [data.slice(upload.offset, upload.offset + CHUNK)]);
    } else if (Object.keys(this.waiting).length) {
      this.ask({ changes: this.waiting });
      this.waiting = {};
    } else if (this.incomplete) {
      this.ask({});
    } else if (this.frame.unfinished && !this.error && this.listeners.size) {
      this.idle = setTimeout(() => this.ask({ refine: true }), IDLE_MS);
    }
  }

  ask(request, buffers = []) {
    this.flying = { ...request, id: Math.random().toString(36).slice(2), have: [...this.blobs.keys()] };
    this.model.send(this.flying, undefined, buffers);
    this.taken = false;
    if (!request.refine) this.wait(); // nobody is waiting for a refinement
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
    const arrays = Object.entries(blobs).map(([name, data]) => [name, this.blobs.get(name) ?? (data && typedArray(name, data))]);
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

export default () => {
  let session, farewell;
  return {
    initialize({ model }) {
      session = new LiveSession(model);
      return () => [farewell, session.idle, session.patience].forEach(clearTimeout);
    },
    render({ el }) {
      const app = new App(el, session), { model } = session;
      clearTimeout(farewell);
      session.receive();
      return () => {
        app.destroy();
        const removed = model.get("_displays");
        if (!session.listeners.size) farewell = setTimeout(() => model.send({ removed }), GRACE_MS);
      };
    },
  };
};
