// The icosphere, numbered as so3uformer.icosphere numbers it. Building it here keeps megabytes of
// geometry out of every widget and exported page.
import { plus, rowOf, unit } from "./algebra.js";

const GOLDEN = (1 + Math.sqrt(5)) / 2;
export const ICOSAHEDRON = {
  points: Float64Array.from([
    [-1, GOLDEN, 0], [1, GOLDEN, 0], [-1, -GOLDEN, 0], [1, -GOLDEN, 0], [0, -1, GOLDEN], [0, 1, GOLDEN],
    [0, -1, -GOLDEN], [0, 1, -GOLDEN], [GOLDEN, 0, -1], [GOLDEN, 0, 1], [-GOLDEN, 0, -1], [-GOLDEN, 0, 1],
  ].flatMap(unit)),
  faces: Uint32Array.of(
    0, 11, 5, 0, 5, 1, 0, 1, 7, 0, 7, 10, 0, 10, 11, 1, 5, 9, 5, 11, 4, 11, 10, 2, 10, 7, 6, 7, 1, 8,
    3, 9, 4, 3, 4, 2, 3, 2, 6, 3, 6, 8, 3, 8, 9, 4, 9, 5, 2, 4, 11, 6, 2, 10, 8, 6, 7, 9, 8, 1,
  ),
};

// Each widget loads its own copy of this script, so what they share hangs on the page.
export const shared = (globalThis[Symbol.for("sphereviz.1")] ??= { meshes: [ICOSAHEDRON] });

// Face f splits into faces 4f to 4f + 3. Midpoints are numbered by their edge's higher end, then its lower.
function subdivide({ points, faces }) {
  const count = points.length / 3;
  const lower = new Int32Array(6 * count).fill(count), first = new Uint32Array(count + 1);
  faces.forEach((a, i) => {
    const b = faces[i % 3 === 2 ? i - 2 : i + 1];
    if (a < b) lower[6 * b + first[b + 1]++] = a;
  });
  const fine = { points: new Float64Array(3 * (4 * count - 6)), faces: new Uint32Array(4 * faces.length) };
  fine.points.set(points);
  for (let b = 0; b < count; b++) {
    lower.subarray(6 * b, 6 * b + first[b + 1]).sort().forEach((a, k) => {
      fine.points.set(unit(plus(rowOf(points, a), rowOf(points, b))), 3 * (count + first[b] + k));
    });
    first[b + 1] += first[b];
  }
  const midpoint = (a, b) => (a > b ? midpoint(b, a) : count + first[b] + lower.indexOf(a, 6 * b) - 6 * b);
  for (let f = 0; f < faces.length / 3; f++) {
    const [a, b, c] = rowOf(faces, f), ab = midpoint(a, b), bc = midpoint(b, c), ca = midpoint(c, a);
    fine.faces.set([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], 12 * f);
  }
  return fine;
}

export const meshOf = (rank) => (shared.meshes[rank] ??= subdivide(meshOf(rank - 1)));

export function nearestNode(rank, [x, y, z]) {
  const { points } = meshOf(rank);
  let best = 0, closest = -Infinity;
  for (let i = 0; i < points.length; i += 3) {
    const near = points[i] * x + points[i + 1] * y + points[i + 2] * z;
    if (near > closest) [best, closest] = [i / 3, near];
  }
  return best;
}
