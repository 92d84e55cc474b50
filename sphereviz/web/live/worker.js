// Runs graphs in ONNX Runtime. Threads need headers that static hosts lack, so each model gets a worker.
const sessions = new Map();
let ort;

const tasks = {
  async open({ backend, binary, shared, graphs }) {
    ort = await import(new URL(`${backend}.js`, location.href).href);
    Object.assign(ort.env.wasm, { wasmBinary: binary, numThreads: 1 });
    const options = {
      executionProviders: [backend],
      externalData: shared.length ? [{ path: "shared", data: shared }] : [],
      logSeverityLevel: 3,
    };
    for (const [name, bytes] of Object.entries(graphs))
      sessions.set(name, await ort.InferenceSession.create(bytes, options));
  },

  async run({ graph, inputs }) {
    const feeds = Object.entries(inputs).map(([name, [data, ...shape]]) => [
      name,
      new ort.Tensor(data, shape),
    ]);
    const outputs = await sessions.get(graph).run(Object.fromEntries(feeds));
    return Object.fromEntries(
      Object.entries(outputs).map(([name, { data, dims }]) => [name, dims.length ? data : data[0]]),
    );
  },
};

self.onmessage = ({ data: { task, ...request }, ports }) =>
  tasks[task](request).then(
    (result) => ports[0].postMessage({ result }),
    (error) => ports[0].postMessage({ error: String(error?.message ?? error) }),
  );
