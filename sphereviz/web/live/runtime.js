// Fetches the graphs, and shares them out among workers.
import { meshOf } from "../mesh.js";
import { gunzip } from "../stored.js";

/** @typedef {{ file: string, size: number }} Packed */
/** @typedef {[ArrayLike<number>, ...number[]]} Input The values, and then the shape. */

/** @returns {Input} */
export function pointsOf(rank) {
  const { points } = meshOf(rank);
  return [new Float32Array(points), points.length / 3, 3];
}

/** @returns {Input} */
export const matrix = (numbers) => [Float32Array.from(numbers), 3, 3];

export async function fetched(file) {
  const response = await fetch(file).catch(() => null);
  if (!response?.ok)
    throw new Error(`${file} could not be fetched. Check the connection, and reload the page.`);
  return response;
}

/** The backends to try, in order. An address that ends in ?backend=wasm or ?backend=webgpu names one. */
export async function backends() {
  const named = new URLSearchParams(location.search).get("backend");
  if (["wasm", "webgpu"].includes(named)) return [named];
  const adapter = await navigator.gpu?.requestAdapter().catch(() => null);
  return adapter && !adapter.info?.isFallbackAdapter ? ["webgpu", "wasm"] : ["wasm"];
}

const ask = (worker, request) =>
  new Promise((resolve, reject) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => {
      port1.close();
      if (data.error) reject(new Error(data.error));
      else resolve(data.result);
    };
    worker.onerror = () => reject(new Error("A model stopped. Reload the page."));
    worker.postMessage(request, [port2]);
  });

export class Runtime {
  /** @type {Map<string, Worker>} By the name of a graph. */
  workers = new Map();

  /**
   * @param {{ runtimes: Record<string, Packed>, graphs: Record<string, Packed> }} live
   * @param {string} backend
   * @param {string[][]} teams The names of the graphs that each worker holds.
   * @param {(done: number, total: number) => void} onProgress In bytes.
   */
  async open({ runtimes, graphs }, backend, teams, onProgress) {
    const files = Object.entries({ ...graphs, binary: runtimes[backend] });
    const total = files.reduce((sum, [, { size }]) => sum + size, 0);
    let done = 0;
    const count = (chunk, stream) => {
      done += chunk.length;
      onProgress(done, total);
      stream.enqueue(chunk);
    };
    const load = async ([name, { file }]) => [
      name,
      await gunzip((await fetched(file)).body.pipeThrough(new TransformStream({ transform: count }))),
    ];
    const { binary, shared, ...bytes } = Object.fromEntries(await Promise.all(files.map(load)));
    await Promise.all(
      teams.map((names) => {
        const worker = new Worker("worker.js", { type: "module" });
        for (const name of names) this.workers.set(name, worker);
        const own = Object.fromEntries(names.map((name) => [name, bytes[name]]));
        return ask(worker, { task: "open", backend, binary, shared, graphs: own });
      }),
    );
  }

  /** @param {string} graph @param {Record<string, Input>} inputs */
  run(graph, inputs) {
    return ask(this.workers.get(graph), { task: "run", graph, inputs });
  }

  close() {
    for (const worker of this.workers.values()) worker.terminate();
  }
}
