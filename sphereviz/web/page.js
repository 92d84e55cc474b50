// The entry point of an exported page.
import { RecordedSession } from "./recording.js";
import { typedArray } from "./session.js";
import { mount } from "./standalone.js";

async function unpack(text) {
  const characters = atob(text);
  const packed = new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let offset = bytes.indexOf(10) + 1;
  const index = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const blobs = new Map();
  for (const [name, size] of Object.entries(index.sizes)) {
    blobs.set(name, typedArray(name, bytes.subarray(offset, offset + size)));
    offset += size;
  }
  return new RecordedSession(index, blobs);
}

mount(await unpack(document.getElementById("recording").textContent));
