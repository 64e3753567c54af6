// Writes what the broker embeds: one page that holds everything, its content security policy, and the licences.
// With no file beside it, the page works under any path. With --check, it compares and writes nothing.

import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const BUNDLE = "../src/console/bundle";

function bundle(entry: string): { text: string; packages: string[] } {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox123", "safari17.5"],
    legalComments: "none",
    // The client imports it only where there is no WebSocket.
    external: ["ws"],
    metafile: true,
    write: false,
  });
  const text = outputFiles.map((file) => file.text).join("");
  if (text.includes("<!--")) throw new Error(`${entry} has "<!--", which cannot be put in a page`);
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /node_modules\/((@.+?\/)?.+?)\//.exec(path)?.[1] ?? [],
  );
  return { text, packages };
}

function licences(packages: string[]): string {
  const byText = new Map<string, string[]>();
  for (const name of [...new Set(packages)].sort()) {
    const text = readFileSync(`node_modules/${name}/LICENSE`, "utf8").replaceAll("\r", "").trim();
    byText.set(text, [...(byText.get(text) ?? []), name]);
  }
  return [...byText].map(([text, names]) => `== ${names.join(", ")}\n\n${text}\n`).join("\n");
}

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const script = bundle("src/main.ts");
const style = bundle("src/styles/main.css");
const page = readFileSync("src/page.html", "utf8")
  .replace(/\r?\n\s*/g, "\n")
  .replace("<style></style>", () => `<style>${style.text}</style>`)
  .replace('<script type="module"></script>', () => `<script type="module">${script.text}</script>`);
const policy = [
  "default-src 'none'",
  `script-src ${hashOf(script.text)}`,
  `style-src ${hashOf(style.text)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const files = {
  "page.html": page,
  "policy.txt": policy.join("; "),
  "LICENSES.txt": licences([...script.packages, ...style.packages]),
};
for (const [name, text] of Object.entries(files)) {
  const path = `${BUNDLE}/${name}`;
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`${path} is out of date; run "npm run build"`);
}
