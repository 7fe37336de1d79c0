// The examples, as the gallery lists them and the editor shows them.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const SOURCE = "../../examples";

// An example goes under the first heading that has one of its parts.
const HEADINGS = [
  ["Liquids", "liquids"],
  ["Sand, snow, jelly and metal", "mpm"],
  ["Smoke and wind", "grid_fluid"],
  ["Cloth, ropes and soft bodies", "cloths", "ropes", "soft_bodies"],
  ["Bodies and robots", "bodies"],
  ["Equations and point masses", "equations", "point_masses"],
];

// With each list of numbers on one line.
function readable(scene) {
  return JSON.stringify(scene, null, 2).replace(/\[[-+\d\s.,"e]+\]/g, (list) => list.replace(/[\s"]/g, ""));
}

export function writeGallery(folder, orrery) {
  mkdirSync(folder, { recursive: true });
  const shelves = HEADINGS.map(([heading]) => ({ heading, examples: [] }));
  for (const name of readdirSync(SOURCE)
    .filter((entry) => /\.(json|yaml)$/.test(entry))
    .sort()) {
    const text = readFileSync(`${SOURCE}/${name}`, "utf8");
    const scene = JSON.parse(execFileSync(orrery, ["pack", `${SOURCE}/${name}`], { maxBuffer: 1 << 26 }));
    // The server opens no file that a scene names.
    const namesFiles = /\bfile"?:/.test(text);
    const stem = name.replace(/\.\w+$/, "");
    const file = namesFiles ? `${stem}.json` : name;
    writeFileSync(`${folder}/${file}`, namesFiles ? readable(scene) : text);
    const picture = `thumbnails/${stem}.webp`;
    const shelf = shelves[HEADINGS.findIndex(([, ...parts]) => parts.some((part) => part in scene))];
    shelf.examples.push({
      file,
      name: scene.name,
      picture: existsSync(`public/${picture}`) ? picture : undefined,
    });
  }
  writeFileSync(`${folder}/index.json`, JSON.stringify(shelves));
}
