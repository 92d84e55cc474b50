// The entry point of a page that runs its models itself.
import { inflate } from "../session.js";
import { mount } from "../standalone.js";
import { unpackPage } from "../stored.js";
import { Demo } from "./demo.js";
import { DigitPad } from "./digits.js";
import { LiveSession } from "./session.js";

const { index, blobs } = await unpackPage();
// A page on a disk may neither fetch nor start a worker.
if (location.protocol === "file:") location.replace(`stored-${index.live.name}.html`);
else {
  const Explorer = { demo: Demo, digits: DigitPad }[index.live.name];
  const explorer = new Explorer(inflate(index.frames[0], blobs), inflate(index.live, blobs));
  const session = new LiveSession(explorer, index);
  Object.assign(globalThis, { session }); // for the console
  mount(session);
}
