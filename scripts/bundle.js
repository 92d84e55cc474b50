// Joins sphereviz/web into the scripts of sphereviz/static, which are committed so that users need no Node.
// With --check it writes nothing, and fails if one is out of date.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { outputFiles } = await build({
  entryPoints: ["widget.js", "page.js", "style.css", "deck.js", "deck.css"].map(
    (name) => `sphereviz/web/${name}`,
  ),
  outdir: "sphereviz/static",
  bundle: true,
  minify: true,
  format: "esm",
  write: false,
  banner: { js: "// Built from sphereviz/web by `npm run build`." },
});

mkdirSync("sphereviz/static", { recursive: true });
for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`${path} is out of date: npm run build`);
}
