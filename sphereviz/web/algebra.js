// Vectors are [x, y, z]. Matrices are flat and row-major, as NumPy sends them.
/** @import { Matrix, Vector } from "./frame" */

export const ANGLES = ["yaw", "pitch", "roll"];
export const DEGREE = Math.PI / 180;
export const IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1];

export const clamp = (x, low, high) => Math.min(high, Math.max(low, x));
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];
export const plus = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const times = (a, k) => [a[0] * k, a[1] * k, a[2] * k];
export const unit = (a) => times(a, 1 / (Math.hypot(...a) || 1));
export const rowOf = (flat, i) => [flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]];
export const angleBetween = (a, b) => Math.atan2(Math.hypot(...cross(a, b)), dot(a, b));

export const apply = (m, v) => [dot(rowOf(m, 0), v), dot(rowOf(m, 1), v), dot(rowOf(m, 2), v)];
export const transpose = (m) => [m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]];
export const compose = (a, b) => [0, 1, 2].flatMap((i) => apply(transpose(b), rowOf(a, i)));

/** @param {Vector} axis @param {number} angle In radians. @returns {Matrix} */
export function aboutAxis(axis, angle) {
  const [x, y, z] = unit(axis),
    s = Math.sin(angle),
    c = Math.cos(angle),
    t = 1 - c;
  return [
    t * x * x + c,
    t * x * y - s * z,
    t * x * z + s * y,
    t * x * y + s * z,
    t * y * y + c,
    t * y * z - s * x,
    t * x * z - s * y,
    t * y * z + s * x,
    t * z * z + c,
  ];
}

// The shortest turn that takes direction a to direction b.
export const carrying = (a, b) => aboutAxis(cross(a, b), angleBetween(a, b));

// As so3uformer.yaw_pitch_roll.
export function fromAngles({ yaw = 0, pitch = 0, roll = 0 }) {
  const about = (axis, degrees) => aboutAxis(axis, degrees * DEGREE);
  return compose(about([0, 0, 1], yaw), compose(about([0, 1, 0], pitch), about([1, 0, 0], roll)));
}

/** @param {Matrix} m The reverse of `fromAngles`, in degrees. */
export function toAngles(m) {
  const level = Math.hypot(m[0], m[3]),
    locked = level < 1e-7;
  return {
    yaw: (locked ? Math.atan2(-m[1], m[4]) : Math.atan2(m[3], m[0])) / DEGREE,
    pitch: Math.atan2(-m[6], level) / DEGREE,
    roll: locked ? 0 : Math.atan2(m[7], m[8]) / DEGREE,
  };
}

/** @param {Matrix} a @param {Matrix} b The axis and angle of the turn from orientation a to orientation b. */
export function turnBetween(a, b) {
  const m = compose(b, transpose(a)),
    skew = [m[7] - m[5], m[2] - m[6], m[3] - m[1]];
  const angle = Math.atan2(Math.hypot(...skew), m[0] + m[4] + m[8] - 1);
  if (angle < Math.PI - 1e-7) return { axis: skew, angle };
  const columns = [0, 1, 2].map((i) => plus(rowOf(m, i), rowOf(IDENTITY, i))); // half a turn has no skew part
  return { axis: columns.sort((p, q) => dot(q, q) - dot(p, p))[0], angle };
}
