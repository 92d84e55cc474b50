// Joins sphereviz/web into the scripts of sphereviz/static, which are committed so that users need no Node.
// With --check it writes nothing, and fails if one is out of date. With --live FOLDER it builds the
// scripts of the site's live pages there instead.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const [mode, folder = "sphereviz/static"] = process.argv.slice(2);
const entries =
  mode === "--live"
    ? ["live/page.js", "live/worker.js"]
    : ["widget.js", "page.js", "style.css", "deck.js", "deck.css"];
const { outputFiles } = await build({
  entryPoints: entries.map((name) => `sphereviz/web/${name}`),
  outdir: folder,
  bundle: true,
  minify: true,
  format: "esm",
  write: false,
  banner: { js: "// Built from sphereviz/web by `npm run build`." },
});

mkdirSync(folder, { recursive: true });
for (const { path, text } of outputFiles) {
  if (mode !== "--check") writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`${path} is out of date: npm run build`);
}
