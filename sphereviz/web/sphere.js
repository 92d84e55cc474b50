// The shader finds each pixel's direction, then its triangle by walking down the subdivisions. So one
// program draws every view, with no seam, and its cost grows with the pixels and hardly with the nodes.
import { GOLDEN } from "./mesh.js";

export const TEXTURE_WIDTH = 2048;

export const VERTEX_SHADER = `#version 300 es
out vec2 corner;
void main() {
  corner = vec2(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1);
  gl_Position = vec4(corner, 0, 1);
}`;

export const fragmentShader = ({ view, rank, smooth, edges }) => `#version 300 es
precision highp float;
precision highp int;
in vec2 corner;
out vec4 colour;
uniform mat3 toField;
uniform vec2 extent;
uniform float pixel;
uniform vec4 blank;
uniform highp usampler2D faces;
uniform sampler2D colours;

ivec2 texel(uint i) { return ivec2(i % ${TEXTURE_WIDTH}u, i / ${TEXTURE_WIDTH}u); }
vec4 at(uint node) { return texelFetch(colours, texel(node), 0); }
float squared(vec3 v) { return dot(v, v); }
// How many pixels the direction d is from the great circle with normal n.
float pixelsFrom(vec3 n, vec3 d, mat2x3 slope) { return abs(dot(n, d)) / length(n * slope); }

void main() {
  vec2 s = corner * extent;
  float cover = 1.0, light = 1.0;
  ${
    {
      globe: `float depth = sqrt(max(1.0 - dot(s, s), 0.0));
      cover = clamp((1.0 - length(s)) / pixel + 0.5, 0.0, 1.0);
      light = mix(0.68, 1.0, smoothstep(-0.1, 0.62, depth));
      vec3 d = vec3(depth, s);`,
      inside: "vec3 d = vec3(1, s);",
      map: "vec3 d = vec3(cos(s.y) * cos(s.x), cos(s.y) * sin(s.x), sin(s.y));",
    }[view]
  }
  d = toField * normalize(d);
  mat2x3 slope = mat2x3(dFdx(d), dFdy(d));
  if (cover == 0.0) discard;

  // The icosahedron is the same in every octant: one whole face, and halves of its three neighbours.
  vec3 a = normalize(vec3(1, ${GOLDEN}, 0)), b = a.zxy, c = a.yzx;
  vec3 w = abs(d) * mat3(cross(b, c), cross(c, a), cross(a, b));
  uvec3 below = uvec3(lessThan(d, vec3(0)));
  uint face = below.x + 2u * below.y + 4u * below.z;
  if (w.x < 0.0) { a = b * vec3(1, -1, 1); face = 8u + below.x + 2u * below.z; below.y = 0u; }
  else if (w.y < 0.0) { b = c * vec3(1, 1, -1); face = 12u + below.x + 2u * below.y; below.z = 0u; }
  else if (w.z < 0.0) { c = a * vec3(-1, 1, 1); face = 16u + below.y + 2u * below.z; below.x = 0u; }
  vec3 mirror = 1.0 - 2.0 * vec3(below);
  d *= mirror;
  slope = mat2x3(slope[0] * mirror, slope[1] * mirror);
  w = d * mat3(cross(b, c), cross(c, a), cross(a, b));
  w /= w.x + w.y + w.z;  // d is along w.x a + w.y b + w.z c
  for (int level = 0; level < ${rank}; level++) {
    vec3 l = vec3(length(a + b), length(b + c), length(c + a));
    vec3 ab = (a + b) / l.x, bc = (b + c) / l.y, ca = (c + a) / l.z;
    vec3 lead = 2.0 * w - (w.x + w.y + w.z);
    face *= 4u;
    if (lead.x > 0.0) { w = vec3(lead.x, w.yz * l.xz); b = ab; c = ca; }
    else if (lead.y > 0.0) { w = vec3(w.x * l.x, lead.y, w.z * l.y); a = ab; c = bc; face += 1u; }
    else if (lead.z > 0.0) { w = vec3(w.xy * l.zy, lead.z); a = ca; b = bc; face += 2u; }
    else { w = -0.5 * lead.zxy * l; a = ab; b = bc; c = ca; face += 3u; }
  }
  uvec3 node = texelFetch(faces, texel(face), 0).xyz;
  vec3 far = vec3(squared(d - a), squared(d - b), squared(d - c));
  int own = far.x <= min(far.y, far.z) ? 0 : far.y <= far.z ? 1 : 2;
  ${
    smooth
      ? "colour = (w.x * at(node.x) + w.y * at(node.y) + w.z * at(node.z)) / (w.x + w.y + w.z);"
      : "colour = at(own == 0 ? node.x : own == 1 ? node.y : node.z);"
  }
  colour += (1.0 - colour.a) * blank;

  ${
    edges
      ? `
  mat3 p = mat3(a, b, c);
  float gap = ${
    edges === "mesh"
      ? "min(pixelsFrom(cross(a, b), d, slope), min(pixelsFrom(cross(b, c), d, slope), pixelsFrom(cross(c, a), d, slope)))"
      : "min(pixelsFrom(p[own] - p[(own + 1) % 3], d, slope), pixelsFrom(p[own] - p[(own + 2) % 3], d, slope))"
  };
  float room = distance(a, b) / max(length(slope[0]), length(slope[1]));
  float line = 0.5 * (1.0 - smoothstep(0.2, 1.1, gap)) * smoothstep(2.0, 9.0, room);
  float dark = colour.a * step(dot(colour.rgb, vec3(0.3, 0.6, 0.1)), 0.22);
  colour = mix(colour, vec4(vec3(0.08 + 0.6 * dark), 1), line);`
      : ""
  }
  colour = vec4(colour.rgb * light, colour.a) * cover;
}`;
