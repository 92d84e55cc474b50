// The rotation demo. Its frames are Python's (explorers/rotation.py), filled with what the graphs give.
import {
  ANGLES,
  angleBetween,
  apply,
  carrying,
  compose,
  DEGREE,
  fromAngles,
  IDENTITY,
  times,
  toAngles,
} from "../algebra.js";
import { fetchScene, readPanorama } from "./pictures.js";
import { matrix, pointsOf } from "./runtime.js";
import { painted } from "./session.js";

const UP = [0, 0, 1];
const TRAIL = 40;
const LEAST_AGREEMENT = 0.995;
const tiltOf = (turn) => angleBetween(apply(turn, UP), UP) / DEGREE;

/** The models on one scene, as TiltTest in Python. */
class TiltTest {
  curve = new Map();
  trail = [];
  picture;
  upright;
  /** For a scene with no truth, each model's own answer to its level pose. */
  expected;
  latest;

  static async of({ pixels, classes }, demo) {
    const { height } = demo.live;
    const flat = (values) => [values ?? new Uint8Array(2 * height * height), height, 2 * height];
    const scene = { pixels: [pixels, height, 2 * height, 4], classes: flat(classes) };
    const test = new TiltTest(demo, scene, Boolean(classes));
    test.picture = await demo.runtime.run("picture", { ...scene, points: pointsOf(demo.pictureRank) });
    if (!classes) test.expected = (await test.run(IDENTITY)).map((result) => flat(result.flat));
    test.upright = await test.run(IDENTITY);
    test.curve.set(
      0,
      test.upright.map((result) => result.score),
    );
    test.latest = { turn: IDENTITY, results: test.upright };
    return test;
  }

  constructor(demo, scene, hasTruth) {
    this.demo = demo;
    this.scene = scene;
    this.hasTruth = hasTruth;
  }

  run(turn) {
    const { runtime, points, live } = this.demo;
    return Promise.all(
      live.models.map(async (name, i) => {
        const classes = this.expected?.[i] ?? this.scene.classes;
        const result = await runtime.run(name, { ...this.scene, classes, points, turn: matrix(turn) });
        const up = this.hasTruth && result.up.some(Boolean) ? [...result.up] : null;
        return { ...result, name, up, score: this.hasTruth ? result.miou : result.agreement };
      }),
    );
  }

  async at(turn) {
    if (turn.some((x, i) => Math.abs(x - this.latest.turn[i]) > 1e-9)) {
      const results = await this.run(turn);
      this.latest = { turn, results };
      this.trail = [...this.trail.slice(1 - TRAIL), [tiltOf(turn), results.map((result) => result.score)]];
    }
    return this.latest.results;
  }

  async extendCurve(rolls) {
    const roll = rolls[this.curve.size];
    this.curve.set(
      roll,
      (await this.run(fromAngles({ roll }))).map((result) => result.score),
    );
  }
}

export class Demo {
  uploads = new Map();

  constructor(first, live) {
    this.first = first;
    this.live = live;
    this.teams = live.models.map((name, i) => (i ? [name] : [name, "picture"]));
    this.pictureRank = first.rows[0][0].field.rank;
    this.arrow = first.rows[0].at(-1).marks[0];
  }

  async start(runtime) {
    const { first, live } = this;
    const theirs = first.rows[0].slice(-live.models.length).map((panel) => panel.field);
    this.runtime = runtime;
    this.points = pointsOf(theirs[0].rank);
    this.sceneName = null;
    await this.open(first.state.scene);
    const lines = first.rows[1][0].series.filter((series) => series.kind === "Line");
    this.test.curve = new Map(lines[0].x.map((roll, n) => [roll, lines.map((line) => line.y[n])]));
    return theirs.every(({ values }, i) => {
      const same = this.test.upright[i].labels.filter((label, node) => label === values[node]);
      return same.length >= LEAST_AGREEMENT * values.length;
    });
  }

  async open(name) {
    if (name === this.sceneName) return;
    const scene = this.uploads.get(name) ?? (await fetchScene(this.live.scenes[name], this.live.height));
    this.test = await TiltTest.of(scene, this);
    this.sceneName = name;
  }

  async receive(file) {
    const pixels = await readPanorama(file, file.name, this.live.height);
    let scene = file.name;
    for (let n = 2; this.sceneNames.includes(scene); n++) scene = `${file.name} (${n})`;
    this.uploads.set(scene, { pixels });
    return { scene, ...Object.fromEntries(ANGLES.map((angle) => [angle, 0])) };
  }

  get sceneNames() {
    return [...Object.keys(this.live.scenes), ...this.uploads.keys()];
  }

  refine() {
    return this.test.extendCurve(this.live.sweep);
  }

  async draw(state) {
    await this.open(state.scene);
    const { test, live } = this,
      turn = fromAngles(state),
      results = await test.at(turn);
    const model = test.hasTruth ? this.first : live.photoFrame;
    const [[picture, ...globes], [chart, ...maps]] = model.rows;
    const pose = { turned: turn, follows: !state.turn_back };
    const tilt = { ...picture.score, text: `${tiltOf(turn).toFixed(0)}°` };
    const references = [painted(picture, test.picture.colours, { score: tilt })];
    if (test.hasTruth)
      references.push(painted(globes.shift(), test.picture.labels, { follows: pose.follows }));
    const predictions = results.map(({ labels, score, up }, i) => {
      const badge = {
        ...globes[i].score,
        text: score.toFixed(0) + (test.hasTruth ? "" : "%"),
        fraction: score / 100,
      };
      const arrow = up && {
        ...this.arrow,
        colour: badge.colour,
        points: times(up, 0.72),
        vectors: times(up, 0.38),
      };
      return painted(globes[i], labels, { ...pose, score: badge, marks: arrow ? [arrow] : [] });
    });
    const mistakes = results.map(({ missed, wrong }, i) =>
      painted(maps[i], missed, { ...pose, caption: `${wrong.toFixed(0)}% of the sphere` }),
    );
    return {
      ...model,
      state,
      rows: [
        [...references, ...predictions],
        [this.chart(chart, tiltOf(turn), results), ...mistakes],
      ],
      controls: this.controls(model.controls, turn, results.findLast((result) => result.up)?.up),
      message: tiltOf(turn) < 0.5 ? model.message : this.message(tiltOf(turn), results),
      unfinished: test.curve.size < live.sweep.length,
    };
  }

  chart(chart, tilt, results) {
    const { trail, curve } = this.test,
      [rule, ...series] = chart.series;
    const sweep = [...curve].sort((a, b) => a[0] - b[0]);
    const filled = results.flatMap(({ score }, i) =>
      [trail, sweep, [[tilt, { [i]: score }]]].map((points, part) => ({
        ...series[3 * i + part],
        x: points.map(([x]) => x),
        y: points.map(([, scores]) => scores[i]),
      })),
    );
    return { ...chart, series: [{ ...rule, x: tilt }, ...filled] };
  }

  controls(lines, turn, up) {
    const filled = (control) => {
      if (control.trait === "scene")
        return { ...control, options: this.sceneNames.map((name) => [name, name]) };
      if (control.label !== "Auto-level") return control;
      return { ...control, state: up ? toAngles(compose(carrying(up, UP), turn)) : {} };
    };
    return lines.map((line) => line.map(filled));
  }

  message(tilt, results) {
    const { hasTruth, upright } = this.test;
    const parts = results.map(({ name, score }, i) =>
      hasTruth
        ? `${name} ${upright[i].score.toFixed(0)} → ${score.toFixed(0)}`
        : `${name} ${score.toFixed(0)}%`,
    );
    return hasTruth
      ? `From level to a tilt of ${tilt.toFixed(0)}°, mIoU goes: ${parts.join(", ")}.`
      : `Answers that survive a tilt of ${tilt.toFixed(0)}°: ${parts.join(", ")}.`;
  }
}
