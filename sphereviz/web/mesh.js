// The icosphere, numbered as so3uformer.icosphere numbers it. Building it here keeps megabytes of
// geometry out of every widget and exported page.
import { plus, rowOf, unit } from "./algebra.js";

export const GOLDEN = (1 + Math.sqrt(5)) / 2;
const ICOSAHEDRON = {
  points: Float64Array.from(
    [
      [-1, GOLDEN, 0],
      [1, GOLDEN, 0],
      [-1, -GOLDEN, 0],
      [1, -GOLDEN, 0],
      [0, -1, GOLDEN],
      [0, 1, GOLDEN],
      [0, -1, -GOLDEN],
      [0, 1, -GOLDEN],
      [GOLDEN, 0, -1],
      [GOLDEN, 0, 1],
      [-GOLDEN, 0, -1],
      [-GOLDEN, 0, 1],
    ].flatMap(unit),
  ),
  // In the order in which the shader finds them: the face in the middle of each octant, then the faces that
  // straddle y = 0, z = 0 and x = 0.
  faces: Uint32Array.of(
    1,
    5,
    9,
    0,
    5,
    11,
    3,
    4,
    9,
    2,
    4,
    11,
    1,
    7,
    8,
    0,
    7,
    10,
    3,
    6,
    8,
    2,
    6,
    10,
    4,
    5,
    9,
    4,
    5,
    11,
    6,
    7,
    8,
    6,
    7,
    10,
    1,
    8,
    9,
    0,
    10,
    11,
    3,
    8,
    9,
    2,
    10,
    11,
    1,
    5,
    0,
    3,
    4,
    2,
    1,
    7,
    0,
    3,
    6,
    2,
  ),
};

// Each widget loads its own copy of this script, so what they share hangs on the page.
const KEY = Symbol.for("sphereviz.1");
globalThis[KEY] ??= { meshes: [ICOSAHEDRON] };
export const shared = globalThis[KEY];

// Face f splits into faces 4f to 4f + 3. Midpoints are numbered by their edge's higher end, then its lower.
function subdivide({ points, faces }) {
  const count = points.length / 3,
    next = (i) => (i % 3 === 2 ? i - 2 : i + 1);
  const lower = new Int32Array(6 * count).fill(count); // each node's lower neighbours, sorted, padded with count
  for (let i = 0; i < faces.length; i++) {
    let a = Math.min(faces[i], faces[next(i)]);
    for (let k = 6 * Math.max(faces[i], faces[next(i)]); a < count && lower[k] !== a; k++) {
      if (a < lower[k]) [a, lower[k]] = [lower[k], a];
    }
  }
  const fine = { points: new Float64Array(3 * (4 * count - 6)), faces: new Uint32Array(4 * faces.length) };
  const numbers = new Uint32Array(lower.length);
  fine.points.set(points);
  for (let k = 0, node = count; k < lower.length; k++) {
    if (lower[k] === count) continue;
    fine.points.set(unit(plus(rowOf(points, lower[k]), rowOf(points, Math.floor(k / 6)))), 3 * node);
    numbers[k] = node++;
  }
  const midpoint = (a, b) => numbers[lower.indexOf(Math.min(a, b), 6 * Math.max(a, b))];
  for (let f = 0; f < faces.length / 3; f++) {
    const [a, b, c] = rowOf(faces, f),
      ab = midpoint(a, b),
      bc = midpoint(b, c),
      ca = midpoint(c, a);
    fine.faces.set([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], 12 * f);
  }
  return fine;
}

/** @returns {{ points: Float64Array, faces: Uint32Array }} */
export function meshOf(rank) {
  shared.meshes[rank] ??= subdivide(meshOf(rank - 1));
  return shared.meshes[rank];
}

/** @param {number} rank @param {import("./frame").Vector} direction */
export function nearestNode(rank, [x, y, z]) {
  const { points } = meshOf(rank);
  let best = 0,
    closest = -Infinity;
  for (let i = 0; i < points.length; i += 3) {
    const near = points[i] * x + points[i + 1] * y + points[i + 2] * z;
    if (near > closest) [best, closest] = [i / 3, near];
  }
  return best;
}
