// biome.json lists the scripts that no tool checks. This hands that list to tsconfig.json.
import { readFileSync, writeFileSync } from "node:fs";

const { includes } = JSON.parse(readFileSync("biome.json", "utf8")).files;
const exempt = includes.filter((path) => path.startsWith("!")).map((path) => path.slice(1));
const exclude = [...exempt, "build", "tests"].map((path) => `../${path}`);
writeFileSync("node_modules/.exempt.json", JSON.stringify({ exclude }));
