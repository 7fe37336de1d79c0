// Usage: node tools/generate.js PROTOC. Writes the API's TypeScript to gen/.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { argv } from "node:process";

mkdirSync("gen", { recursive: true });
const files = readdirSync("../../proto/orrery/v1").map((name) => `orrery/v1/${name}`);
const flags = [
  "-I../../proto",
  "--plugin=node_modules/.bin/protoc-gen-es",
  "--es_out=gen",
  "--es_opt=target=ts",
];
execFileSync(argv[2], [...flags, ...files], { stdio: "inherit" });
