// Panoramas as the graphs take them. The browser decodes and shrinks them.
import { fetched } from "./runtime.js";

/** @param {Blob} file @returns {Promise<Uint8Array>} RGBA, `height` rows of twice as many columns. */
export async function readPanorama(file, name, height) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`This browser cannot read ${name} as a picture. Save it as JPEG or PNG.`);
  });
  try {
    if (Math.abs(bitmap.width - 2 * bitmap.height) > 4)
      throw new Error(
        `${name} is ${bitmap.width}×${bitmap.height}, and a whole 360° panorama is twice as wide as it is high. ` +
          "The demo in Jupyter also takes a part of one.",
      );
    const context = new OffscreenCanvas(2 * height, height).getContext("2d", { willReadFrequently: true });
    context.imageSmoothingQuality = "high";
    context.drawImage(bitmap, 0, 0, 2 * height, height);
    return new Uint8Array(context.getImageData(0, 0, 2 * height, height).data.buffer);
  } finally {
    bitmap.close();
  }
}

/** @returns {Promise<{ pixels: Uint8Array, classes?: Uint8Array }>} */
export async function fetchScene(files, height) {
  const read = async (file) => file && readPanorama(await (await fetched(file)).blob(), file, height);
  const [pixels, grey] = await Promise.all([read(files.pixels), read(files.classes)]);
  return { pixels, classes: grey?.filter((_, i) => i % 4 === 0) };
}
