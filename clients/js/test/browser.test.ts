// The installed package in Chromium, as it is, on a page of another origin than the broker's.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium, type Page } from "playwright-core";
import { Broker, connect, INSERT, put, Relay, type Scope, site, until } from "./rig.js";

/** It has more subscriptions than a browser has connections to one host. */
const PAGE = `<!doctype html><meta charset="utf-8"><script type="module">
  import { Client } from "/index.js";
  const { url, settings } = JSON.parse(decodeURIComponent(location.hash.slice(1)));
  window.client = new Client(url, settings);
  for (let count = 0; count < 10; count++) {
    const line = document.body.appendChild(document.createElement("p"));
    (async () => {
      for await (const rows of client.live("SELECT ?v { ?s <urn:v> ?v } ORDER BY DESC(?s)")) {
        line.textContent = "[" + rows.map((row) => row.v) + "]";
      }
    })().catch((error) => { line.textContent = error.message; });
  }
</script><body>`;

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert(executablePath, "put chromium on PATH, or name it in CHROMIUM");
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

const origin = await site({ after }, (path) => {
  if (!/^\/\w+\.js$/.test(path)) return [200, { "content-type": "text/html" }, PAGE];
  return [200, { "content-type": "text/javascript" }, readFileSync(`out/node_modules/triplewire/dist${path}`, "utf8")];
});

async function open(scope: Scope, url: string, settings: object): Promise<Page> {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  scope.after(() => page.close());
  await page.goto(`${origin}/#${encodeURIComponent(JSON.stringify({ url, settings }))}`);
  return page;
}

function shows(page: Page, text: string): Promise<void> {
  return until(async () => (await page.locator("p", { hasText: text }).count()) === 10);
}

test("a page follows a secure broker through a kill and its token's end", async (t) => {
  const broker = await Broker.serve(t, "--secure", "--token-lifetime", "2s", "--allow-origin", origin);
  const page = await open(t, broker.url, await broker.addClient());
  const insert = (triples: string) => page.evaluate(`client.update("INSERT DATA { ${triples} }", { v: "é'\\"" })`);
  await insert("<urn:a> <urn:v> ?v");
  await shows(page, `[é'"]`);
  await broker.kill();
  const queued = insert("<urn:b> <urn:v> 2 ; <urn:w> ?v");
  await page.waitForTimeout(2100);
  await broker.start();
  await queued;
  await shows(page, `[2,é'"]`);
});

test("a page survives lost replies and a dead socket", async (t) => {
  const broker = await Broker.serve(t, "--allow-origin", origin);
  const relay = await Relay.to(t, broker);
  const page = await open(t, relay.url, { timeout: 1500 });
  await shows(page, "[]");
  // After this, the browser remembers its preflight, and the next reply to be lost is an update's.
  await page.evaluate(`client.update("DROP ALL")`);
  relay.losses = 3;
  await page.evaluate(`client.update("${INSERT}")`);
  await shows(page, "[1]");
  relay.silence();
  await put(connect(t, broker.url), { a: 2 });
  await shows(page, "[2,1]");
});

test("a page that the broker does not allow is told of the flag", async (t) => {
  await shows(await open(t, (await Broker.serve(t)).url, { retryFor: 0 }), "--allow-origin");
});
