// Usage: node tools/build.js FOLDER ORRERY. Writes all that the server serves.
import { build } from "esbuild";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { argv } from "node:process";
import { writeGallery } from "./gallery.js";

const [folder, orrery] = argv.slice(2);
rmSync(folder, { recursive: true, force: true });
cpSync("public", folder, { recursive: true });
writeGallery(`${folder}/examples`, orrery);
const { metafile } = await build({
  entryPoints: { app: "src/main.ts" },
  outdir: folder,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  metafile: true,
});

// The libraries' licences ask for their notices to travel with them.
const libraries = new Set(
  Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []),
);
const notices = [...libraries].sort().map((library) => {
  const { name, license, author } = JSON.parse(readFileSync(`${library}/package.json`, "utf8"));
  const file = readdirSync(library).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} (${license})\n\n${file ? readFileSync(`${library}/${file}`, "utf8") : (author?.name ?? author ?? "")}`;
});
writeFileSync(`${folder}/licenses.txt`, notices.join("\n\n"));
