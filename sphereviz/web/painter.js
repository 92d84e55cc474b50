// One WebGL context for the whole page, because a page may hold only 16. Views copy from it and own nothing
// on the GPU, so there is nothing for them to leak.
import { meshOf, shared } from "./mesh.js";
import { fragmentShader, TEXTURE_WIDTH, VERTEX_SHADER } from "./sphere.js";

const KEPT_TEXTURES = 16;
const BLANK = [0.37, 0.38, 0.4, 0.5]; // a see-through grey, lighter than class 0 in both themes

class Painter {
  programs = new Map();
  faceTextures = [];
  colourTextures = new Map();

  constructor() {
    this.canvas = document.createElement("canvas");
    this.gl = this.canvas.getContext("webgl2", { antialias: false, depth: false });
    const { gl } = this;
    if (!gl)
      throw new Error(
        "This browser has no WebGL2, which the globes need. Try turning on hardware acceleration.",
      );
    const renderer = gl.getParameter(
      gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER,
    );
    this.inSoftware = /SwiftShader|llvmpipe|Basic Render/i.test(renderer);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  program(options) {
    const { gl } = this,
      key = JSON.stringify(options);
    if (!this.programs.has(key)) {
      const program = gl.createProgram();
      const attach = (type, source) => {
        const shader = gl.createShader(type);
        gl.shaderSource(shader, source);
        gl.compileShader(shader);
        gl.attachShader(program, shader);
      };
      attach(gl.VERTEX_SHADER, VERTEX_SHADER);
      attach(gl.FRAGMENT_SHADER, fragmentShader(options));
      gl.linkProgram(program);
      if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
      gl.useProgram(program);
      const at = Object.fromEntries(
        ["toField", "extent", "pixel", "blank", "colours"].map((name) => [
          name,
          gl.getUniformLocation(program, name),
        ]),
      );
      gl.uniform1i(at.colours, 1);
      this.programs.set(key, { program, at });
    }
    return this.programs.get(key);
  }

  texture(data, channels, [stored, format, type]) {
    const { gl } = this,
      texture = gl.createTexture(),
      rows = Math.ceil(data.length / channels / TEXTURE_WIDTH);
    const padded = new data.constructor(rows * TEXTURE_WIDTH * channels);
    padded.set(data);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    gl.texImage2D(gl.TEXTURE_2D, 0, stored, TEXTURE_WIDTH, rows, 0, format, type, padded);
    return texture;
  }

  bind({ rank, rgba }) {
    const { gl, colourTextures: kept } = this;
    gl.activeTexture(gl.TEXTURE0);
    this.faceTextures[rank] ??= this.texture(meshOf(rank).faces, 3, [
      gl.RGB32UI,
      gl.RGB_INTEGER,
      gl.UNSIGNED_INT,
    ]);
    gl.bindTexture(gl.TEXTURE_2D, this.faceTextures[rank]);
    gl.activeTexture(gl.TEXTURE1);
    const texture = kept.get(rgba) ?? this.texture(rgba, 4, [gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE]);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    kept.delete(rgba);
    kept.set(rgba, texture);
    if (kept.size > KEPT_TEXTURES) {
      const [oldest, stale] = kept.entries().next().value;
      gl.deleteTexture(stale);
      kept.delete(oldest);
    }
  }

  paint(target, lens, layers) {
    const { gl, canvas } = this,
      { width, height } = target.canvas;
    // It only grows, as resizing costs more than a whole globe.
    if (canvas.width < width) canvas.width = width;
    if (canvas.height < height) canvas.height = height;
    gl.viewport(0, canvas.height - height, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT);
    for (const layer of layers) {
      const { program, at } = this.program({
        view: lens.view,
        rank: layer.rank,
        smooth: layer.smooth,
        edges: layer.edges,
      });
      gl.useProgram(program);
      this.bind(layer);
      gl.uniformMatrix3fv(at.toField, false, lens.toCamera); // read by columns, it is its own inverse
      gl.uniform2f(at.extent, lens.width / 2 / lens.scale, lens.height / 2 / lens.scale);
      gl.uniform1f(at.pixel, lens.width / width / lens.scale);
      gl.uniform4fv(at.blank, layer === layers[0] ? BLANK : [0, 0, 0, 0]);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }
    target.drawImage(canvas, 0, 0, width, height, 0, 0, width, height);
  }
}

export const paintsInSoftware = () => Boolean(shared.painter?.inSoftware);

// Draws layers of {rank, rgba, smooth, edges} onto a 2D context, the first at the bottom.
export function paintLayers(target, lens, layers) {
  if (!shared.painter || shared.painter.gl.isContextLost()) shared.painter = new Painter();
  shared.painter.paint(target, lens, layers);
}
