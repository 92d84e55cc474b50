// The digit explorer. Its frames are Python's (explorers/digits.py), filled with what the graphs give.
import { fromAngles, IDENTITY, turnBetween } from "../algebra.js";
import { matrix, pointsOf } from "./runtime.js";
import { painted } from "./session.js";

const SIDE = 28;

export class DigitPad {
  constructor(first, live) {
    this.first = first;
    this.live = live;
    this.teams = [["pen", "project", ...live.models.map((model) => model.graph)]];
  }

  async start(runtime) {
    this.runtime = runtime;
    const [, charts] = (await this.draw(this.first.state)).rows;
    return this.first.rows[1].every(({ series: [theirs] }, i) =>
      theirs.y.every((percent, digit) => Math.abs(percent - charts[i].series[0].y[digit]) < 1),
    );
  }

  async image({ strokes, example }) {
    if (!strokes.flat().length) return this.live.examples[example] ?? new Float32Array(SIDE * SIDE);
    const ends = strokes.flatMap((stroke) => stroke.map((point, i) => [stroke[i - 1] ?? point, point]));
    return (await this.runtime.run("pen", { segments: [Float32Array.from(ends.flat(2)), ends.length, 2, 3] }))
      .image;
  }

  async project(image, rank, turn) {
    const inputs = { image: [image, SIDE, SIDE], points: pointsOf(rank), turn: matrix(turn) };
    return (await this.runtime.run("project", inputs)).ink;
  }

  async draw(state) {
    const { first, live, runtime } = this,
      turn = fromAngles(state),
      image = await this.image(state);
    const [[, globe, flat], charts] = first.rows,
      [[blank]] = live.drawnFrame.rows;
    const picture = await this.project(image, globe.field.rank, live.pictureTurn);
    const isEmpty = !image.some(Boolean);
    let ink;
    const readings = [];
    for (const [i, { graph, name, rank }] of live.models.entries()) {
      ink = await this.project(image, rank, turn);
      const { chances } = await runtime.run(graph, { ink: [ink, ink.length] });
      const title = isEmpty ? name : `The ${name} reads ${chances.indexOf(Math.max(...chances))}`;
      readings.push({ ...charts[i], title, series: [{ ...charts[i].series[0], y: chances }] });
    }
    const marks = state.strokes
      .filter((stroke) => stroke.length > 1)
      .map((stroke) => ({ ...blank.marks[0], points: stroke.flat() }));
    const pad = state.strokes.length ? { ...blank, marks } : painted(first.rows[0][0], picture);
    const { message } = turnBetween(IDENTITY, turn).angle < 1e-6 ? first : live.drawnFrame;
    return {
      ...first,
      state,
      rows: [[pad, painted(globe, picture), painted(flat, ink)], readings],
      message: isEmpty ? live.emptyMessage : message,
    };
  }
}
