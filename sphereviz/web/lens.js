// Between a field's directions and a panel's pixels. In camera coordinates x points at the viewer, y right
// and z up. Longitude grows to the right in all three views, so text reads the same way in each.
/** @import { Camera, Matrix, Vector, View } from "./frame" */
import { apply, compose, DEGREE, dot, fromAngles, IDENTITY, transpose, unit } from "./algebra.js";

const FILL = { globe: 0.88, inside: 1.05 }; // the globe leaves room for arrows; inside, about 90° is in view

export class Lens {
  /**
   * @param {View} view @param {number} width @param {number} height @param {Camera} camera
   * @param {Matrix} pose It takes the field to the world.
   */
  constructor(view, width, height, [longitude, latitude, zoom], pose) {
    this.view = view;
    this.width = width;
    this.height = height;
    this.toWorld = view === "map" ? IDENTITY : fromAngles({ yaw: longitude, pitch: -latitude });
    this.toCamera = compose(transpose(this.toWorld), pose);
    this.scale = view === "map" ? height / Math.PI : (zoom * FILL[view] * Math.min(width, height)) / 2;
  }

  // The pixel of a 3D point, which may lie off the sphere, and whether it can be seen.
  project(point) {
    const p = apply(this.toCamera, point),
      [depth, right, up] = p;
    let s = [right, up],
      seen = depth > -1e-6 || right * right + up * up > 0.999;
    if (this.view === "inside") [s, seen] = [[right / depth, up / depth], depth > 0.05];
    if (this.view === "map")
      [s, seen] = [[Math.atan2(right, depth), Math.atan2(up, Math.hypot(depth, right))], dot(p, p) > 0];
    return { x: this.width / 2 + s[0] * this.scale, y: this.height / 2 - s[1] * this.scale, seen };
  }

  // The direction under a pixel, in the world and in the field. Beside the globe it is the nearest on the rim.
  unproject(x, y) {
    const u = (x - this.width / 2) / this.scale,
      v = (this.height / 2 - y) / this.scale,
      left = 1 - u * u - v * v;
    const d = unit(
      {
        globe: [Math.sqrt(Math.max(left, 0)), u, v],
        inside: [1, u, v],
        map: [Math.cos(v) * Math.cos(u), Math.cos(v) * Math.sin(u), Math.sin(v)],
      }[this.view],
    );
    return {
      world: apply(this.toWorld, d),
      field: apply(transpose(this.toCamera), d),
      hit: this.view !== "globe" || left >= 0,
    };
  }
}

/** @param {Vector} direction @returns {number[]} Its longitude and latitude, in degrees. */
export const facing = ([x, y, z]) => [Math.atan2(y, x) / DEGREE, Math.atan2(z, Math.hypot(x, y)) / DEGREE];
