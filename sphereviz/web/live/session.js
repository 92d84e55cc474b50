// Frames from models that run in this browser, with one being computed at a time.
/** @import { Frame, State } from "../frame" */
import { aboutAxis, toAngles } from "../algebra.js";
import { Session } from "../session.js";
import { backends, Runtime } from "./runtime.js";

const REFINE_MS = 400;
const NAMES = { wasm: "WebAssembly", webgpu: "WebGPU" };
const megabytes = (bytes) => Math.round(bytes / 1e6);

/** One of Python's globes, with other values. */
export const painted = (panel, values, more) => ({ ...panel, field: { ...panel.field, values }, ...more });

/**
 * @typedef {object} Explorer
 * @property {Frame} first Python's own frame.
 * @property {string[][]} teams The graphs of each worker.
 * @property {(runtime: Runtime) => Promise<boolean>} start Whether the graphs give Python's frame again.
 * @property {(state: State) => Promise<Frame>} draw
 * @property {() => Promise<void>} [refine] Does a part of what an `unfinished` frame lacks.
 * @property {(file: File) => Promise<State>} [receive] Gives the changes that show an upload.
 */

export class LiveSession extends Session {
  waiting = {};
  flying = null;
  isRunning = true; // from the start, as nothing can be computed before the models are here
  /** How many frames have been computed here. */
  updates = 0;

  /** @param {Explorer} explorer */
  constructor(explorer, { view, camera, live }) {
    super();
    this.explorer = explorer;
    this.frame = explorer.first;
    this.look({ view, camera });
    if (explorer.receive)
      this.upload = (file) => explorer.receive(file).then((changes) => this.set(changes), this.complain);
    // The first picture goes before the downloads.
    requestAnimationFrame(() =>
      setTimeout(() =>
        this.start(live).catch((error) => {
          this.hasFailed = true;
          this.say("This is a stored picture: the models could not be started here.");
          this.complain(error);
        }),
      ),
    );
  }

  async start(live) {
    let failure;
    for (const backend of await backends()) {
      const runtime = new Runtime();
      try {
        await runtime.open(live, backend, this.explorer.teams, (done, total) =>
          this.say(
            done < total
              ? `Fetching the models: ${megabytes(done)} of ${megabytes(total)} MB`
              : "Starting the models…",
          ),
        );
        if (!(await this.explorer.start(runtime)))
          throw new Error(`${NAMES[backend]} gives wrong answers here.`);
        this.backend = backend;
        this.isRunning = false;
        this.say(`The models run on this device, in ${NAMES[backend]}. What you give them stays here.`);
        return this.advance();
      } catch (error) {
        runtime.close();
        failure = error;
      }
    }
    throw failure;
  }

  say(notice) {
    if (notice === this.notice) return;
    this.notice = notice;
    this.notify();
  }

  complain = (error) => {
    [this.error, this.link] = [error.message, "live"];
    this.notify();
  };

  get state() {
    return this.hasFailed ? this.frame.state : { ...this.frame.state, ...this.flying, ...this.waiting };
  }

  get busy() {
    return !this.hasFailed && Boolean(this.flying || Object.keys(this.waiting).length);
  }

  get turns() {
    return !this.hasFailed;
  }

  offers() {
    return !this.hasFailed;
  }

  randomTurn() {
    // A uniform rotation: its axis is uniform, and its angle has the density 1 − cos θ.
    const [z, azimuth] = [2 * Math.random() - 1, 2 * Math.PI * Math.random()];
    let angle;
    do angle = Math.PI * Math.random();
    while (2 * Math.random() > 1 - Math.cos(angle));
    const radius = Math.sqrt(1 - z * z);
    return toAngles(aboutAxis([radius * Math.cos(azimuth), radius * Math.sin(azimuth), z], angle));
  }

  set(changes) {
    if (this.hasFailed) return this.notify();
    Object.assign(this.waiting, changes);
    if (!this.backend) this.link = "working";
    this.advance();
    this.notify();
  }

  async advance({ refine = false } = {}) {
    clearTimeout(this.idle);
    if (this.isRunning) return;
    this.isRunning = true;
    try {
      if (refine) await this.explorer.refine();
      else if (Object.keys(this.waiting).length) this.error = null;
      [this.flying, this.waiting] = [this.waiting, {}];
      this.frame = await this.explorer.draw(this.state);
      this.link = "live";
      this.updates++;
    } catch (error) {
      this.complain(error);
    }
    [this.flying, this.isRunning] = [null, false];
    if (this.busy) this.advance();
    else if (this.frame.unfinished && !this.error)
      this.idle = setTimeout(() => this.advance({ refine: true }), REFINE_MS);
    this.notify();
  }
}
