// Turns of the scene that run by themselves: the glide to a preset, and Play.
import { aboutAxis, compose, fromAngles, toAngles, turnBetween } from "./algebra.js";

const GLIDE_MS = 650;
const TUMBLE_RADIANS_PER_MS = 0.0006;

export class Motion {
  playing = false;

  /** @param {import("./session.js").Session} session @param {() => void} invalidate */
  constructor(session, invalidate) {
    this.session = session;
    this.invalidate = invalidate;
  }

  // Calls step(milliseconds so far, since the last) on every frame, for as long as it returns true.
  run(step) {
    this.stop();
    let start, last;
    const tick = (now) => {
      start ??= now;
      last ??= now;
      if (step(now - start, now - last)) this.request = requestAnimationFrame(tick);
      last = now;
    };
    this.request = requestAnimationFrame(tick);
  }

  stop() {
    cancelAnimationFrame(this.request);
    this.playing = false;
  }

  glide(state) {
    const { session } = this,
      from = fromAngles(session.state);
    const { axis, angle } = turnBetween(from, fromAngles({ ...session.state, ...state }));
    this.stop();
    if (angle < 1e-3 || matchMedia("(prefers-reduced-motion)").matches) return session.set(state);
    this.run((elapsed) => {
      const t = elapsed / GLIDE_MS;
      if (t >= 1) session.set(state);
      else session.set(toAngles(compose(aboutAxis(axis, angle * t * t * (3 - 2 * t)), from)), { held: true });
      return t < 1;
    });
  }

  play() {
    const { session } = this;
    this.run((elapsed, lately) => {
      const axis = [Math.cos(elapsed / 9000), Math.sin(elapsed / 9000), 0.2]; // it wanders, to visit every tilt
      const turn = aboutAxis(axis, Math.min(lately, 200) * TUMBLE_RADIANS_PER_MS);
      session.set(toAngles(compose(turn, fromAngles(session.state))), { held: true });
      return true;
    });
    this.playing = true;
  }

  pause() {
    this.stop();
    this.session.settle();
    this.invalidate();
  }
}
