import assert from "node:assert/strict";
import { test } from "node:test";
import { KernelSession } from "../../sphereviz/web/kernel.js";
import { RecordedSession } from "../../sphereviz/web/recording.js";

function recorded(states) {
  const sliders = ({ page }) =>
    (page === "one" ? ["page", "a", "b"] : ["page", "c"]).map((trait) => ({ trait }));
  const frames = states.map((state) => ({ state, rows: [], controls: [sliders(state)] }));
  return new RecordedSession({ frames, view: "globe", camera: [0, 0, 1] }, new Map());
}
const START = { page: "one", a: 0, b: 0, c: 0 };

test("a stored page offers only what leaves the other controls alone", () => {
  const session = recorded(
    [{}, { a: 1 }, { b: 1 }, { a: 2 }, { a: 2, b: 1 }].map((changes) => ({ ...START, ...changes })),
  );
  assert.deepEqual(session.choices("a"), [0, 1, 2]);
  session.set({ a: 1 });
  assert.deepEqual(session.choices("b"), [0]);
  assert.ok(!session.offers({ b: 1 }));
  session.set({ b: 1 });
  assert.deepEqual(session.state, { ...START, a: 1 });
});

test("what another page hides is as it was left", () => {
  const session = recorded(
    [{}, { a: 1 }, { page: "two" }, { page: "two", c: 1 }].map((changes) => ({ ...START, ...changes })),
  );
  for (const changes of [{ a: 1 }, { page: "two" }, { c: 1 }, { page: "one" }]) session.set(changes);
  assert.equal(session.state.a, 1);
});

test("a drag stays in its scene, and snaps to the nearest turn there", () => {
  const states = [
    [0, 0],
    [0, 50],
    [1, 0],
    [1, 90],
  ].map(([a, roll]) => ({ ...START, a, yaw: 0, pitch: 0, roll }));
  const session = recorded(states);
  session.set({ a: 1 });
  session.set({ yaw: 0, pitch: 0, roll: 50 }, { held: true });
  assert.equal(session.state.roll, 50);
  session.settle();
  assert.deepEqual([session.state.a, session.state.roll, session.randomTurn().roll], [1, 90, 0]);
});

function connected(context) {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const [sent, values] = [[], {}];
  const session = new KernelSession({
    on() {},
    get: (name) => values[name],
    send: (request) => sent.push(request),
  });
  const answer = (state) => {
    values._packet = { frame: JSON.stringify({ state }), blobs: {}, reply: sent.at(-1)?.id ?? null };
    session.receive();
  };
  session.subscribe(() => {});
  answer({ a: 0, b: 0 });
  return { session, sent, answer };
}

test("changes made while a request is in flight become one request", (context) => {
  const { session, sent, answer } = connected(context);
  for (const changes of [{ a: 1 }, { a: 2 }, { b: 5 }, { a: 3 }]) session.set(changes);
  answer({ a: 1, b: 0 });
  assert.deepEqual(
    sent.map(({ changes }) => changes),
    [{ a: 1 }, { a: 3, b: 5 }],
  );
  answer({ a: 3, b: 5 });
  context.mock.timers.tick(5000);
  assert.ok(sent.at(-1).keep && !session.busy);
});

test("a request that nobody takes shows the last true state", (context) => {
  const { session, sent } = connected(context);
  session.set({ a: 1 });
  context.mock.timers.tick(1000);
  assert.deepEqual([session.link, session.state.a], ["lost", 0]);
  session.acknowledge(sent[0].id);
  assert.deepEqual([session.link, session.state.a], ["working", 1]);
});
