// Extracts the pages in a folder with rdfa-streaming-parser. For each line of input it parses them
// all and prints the seconds that took. "keep" also writes each page's triples beside it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Writer } from "n3";
import { RdfaParser } from "rdfa-streaming-parser";

const [folder, base] = process.argv.slice(2);
const names = readdirSync(folder).filter((name) => name.endsWith(".html"));
const pages = names.map((name) => [name, readFileSync(`${folder}/${name}`, "utf8")]);

function extract(name, page, take) {
  const parser = new RdfaParser({ baseIRI: base + name, contentType: "text/html" });
  return new Promise((resolve, reject) => {
    parser.on("data", take).on("error", reject).on("end", resolve);
    for (let at = 0; at < page.length; at += 65536) parser.write(page.slice(at, at + 65536));
    parser.end();
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const started = performance.now();
  for (const [name, page] of pages) {
    const quads = [];
    await extract(name, page, line === "keep" ? (quad) => quads.push(quad) : () => {});
    if (line === "keep") {
      writeFileSync(
        `${folder}/${name}.nt`,
        new Writer({ format: "N-Triples" }).quadsToString(quads),
      );
    }
  }
  console.log((performance.now() - started) / 1000);
}
