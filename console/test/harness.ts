// A real broker on a free loopback port, and the console in Chromium, or with BROWSER=firefox in Firefox.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Browser, chromium, firefox, type Locator, type Page } from "playwright-core";

const BINARY = process.env.TRIPLEWIRE_BIN ?? "../target/debug/triplewire";
const IS_FIREFOX = process.env.BROWSER === "firefox";
const PATIENCE_MS = 30_000;

/** Such as a test's context. */
export interface Scope {
  after(cleanUp: () => unknown): void;
}

export function triplewire(...words: string[]): string {
  return execFileSync(BINARY, words, { encoding: "utf8", stdio: "pipe" }).trim();
}

export function scratchFolder(scope: Scope): string {
  const folder = mkdtempSync(join(tmpdir(), "triplewire-console-"));
  scope.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export interface Broker {
  url: string;
  stop(): Promise<unknown>;
  signal(name: NodeJS.Signals): void;
  /** The values of a query's one variable. */
  column(query: string): Promise<string[]>;
  update(sparql: string, headers?: Record<string, string>): Promise<void>;
}

export async function serve(scope: Scope, flags = ["--memory"], port = "0"): Promise<Broker> {
  const child = spawn(BINARY, ["serve", "--listen", `127.0.0.1:${port}`, ...flags]);
  const exited = once(child, "close");
  const stop = (): Promise<unknown> => {
    child.kill("SIGCONT");
    child.kill();
    return exited;
  };
  scope.after(stop);
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const url = /^Listening on (\S+)/.exec(line)?.[1] ?? assert.fail(`the broker did not start: ${log}`);
  const update = async (body: string, more = {}): Promise<void> => {
    const headers = { "content-type": "application/sparql-update", ...more };
    const response = await fetch(`${url}/update`, { method: "POST", headers, body });
    assert.equal(response.status, 200, await response.text());
  };
  const column = async (query: string): Promise<string[]> => {
    const reply = await fetch(`${url}/query?${new URLSearchParams({ query })}`, { headers: { accept: "text/csv" } });
    return (await reply.text()).split("\r\n").slice(1, -1);
  };
  return { url, stop, update, column, signal: (name) => child.kill(name) };
}

function program(setting: string, ...names: string[]): string {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  return (
    process.env[setting] ?? onPath.find(existsSync) ?? assert.fail(`put ${names[0]} on PATH, or name it in ${setting}`)
  );
}

/** Neither browser makes requests of its own. A stock Firefox is driven by WebDriver BiDi. */
export function launch(downloadsPath?: string): Promise<Browser> {
  if (!IS_FIREFOX) {
    const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking"];
    return chromium.launch({ executablePath: program("CHROMIUM", "chromium"), args, downloadsPath });
  }
  const firefoxUserPrefs = {
    "network.dns.disabled": true,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
  };
  const executablePath = program("FIREFOX", "firefox-esr", "firefox");
  return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs, downloadsPath });
}

/** Waits until `read` gives `expected`. */
export async function eventually<T>(read: () => Promise<T>, expected: T): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  let actual = await read();
  for (; !isDeepStrictEqual(actual, expected) && Date.now() < deadline; actual = await read()) await sleep(25);
  assert.deepEqual(actual, expected);
}

export class Console {
  readonly page: Page;
  /** Uncaught errors, violations of the policy, and requests outside the console's own path. */
  readonly problems: string[] = [];

  private constructor(page: Page, url: string) {
    this.page = page;
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => {
      // Firefox reports a lost connection in the same way, though the page has handled it.
      if (!/can’t establish a connection|was interrupted while the page/.test(String(error)))
        this.problems.push(String(error));
    });
    page.on("console", (message) => {
      if (/Content.Security.Policy|Trusted/i.test(message.text())) this.problems.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(url) && !/^(blob|data):/.test(request.url()))
        this.problems.push(`a request for ${request.url()}`);
    });
  }

  static async open(scope: Scope, browser: Browser, url: string): Promise<Console> {
    const ui = new Console(await browser.newPage({ viewport: { width: 1280, height: 760 } }), url);
    scope.after(() => ui.page.close());
    await ui.page.goto(url);
    return ui;
  }

  button(name: string, within: Page | Locator = this.page): Locator {
    return within.getByRole("button", { name, exact: true });
  }

  async type(editor: "Query" | "Update", text: string): Promise<void> {
    await this.page.getByRole("textbox", { name: editor }).press("ControlOrMeta+a");
    await this.page.keyboard.press("Delete");
    await this.page.keyboard.insertText(text);
  }

  /** Clicks that come by BiDi are not counted, so in Firefox the second is made here. */
  async doubleClick(target: Locator): Promise<void> {
    if (!IS_FIREFOX) return target.dblclick({ delay: 100 });
    await target.click();
    await sleep(100);
    await target.dispatchEvent("click", { detail: 2 });
  }

  async subscribe(sparql: string): Promise<void> {
    await this.type("Query", sparql);
    await this.page.keyboard.press("ControlOrMeta+Enter");
    await this.page.locator(".result:first-child").getByText("Live", { exact: true }).waitFor();
  }

  async text(editor: "Query" | "Update"): Promise<string> {
    return (await this.page.getByRole("textbox", { name: editor }).locator(".cm-line").allTextContents()).join("\n");
  }

  /** What pasting gives. */
  async clipboard(): Promise<string> {
    const field = await this.page.evaluateHandle(() => document.body.appendChild(document.createElement("textarea")));
    await field.press("ControlOrMeta+v");
    const text = await field.inputValue();
    await field.evaluate((it) => it.remove());
    return text;
  }

  sees(text: string | RegExp): Promise<void> {
    return this.page.getByText(text, { exact: true }).filter({ visible: true }).first().waitFor();
  }

  /** The texts of the cells in the newest result. */
  rows(): Promise<string[][]> {
    return this.page
      .locator(".result:first-child .lines > .line")
      .evaluateAll((lines) => lines.map((line) => Array.from(line.children, (cell) => cell.textContent)));
  }

  hasRows(...expected: string[][]): Promise<void> {
    return eventually(() => this.rows(), expected);
  }
}
