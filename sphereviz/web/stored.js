// What page.py packs into a page: an index, and the arrays that it names.
import { typedArray } from "./session.js";

export async function unpackPage() {
  const characters = atob(document.getElementById("recording").textContent);
  const packed = new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
  const bytes = await gunzip(new Blob([packed]).stream());
  let offset = bytes.indexOf(10) + 1;
  const index = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const blobs = new Map();
  for (const [name, size] of Object.entries(index.sizes)) {
    blobs.set(name, typedArray(name, bytes.subarray(offset, offset + size)));
    offset += size;
  }
  return { index, blobs };
}

/** @param {ReadableStream} stream */
export const gunzip = async (stream) =>
  new Uint8Array(await new Response(stream.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer());
