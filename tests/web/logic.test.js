import assert from "node:assert/strict";
import { test } from "node:test";
import {
  aboutAxis,
  apply,
  carrying,
  compose,
  fromAngles,
  toAngles,
  turnBetween,
  unit,
} from "../../sphereviz/web/algebra.js";
import { placeBars, roundTicks, uncrowded } from "../../sphereviz/web/chart.js";
import { formatNumber } from "../../sphereviz/web/dom.js";
import { shares } from "../../sphereviz/web/layout.js";
import { Lens } from "../../sphereviz/web/lens.js";
import { meshOf } from "../../sphereviz/web/mesh.js";

function assertClose(found, truth) {
  assert.ok(
    truth.every((x, i) => Math.abs(x - found[i]) < 1e-6),
    `${found} is not ${truth}`,
  );
}
const TURNS = [
  [0, 0, 0],
  [40, 25, -70],
  [-170, -89, 10],
  [30, 90, 20],
  [0, 0, 180],
].map(([yaw, pitch, roll]) => fromAngles({ yaw, pitch, roll }));

test("yaw, pitch and roll are right-handed turns about z, y and x", () => {
  assertClose(apply(fromAngles({ yaw: 90 }), [1, 0, 0]), [0, 1, 0]);
  assertClose(apply(fromAngles({ pitch: 90 }), [0, 0, 1]), [1, 0, 0]);
  assertClose(apply(fromAngles({ yaw: 90, roll: 90 }), [0, 0, 1]), [1, 0, 0]);
});

test("angles and turns give their matrix back, also at a pole and at half a turn", () => {
  for (const a of TURNS) {
    assertClose(fromAngles(toAngles(a)), a);
    for (const b of TURNS.filter((other) => other !== a)) {
      const { axis, angle } = turnBetween(a, b);
      assertClose(compose(aboutAxis(axis, angle), a), b);
    }
  }
  assertClose(apply(carrying([1, 0, 0], unit([1, 2, 3])), [1, 0, 0]), unit([1, 2, 3]));
});

test("a lens finds the direction of the pixel that it gave", () => {
  for (const view of ["globe", "map", "inside"]) {
    const lens = new Lens(view, 400, 200, [30, 20, 1.2], TURNS[1]);
    const { x, y, seen } = lens.project(lens.unproject(230, 80).field);
    assert.ok(seen);
    assertClose([x, y], [230, 80]);
  }
});

test("a mesh has 10·4^rank + 2 nodes, all of unit length", () => {
  const { points, faces } = meshOf(3);
  assert.deepEqual([points.length / 3, faces.length / 3], [642, 1280]);
  assertClose([points.reduce((sum, x) => sum + x * x, 0)], [642]);
});

test("a row wraps into lines that each fit", () => {
  const globes = Array(5).fill({ kind: "Globe", span: 1 });
  assert.deepEqual(shares(globes, "globe", 900), Array(5).fill(1 / 5));
  assert.deepEqual(shares(globes, "globe", 350), [1 / 2, 1 / 2, 1 / 3, 1 / 3, 1 / 3]);
  assert.deepEqual(shares(globes, "map", 350), Array(5).fill(1));
});

test("charts have round ticks, stacked bars and no labels that collide", () => {
  assert.deepEqual(roundTicks(-3, 47, 5), [0, 10, 20, 30, 40]);
  const series = [2, 3].map((y) => ({ kind: "Bars", x: [0], y: [y] }));
  assert.deepEqual(
    [...placeBars(series, true).values()].map(([bar]) => [bar.base, bar.top]),
    [
      [0, 2],
      [2, 5],
    ],
  );
  const texts = [0, 10, 40].map((x) => ({ x, y: 0, text: "level" }));
  assert.deepEqual(
    uncrowded(texts).map(({ x }) => x),
    [0, 40],
  );
  assert.deepEqual(
    [-0.5, 1e-5, null].map((x) => formatNumber(x)),
    ["−0.5", "1e-5", "no data"],
  );
});
